"""Stopping a thread that will not stop by itself. The budget is only the last resort."""

from collections.abc import Sequence

from depute.journal.events import Event, Message, Reply

REPEATS = 8
LONGEST_CYCLE = 3


def diagnose(history: Sequence[Event], max_turns: int | None) -> str | None:
    """Why the thread should not get another turn."""
    turns = _latest_turns(history, max(max_turns or 0, LONGEST_CYCLE * REPEATS))
    if max_turns and len(turns) >= max_turns:
        return f"it had not finished after its maxTurns of {max_turns}"
    for length in range(1, LONGEST_CYCLE + 1):
        if len(turns) >= length * REPEATS and turns[: length * REPEATS] == turns[:length] * REPEATS:
            return f"it made the same calls {REPEATS} times in a row"
    return None


def _latest_turns(history: Sequence[Event], most: int) -> list[object]:
    """The calls, or else the words, of each turn in the current exchange, newest first."""
    turns: list[object] = []
    for event in reversed(history):
        if len(turns) == most or (isinstance(event, Message) and event.key):
            break
        if isinstance(event, Reply) and event.usage.requests and not event.compacts:
            turns.append([(call.name, call.arguments) for call in event.calls] or event.text)
    return turns
