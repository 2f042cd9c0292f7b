"""The time that a thread may work on one message. Waiting for a person, a provider or its children doesn't count."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from depute.errors import ThreadFailed


class Clock:
    def __init__(self, seconds: float) -> None:
        self._seconds = self._left = seconds
        self._cutoff: asyncio.Timeout | None = None
        self._waits = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._seconds) as cutoff:
                self._cutoff = cutoff
                yield
        except TimeoutError:
            if not cutoff.expired():
                raise
            raise ThreadFailed(f"it had not finished after its limit of thread_seconds = {self._seconds:g}") from None
        finally:
            self._cutoff = None

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """A program may wait for several things at once. The clock goes on after the last of them."""
        now = asyncio.get_running_loop().time
        self._waits += 1
        if self._cutoff and (deadline := self._cutoff.when()) is not None and not self._cutoff.expired():
            self._left = deadline - now()
            self._cutoff.reschedule(None)
        try:
            yield
        finally:
            self._waits -= 1
            if self._cutoff and not self._waits and not self._cutoff.expired():
                self._cutoff.reschedule(now() + self._left)
