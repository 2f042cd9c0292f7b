"""Renders a thread's history as text, for a model that has not seen the history or can't hold all of it."""

from collections.abc import Sequence

from depute.journal.events import Event, Message, Picture, Reply, Restarted, ToolResult
from depute.text import clip

_BRIEFING_CHARACTERS = 60_000


def as_text(history: Sequence[Event], max_characters: int) -> str:
    """Render the events since the thread was last compacted or restarted, in at most about `max_characters`."""
    entries = [event.describe() for event in current_events(history) if _is_part_of_the_work(event)]
    # Shorten the longest entries first: a long file can be read again, but a short discovery would be lost.
    longest = max(map(len, entries), default=0)
    while longest > 200 and sum(min(len(entry), longest) for entry in entries) > max_characters:
        longest = longest * 3 // 4
    return clip("\n\n".join(clip(entry, longest) for entry in entries), max_characters)


def _is_part_of_the_work(event: Event) -> bool:
    return isinstance(event, Message | ToolResult) or (isinstance(event, Reply) and event.ending != "refused")


def size(history: Sequence[Event]) -> int:
    """Estimate how many characters of the history the model has to read."""
    return sum(len(event.describe()) for event in current_events(history))


def current_events(history: Sequence[Event]) -> Sequence[Event]:
    """Return the events from the last compaction or restart onward, or all the events if there was neither."""
    start = 0
    for index, event in enumerate(history):
        if isinstance(event, Restarted) or (isinstance(event, Reply) and event.compacts):
            start = index
    return history[start:]


def pictures(history: Sequence[Event]) -> list[Picture]:
    """The pictures that the model has been sent since the last compaction or restart."""
    return [
        each for event in current_events(history) if isinstance(event, Message | ToolResult) for each in event.pictures
    ]


def briefing(history: Sequence[Event]) -> str:
    """Write the message with which a new context takes over a thread: its instructions, and the work done so far."""
    messages = [event for event in history if isinstance(event, Message)]
    if not any(isinstance(event, Reply) for event in history):
        return "\n\n".join(dict.fromkeys(message.text for message in messages))
    first, *later = [message.text for message in messages if message.key]
    done = as_text([event for event in history if event is not messages[0]], _BRIEFING_CHARACTERS)
    parts = [first, f"You have already begun. This is what happened:\n<history>\n{done}\n</history>", *later[-1:]]
    relayed = [message.text for message in messages if message.relayed and not message.key]
    return "\n\n".join([*parts, *relayed, "Carry on from there."])
