"""Making room in a long thread: its history is replaced by the model's own notes on it."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart

from depute.engines import recap
from depute.journal.events import Event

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
    return [ModelRequest([SystemPromptPart(_PROMPT), UserPromptPart(recap.record(history, room))])]


def size(history: Sequence[Event]) -> int:
    """Roughly how many characters the model has to read."""
    return sum(len(event.describe()) for event in recap.latest(history))
