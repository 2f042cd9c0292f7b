"""Compaction, which shortens a long thread by replacing its history with the model's own notes."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart

from depute.engines import recap
from depute.journal.events import Event

THRESHOLD = 0.8
"""The share of the context window at which a thread is compacted."""

_PROMPT = """\
An agent has run out of room for its history, which follows. Write the notes from which it will carry on, having \
forgotten everything but its first and latest instructions. Keep what it was told along the way, what it found out, \
what it changed and where, what failed and why, the ids and results of threads that it started, and what is left to \
do. Be exact about names, paths and numbers. Reply with the notes alone."""


def request(history: Sequence[Event], max_characters: int) -> list[ModelMessage]:
    """Build the request that asks the model for notes on the history, in at most about `max_characters`."""
    return [ModelRequest([SystemPromptPart(_PROMPT), UserPromptPart(recap.as_text(history, max_characters))])]
