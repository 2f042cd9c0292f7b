"""A thread's history as text, for a model that has not seen it or can't hold all of it."""

from collections.abc import Sequence

from depute.journal.events import Event, Message, Reply, Restarted, ToolResult
from depute.text import clip

ROOM = 60_000


def record(history: Sequence[Event], room: int) -> str:
    """What has happened since the thread was last compacted or restarted, in at most about `room` characters."""
    entries = [event.describe() for event in latest(history) if isinstance(event, Message | Reply | ToolResult)]
    # The longest entries give way first: a file that was read can be read again, and a short finding can't.
    longest = max(map(len, entries), default=0)
    while longest > 200 and sum(min(len(entry), longest) for entry in entries) > room:
        longest = longest * 3 // 4
    return clip("\n\n".join(clip(entry, longest) for entry in entries), room)


def latest(history: Sequence[Event]) -> Sequence[Event]:
    fresh = (n for n, e in enumerate(history) if isinstance(e, Restarted) or (isinstance(e, Reply) and e.compacts))
    return history[max(fresh, default=0) :]


def briefing(history: Sequence[Event]) -> str:
    """All that a new context needs to take the thread over: its instructions in full, and what was done about them."""
    messages = [event for event in history if isinstance(event, Message)]
    if not any(isinstance(event, Reply) for event in history):
        return "\n\n".join(dict.fromkeys(message.text for message in messages))
    first, *later = [message.text for message in messages if message.key]
    done = record([event for event in history if event is not messages[0]], ROOM)
    parts = [first, f"You have already begun. This is what happened:\n<history>\n{done}\n</history>", *later[-1:]]
    return "\n\n".join([*parts, "Carry on from there."])
