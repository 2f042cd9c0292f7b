"""Stopping a thread that will not stop by itself. The budget is only the last resort."""

from collections.abc import Sequence

from depute.errors import ThreadFailed
from depute.journal.events import Event, Message, Reply

REPEATS = 8
LONGEST_CYCLE = 3


def check(history: Sequence[Event], max_turns: int | None) -> None:
    """Raises `ThreadFailed` if the thread should not get another turn."""
    turns = _latest_turns(history, max(max_turns or 0, LONGEST_CYCLE * REPEATS))
    if max_turns and len(turns) >= max_turns:
        raise ThreadFailed(f"it had not finished after its maxTurns of {max_turns}")
    for length in range(1, LONGEST_CYCLE + 1):
        if len(turns) >= length * REPEATS and turns[: length * REPEATS] == turns[:length] * REPEATS:
            raise ThreadFailed(f"it made the same calls {REPEATS} times in a row")


def _latest_turns(history: Sequence[Event], most: int) -> list[object]:
    """The calls of each turn in the current exchange, newest first."""
    turns: list[object] = []
    for event in reversed(history):
        if len(turns) == most or (isinstance(event, Message) and event.key):
            break
        if isinstance(event, Reply) and not event.compacts:
            turns.append([(call.name, call.arguments) for call in event.calls])
    return turns
