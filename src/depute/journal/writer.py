"""The queue through which a run's driver writes to the journal."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from depute.journal.changes import Change, changing
from depute.journal.database import JournalError
from depute.journal.lease import Lease
from depute.journal.store import Journal

T = TypeVar("T")


class Writer:
    """Commits a driver's writes, but only while the driver holds its lease.

    Writes that are queued in the same iteration of the event loop share one transaction.
    """

    def __init__(self, journal: Journal, run: str, lease: Lease) -> None:
        self._journal = journal
        self._run = run
        self.lease = lease
        self._queue: list[tuple[Callable[[Change], Any], asyncio.Future[Any]]] = []
        self.failure: JournalError | None = None
        """The error that lost a write. All later writes are refused, so that the journal never has a gap."""

    def write(self, edit: Callable[[Change], T]) -> asyncio.Future[T]:
        """Queue an edit, and return a future that resolves once the edit is on disk.

        Edits are made in order, even if their callers are cancelled.
        """
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self.flush)
        done: asyncio.Future[T] = loop.create_future()
        self._queue.append((edit, done))
        return done

    def flush(self) -> None:
        """Commit all the queued edits in one transaction."""
        batch, self._queue = self._queue, []
        if not batch:
            return
        try:
            if self.failure:
                raise self.failure
            with changing(self._journal, self._run) as change:
                self.lease.renew(change.connection)
                results = [edit(change) for edit, _ in batch]
        except Exception as error:
            if isinstance(error, JournalError):
                self.failure = error
            for _, done in batch:
                if not done.cancelled():
                    done.set_exception(error)
        else:
            for (_, done), result in zip(batch, results, strict=True):
                if not done.cancelled():
                    done.set_result(result)
