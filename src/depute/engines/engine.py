"""What an engine is given, and what it must give back."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from depute.agents.definition import Agent
from depute.engines.payers import Payer
from depute.journal.events import Call, Event, Reply
from depute.journal.records import Json
from depute.tools import Tool
from depute.workspace.processes.shell import Shell

RESULT_TOOL = "submit_result"
RESULT_TOOL_DESCRIPTION = "End your work with its result."

DEFAULT_MODEL = "default"
"""Whichever model an agent program would choose."""

OutageKind = Literal["limited", "down", "unreachable", "broken"]
"""A rate limit or quota; an error of the provider's; no connection; a program that crashed or fell silent."""


class Outage(Exception):
    """The engine can't go on now. It is run again later, and no attempt is spent."""

    def __init__(self, kind: OutageKind, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.kind = kind
        self.retry_after = retry_after


@dataclass(frozen=True)
class Capabilities:
    exact_tools: bool
    """The agent gets its own tools and no others."""
    depute_tools: bool
    """It can call ask_decision, Agent, skills, scripts and the MCP servers of its file."""
    confirmations: bool
    """A call can be held until a person approves it."""
    own_context: bool
    """An interrupted thread goes on in its own context, and not from a recap."""
    live_events: bool
    usage: Literal["exact", "tokens", "as reported", "none"]


class Conversation(Protocol):
    """A thread, as its engine sees it. Everything that the engine learns goes through here into the journal."""

    @property
    def agent(self) -> Agent: ...

    @property
    def prompt(self) -> str: ...

    @property
    def model(self) -> str: ...

    @property
    def shell(self) -> Shell:
        """Its folder, and the environment of its commands."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def result_schema(self) -> Json | None:
        """None when the thread ends with plain text."""

    @property
    def history(self) -> Sequence[Event]:
        """All of the thread's events, also those from before a crash. An engine starts at the last `Restarted`."""

    @property
    def process_records(self) -> Path:
        """Where the programs that it starts are noted, so that a resume can end what a kill left."""

    @property
    def must_halt(self) -> bool:
        """Whether `permit` would refuse now. A program that makes its own requests is stopped when this is true."""

    def permit(self) -> AbstractAsyncContextManager[None]:
        """Leave to make a request. It waits for a paused provider, and parks at the budget."""

    async def record_reply(self, reply: Reply) -> None:
        """Record a reply, and count its usage."""

    async def record(self, event: Event) -> None: ...

    async def call(self, calls: Sequence[Call]) -> None:
        """Run those of the calls that have no result yet, and record their results. May raise `Parked`."""

    def still_open(self, gates: Collection[str]) -> bool: ...


class Engine(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def warnings(self) -> Sequence[str]:
        """What `probe` found that the user should know."""

    def probe(self, wanted: str | None, inherited: str | None) -> str:
        """The model for an agent that asks for `wanted`. Spends no token. Raises `UsageError` if it can't work."""

    def payer(self, model: str) -> Payer:
        """For a model that `probe` gave."""

    async def run(self, thread: Conversation) -> Json | str:
        """Carry the thread on from wherever its history ends, up to the model's answer. The runtime validates that."""

    async def close(self) -> None: ...
