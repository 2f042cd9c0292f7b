"""The `Engine` protocol, and the `Conversation` protocol through which an engine reads and records a thread."""

from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from depute.agents.definition import Agent
from depute.engines.payers import Payer
from depute.journal.events import Call, Event, Reply
from depute.journal.records import Json, Usage
from depute.tools import Tool
from depute.workspace.processes.shell import Shell

RESULT_TOOL = "submit_result"
RESULT_TOOL_DESCRIPTION = "End your work with its result."

DEFAULT_MODEL = "default"
"""The model name that leaves the choice of model to the agent program."""


@dataclass(frozen=True)
class Capabilities:
    """The features that an engine supports."""

    exact_tools: bool
    """Whether the agent gets exactly the tools that its file lists, and no others."""
    depute_tools: bool
    """Whether the agent can call ask_decision, Agent, skills, scripts and the MCP servers of its file."""
    confirmations: bool
    """Whether a tool call can wait until a person approves it."""
    own_context: bool
    """Whether an interrupted thread resumes with its full context, instead of a recap."""
    live_events: bool
    """Whether replies and tool calls are recorded as they happen, instead of only at the end."""
    usage: Literal["exact", "tokens", "as reported", "none"]
    """How precisely the engine counts requests and tokens."""


class Conversation(Protocol):
    """A thread, as its engine sees it. The engine writes to the journal only through this protocol."""

    @property
    def agent(self) -> Agent: ...

    @property
    def prompt(self) -> str:
        """The thread's system prompt."""

    @property
    def model(self) -> str: ...

    @property
    def shell(self) -> Shell:
        """The thread's working folder, and the environment in which its commands run."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    @property
    def result_schema(self) -> Json | None:
        """The JSON schema of the thread's result, or None if the thread ends with plain text."""

    @property
    def history(self) -> Sequence[Event]:
        """All of the thread's events, including any from before a crash. An engine starts at the last `Restarted`."""

    @property
    def process_records(self) -> Path:
        """Where the engine records the processes that it starts, so that a resume can end any that survived a crash."""

    @property
    def must_halt(self) -> bool:
        """Whether `permit` would refuse a request now, or a message is unread. An agent program is then stopped."""

    @property
    def takes_pictures(self) -> bool: ...

    @property
    def has_unread(self) -> bool:
        """Whether a person has sent a message that the history lacks."""

    async def deliver_unread(self) -> None:
        """Add a person's new messages to the history. Call it before each request, and before answering."""

    def permit(self) -> AbstractAsyncContextManager[None]:
        """Get permission for one model request. Waits while the provider is paused, and parks at the budget."""

    async def record_reply(self, reply: Reply) -> None:
        """Record a reply, and count its usage."""

    async def record_lost_request(self, reason: str, usage: Usage) -> None:
        """Count a request that the provider may have billed, though it gave no usable reply."""

    async def record(self, event: Event) -> None: ...

    async def call(self, calls: Sequence[Call]) -> None:
        """Run each call that has no result yet, and record its result. May raise `Parked`."""

    def still_open(self, gates: Collection[str]) -> bool:
        """Whether all of these gates are still waiting for an answer."""


class Engine(Protocol):
    """A way to run threads: depute's own loop over a model's API, or an agent program."""

    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def warnings(self) -> Sequence[str]:
        """Problems that `probe` found, to be shown to the user."""

    def probe(self, wanted: str | None, inherited: str | None) -> str:
        """Check that the engine can work, and return the model for an agent that asks for `wanted`.

        Spends no tokens. Raises `UsageError` if the engine can't work.
        """

    def payer(self, model: str) -> Payer:
        """Say who pays for the requests to a model that `probe` returned."""

    async def run(self, thread: Conversation) -> Json | str:
        """Continue the thread from the end of its history, and return the model's answer. The runtime validates it.

        If the last reply was not whole, return its text: the runtime reads its `ending`. Errors are those of `endings`.
        """

    async def close(self) -> None: ...
