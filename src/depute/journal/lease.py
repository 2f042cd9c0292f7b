"""Leases, which let only one process drive a run at a time.

Each new holder gets a higher token, and writes made with an older token are refused.
"""

import os
import socket
import time
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from depute.errors import DeputeError
from depute.journal.schema import leases, runs
from depute.journal.store import AnyRow, Journal
from depute.journal.summary import from_stored

SECONDS = 60
"""For how many seconds after its last write a holder on another host keeps its lease."""

# Special values of `expires`: kept for a process that is starting, and waiting for a worker. 0 means released.
_RESERVED = -1
_QUEUED = -2

_RENEW = update(leases).filter_by(resource=bindparam("held"), token=bindparam("with_token")).where(leases.c.expires > 0)


class Busy(DeputeError):
    """Another process holds the lease."""


class LeaseLost(DeputeError):
    """Another process took the lease over."""


@dataclass(frozen=True)
class Lease:
    """A process's exclusive right to drive a resource, which is a run or a part of one."""

    resource: str
    token: int

    def renew(self, connection: Connection, seconds: float = SECONDS) -> None:
        """Extend the lease. Raises `LeaseLost` if it is not the current lease, which aborts the transaction."""
        values = {"held": self.resource, "with_token": self.token, "expires": time.time() + seconds if seconds else 0}
        if connection.execute(_RENEW, values).rowcount == 0:
            raise LeaseLost(f"Another process took over {self.resource}. Follow it with `depute log --follow`.")

    def release(self, connection: Connection) -> None:
        self.renew(connection, seconds=0)

    def leave_to_the_queue(self, connection: Connection) -> None:
        """Mark the run as queued, so that it counts as driven until a worker takes it.

        Does nothing if a worker has already taken the lease.
        """
        connection.execute(_RENEW, {"held": self.resource, "with_token": self.token, "expires": _QUEUED})


def acquire(connection: Connection, resource: str) -> Lease:
    """Take the lease for this process, or raise `Busy` if another holder has it."""
    return _take(connection, resource, os.getpid(), time.time() + SECONDS)


def require_idle(connection: Connection, resource: str) -> None:
    """Raise `Busy` if a driver holds the lease. No driver can take it before this transaction ends."""
    acquire(connection, resource).release(connection)


def seize(connection: Connection, resource: str) -> Lease:
    """Take the lease by force, for a cluster's worker.

    Temporal has decided that the last holder is gone. If that holder is in fact alive, its writes are refused.
    """
    return _take(connection, resource, os.getpid(), time.time() + SECONDS, force=True)


def reserve(connection: Connection, resource: str, pid: int) -> None:
    """Reserve the lease for a process on this host that is still starting. The reservation ends if the process dies."""
    _take(connection, resource, pid, _RESERVED)


def _take(connection: Connection, resource: str, pid: int, expires: float, force: bool = False) -> Lease:
    last = connection.execute(select(leases).filter_by(resource=resource).with_for_update()).first()
    if last and not force and last.expires != _QUEUED and is_live(last):
        raise Busy(f"{resource} is being driven by process {last.pid} on {last.host}.")
    token = last.token + 1 if last else 1
    holder = {"host": socket.gethostname(), "pid": pid, "born": _start_time(pid) or 0}
    connection.execute(delete(leases).filter_by(resource=resource))
    connection.execute(insert(leases), {"resource": resource, "token": token, "expires": expires} | holder)
    return Lease(resource, token)


def is_held(journal: Journal, resource: str) -> bool:
    """Whether a resource is being driven.

    A run whose worker has died still counts, because Temporal gives the run to another worker, and its parts keep
    running meanwhile.
    """
    query = select(leases, runs.c.state, runs.c.summary).outerjoin(runs, runs.c.id == leases.c.resource)
    rows = journal.database.read(query.where(leases.c.resource == resource))
    return any(is_live(row) or (row.state == "running" and from_stored(row.summary)[1].on_worker) for row in rows)


def is_queued(journal: Journal, resource: str) -> bool:
    """Whether a run is waiting for a cluster's worker to take it."""
    return bool(journal.database.read(select(leases).filter_by(resource=resource, expires=_QUEUED)))


def is_live(lease: AnyRow) -> bool:
    """Whether the lease in this row is still held."""
    if lease.expires == _QUEUED:
        return True
    if not lease.expires or lease.host != socket.gethostname():
        return bool(lease.expires > time.time())
    if lease.expires == _RESERVED and lease.pid == os.getpid():
        return False
    # On this host, check the process instead of the expiry time. A lease then survives a laptop's sleep, and is freed
    # as soon as its holder dies.
    born = _start_time(lease.pid)
    return born is not None and bool(abs(born - lease.born) < 2)


def _start_time(pid: int) -> float | None:
    """Return a live process's start time, which tells it from a later process with the same id. None if it is dead."""
    import psutil  # Imported late to keep start-up fast.

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return None
