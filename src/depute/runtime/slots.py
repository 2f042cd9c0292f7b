"""The limit on threads at work. One that waits for its children or for a person doesn't count."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Slot:
    """One thread's claim on the run's slots."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots = slots
        self._held = False
        self._loans = 0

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
        self._loans += 1
        self._give_up()
        try:
            yield
        finally:
            self._loans -= 1
        await self._take()

    async def _take(self) -> None:
        """A program's calls come and go one by one, so the slot is taken back only after the last of them."""
        if self._held or self._loans:
            return
        await self._slots.acquire()
        if self._held or self._loans:
            self._slots.release()
        else:
            self._held = True

    def _give_up(self) -> None:
        if self._held:
            self._slots.release()
            self._held = False
