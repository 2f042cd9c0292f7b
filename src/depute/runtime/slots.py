"""Limits on how many threads or checks run at once, within one process or across all that share the journal."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from depute.journal import claims
from depute.journal.database import JournalError
from depute.journal.lease import Lease, LeaseLost
from depute.journal.store import Journal

ASK_AGAIN_SECONDS = 0.1


class SharedSlots:
    """A semaphore that is counted in the journal."""

    def __init__(self, journal: Journal, holder: Lease, name: str, size: int) -> None:
        self._claim = partial(claims.claim, journal, name, holder)
        self._size = size
        self._taken = 0
        self._queue = asyncio.Lock()

    async def acquire(self) -> None:
        async with self._queue:
            while self._taken == self._size or not self._claim(self._taken + 1, self._size):
                await asyncio.sleep(ASK_AGAIN_SECONDS)
            self._taken += 1

    def release(self) -> None:
        self._taken -= 1
        self._publish()

    def _publish(self) -> None:
        try:
            with suppress(LeaseLost):  # A lost lease has freed its slots already.
                self._claim(self._taken)
        except JournalError:
            asyncio.get_running_loop().call_later(1, self._publish)


Slots = asyncio.Semaphore | SharedSlots


class Slot:
    """One holder's place under a limit. The holder can lend it out, as a thread does while it waits for children."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self.is_held = False
        self._loans = 0

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        if self.is_held:
            yield
            return
        await self.take()
        try:
            yield
        finally:
            self.give_up()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Free the slot for the length of the block. After an exception the slot is not taken back."""
        self._loans += 1
        self.give_up()
        try:
            yield
        finally:
            self._loans -= 1
        await self.take()

    async def take(self) -> None:
        """Wait for a slot, unless it is lent out. An agent program's loans can overlap, and the last takes it back."""
        if self.is_held or self._loans:
            return
        await self._slots.acquire()
        if self.is_held or self._loans:
            self._slots.release()
        else:
            self.is_held = True

    def give_up(self) -> None:
        if self.is_held:
            self._slots.release()
            self.is_held = False
