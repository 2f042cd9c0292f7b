"""The limit on threads at work. One that waits for its children or for a person doesn't count."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slot:
    """One thread's claim on the run's slots."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots = slots
        self._held = False

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        if self._held:
            yield
            return
        await self._take()
        try:
            yield
        finally:
            self._give_up()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Let others use it meanwhile. A thread that is unwinding doesn't queue to get it back."""
        self._give_up()
        yield
        await self._take()

    async def _take(self) -> None:
        await self._slots.acquire()
        self._held = True

    def _give_up(self) -> None:
        if self._held:
            self._slots.release()
            self._held = False
