"""What an engine is given, and what it must give back."""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Protocol

from depute.agents.definition import Effort
from depute.journal.events import Call, Event, Reply
from depute.journal.records import Json
from depute.tools import Tool

RESULT_TOOL = "submit_result"


class Outage(Exception):
    """The provider can't answer now, and waiting will help."""

    def __init__(self, reason: str, retry_after: float | None = None, *, unreachable: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.unreachable = unreachable


class Conversation(Protocol):
    """A thread, as its engine sees it. Everything that the engine learns goes through here into the journal."""

    @property
    def prompt(self) -> str: ...

    @property
    def model(self) -> str: ...

    @property
    def effort(self) -> Effort | None: ...

    @property
    def folder(self) -> Path: ...

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def result_schema(self) -> Json | None:
        """None when the thread ends with plain text."""

    @property
    def history(self) -> Sequence[Event]:
        """All of the thread's events, also those from before a crash."""

    async def record(self, event: Event) -> None: ...

    async def request(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        """Make a model request within the budget, wait out any `Outage`, and record the reply."""

    async def call(self, calls: Sequence[Call]) -> None:
        """Run those of the calls that have no result yet, and record their results."""


class Engine(Protocol):
    def probe(self, wanted: str | None, inherited: str | None) -> str:
        """The model for an agent that asks for `wanted`. Spends no token. Raises `UsageError` if it can't work."""

    async def run(self, thread: Conversation) -> Json | str:
        """Carry the thread on from wherever its history ends, up to the model's answer. The runtime validates that."""

    async def close(self) -> None: ...
