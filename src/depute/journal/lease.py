"""One driver at a time. Each new holder gets a higher token, and writes with an older one are refused."""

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
"""How long a holder on another host is trusted after its last write."""

_RESERVED = -1
_QUEUED = -2

_RENEW = update(leases).filter_by(resource=bindparam("held"), token=bindparam("with_token")).where(leases.c.expires > 0)


class Busy(DeputeError):
    """Another process holds the lease."""


class LeaseLost(DeputeError):
    """Another process took the lease over."""


@dataclass(frozen=True)
class Lease:
    resource: str
    token: int

    def renew(self, connection: Connection, seconds: float = SECONDS) -> None:
        """Fence a transaction: it goes through only while this lease is the current one."""
        values = {"held": self.resource, "with_token": self.token, "expires": time.time() + seconds if seconds else 0}
        if connection.execute(_RENEW, values).rowcount == 0:
            raise LeaseLost(f"Another process took over {self.resource}. Follow it with `depute log --follow`.")

    def release(self, connection: Connection) -> None:
        self.renew(connection, seconds=0)

    def leave_to_the_queue(self, connection: Connection) -> None:
        """The run then counts as driven until a worker takes it, unless one already has."""
        connection.execute(_RENEW, {"held": self.resource, "with_token": self.token, "expires": _QUEUED})


def acquire(connection: Connection, resource: str) -> Lease:
    return _take(connection, resource, os.getpid(), time.time() + SECONDS)


def require_idle(connection: Connection, resource: str) -> None:
    """Raise `Busy` if a driver holds the lease. No driver can take it before this transaction ends."""
    acquire(connection, resource).release(connection)


def seize(connection: Connection, resource: str) -> Lease:
    """For a worker. Temporal has found that the last holder is gone, and if it is not, its writes are refused."""
    return _take(connection, resource, os.getpid(), time.time() + SECONDS, force=True)


def reserve(connection: Connection, resource: str, pid: int) -> None:
    """Keep it for a process on this host that is still starting, for as long as that lives."""
    _take(connection, resource, pid, _RESERVED)


def _take(connection: Connection, resource: str, pid: int, expires: float, force: bool = False) -> Lease:
    last = connection.execute(select(leases).filter_by(resource=resource).with_for_update()).first()
    if last and not force and last.expires != _QUEUED and stands(last):
        raise Busy(f"{resource} is being driven by process {last.pid} on {last.host}.")
    token = last.token + 1 if last else 1
    holder = {"host": socket.gethostname(), "pid": pid, "born": _birth(pid) or 0}
    connection.execute(delete(leases).filter_by(resource=resource))
    connection.execute(insert(leases), {"resource": resource, "token": token, "expires": expires} | holder)
    return Lease(resource, token)


def is_held(journal: Journal, resource: str) -> bool:
    """A run whose worker has gone counts too, for Temporal gives it to another and its parts go on meanwhile."""
    query = select(leases, runs.c.state, runs.c.summary).outerjoin(runs, runs.c.id == leases.c.resource)
    rows = journal.database.read(query.where(leases.c.resource == resource))
    return any(stands(row) or (row.state == "running" and from_stored(row.summary)[1].on_worker) for row in rows)


def is_queued(journal: Journal, resource: str) -> bool:
    return bool(journal.database.read(select(leases).filter_by(resource=resource, expires=_QUEUED)))


def stands(lease: AnyRow) -> bool:
    """Whether the holder in this row still has it."""
    if lease.expires == _QUEUED:
        return True
    if not lease.expires or lease.host != socket.gethostname():
        return bool(lease.expires > time.time())
    if lease.expires == _RESERVED and lease.pid == os.getpid():
        return False
    # Here the process itself can be seen, so a laptop's sleep doesn't cost it the lease and its death frees it at once.
    born = _birth(lease.pid)
    return born is not None and bool(abs(born - lease.born) < 2)


def _birth(pid: int) -> float | None:
    """When a live process started, which tells it from a later one with the same id."""
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return None
