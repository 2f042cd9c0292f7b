"""A driver's writes: fenced by its lease, and committed together when they come together."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from depute.journal.changes import Change, changing
from depute.journal.database import JournalError
from depute.journal.lease import Lease
from depute.journal.store import Journal

T = TypeVar("T")


class Writer:
    def __init__(self, journal: Journal, run: str, lease: Lease) -> None:
        self._journal = journal
        self._run = run
        self.lease = lease
        self._queue: list[tuple[Callable[[Change], Any], asyncio.Future[Any]]] = []
        self.failure: JournalError | None = None
        """Once one write has been lost, all later ones are refused, so that the record never has a gap."""

    def write(self, edit: Callable[[Change], T]) -> asyncio.Future[T]:
        """Resolves once the edit is on disk. Edits are made in order, even if their callers are cancelled."""
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self.flush)
        done: asyncio.Future[T] = loop.create_future()
        self._queue.append((edit, done))
        return done

    def flush(self) -> None:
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
