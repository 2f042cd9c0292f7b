"""Making room in a long thread: its history is replaced by the model's own notes on it."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart

from depute.journal.events import Event, Message, Reply, ToolResult
from depute.text import clip

FULL = 0.8
"""The share of the context window at which a thread is compacted."""

CHARACTERS_A_TOKEN = 3

_PROMPT = """\
An agent has run out of room for its history, which follows. Write the notes from which it will carry on, having \
forgotten everything but its first and latest instructions. Keep what it was told along the way, what it found out, \
what it changed and where, what failed and why, the ids and results of threads that it started, and what is left to \
do. Be exact about names, paths and numbers. Reply with the notes alone."""


def request(history: Sequence[Event], room: int) -> list[ModelMessage]:
    """The request for notes, in at most about `room` characters."""
    start = max((n for n, event in enumerate(history) if isinstance(event, Reply) and event.compacts), default=0)
    entries = [event.describe() for event in history[start:] if isinstance(event, Message | Reply | ToolResult)]
    # The longest entries give way first: a file that was read can be read again, and a short finding can't.
    longest = max(map(len, entries))
    while longest > 200 and sum(min(len(entry), longest) for entry in entries) > room:
        longest = longest * 3 // 4
    record = clip("\n\n".join(clip(entry, longest) for entry in entries), room)
    return [ModelRequest([SystemPromptPart(_PROMPT), UserPromptPart(record)])]


def size(history: Sequence[Event]) -> int:
    """Roughly how many characters the model has to read."""
    total = 0
    for event in reversed(history):
        total += len(event.describe())
        if isinstance(event, Reply) and event.compacts:
            break
    return total
