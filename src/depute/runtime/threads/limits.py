"""The limits on one thread: its working time, its number of turns, and repeating itself."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager

from depute.errors import ThreadFailed
from depute.journal.events import Event, Message, Reply


class Clock:
    """The time that a thread may work on one message. Waiting for a person, a provider or a child doesn't count."""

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
        """Stop the clock for the length of the block. Blocks can overlap, and the clock restarts after the last."""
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


REPEATS = 8
LONGEST_CYCLE = 3
UNFINISHED_REPLIES = 6
"""How many replies in a row may be cut off or empty."""


def diagnose(history: Sequence[Event], max_turns: int | None) -> str | None:
    """Why the thread should not get another turn, or None if it may have one."""
    replies = _latest_replies(history, max(max_turns or 0, LONGEST_CYCLE * REPEATS))
    if sum(reply.ending in ("cut_off", "empty") for reply in replies[:UNFINISHED_REPLIES]) == UNFINISHED_REPLIES:
        return f"its last {UNFINISHED_REPLIES} replies were cut off or empty"
    turns = [[(call.name, call.arguments) for call in reply.calls] or reply.text for reply in replies]
    if max_turns and len(turns) >= max_turns:
        return f"it had not finished after its maxTurns of {max_turns}"
    for length in range(1, LONGEST_CYCLE + 1):
        if len(turns) >= length * REPEATS and turns[: length * REPEATS] == turns[:length] * REPEATS:
            return f"it made the same calls {REPEATS} times in a row"
    return None


def _latest_replies(history: Sequence[Event], most: int) -> list[Reply]:
    """The model's replies in the current exchange, newest first."""
    replies: list[Reply] = []
    for event in reversed(history):
        if len(replies) == most or (isinstance(event, Message) and event.key):
            break
        if isinstance(event, Reply) and event.usage.requests and not event.compacts:
            replies.append(event)
    return replies
