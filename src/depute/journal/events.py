"""The typed events in a run's journal. Their names and fields are a stored format: add to them, never rename."""

import json
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_snake

from depute.journal.records import EventRecord, GateKind, Json, RunState, Usage
from depute.masking import mask
from depute.text import one_line

_TYPES: dict[str, type["Event"]] = {}


class Event(BaseModel):
    """Something that happened in a run. Each subclass is stored under its class name in snake case."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    type: ClassVar[str]
    detail: ClassVar[bool] = False
    """Whether the event is shown only in its own thread's log, and not in the run's."""

    def __init_subclass__(cls) -> None:
        cls.type = to_snake(cls.__name__)
        if cls.type in _TYPES:
            raise TypeError(f'{_TYPES[cls.type].__module__} already has an event that is stored as "{cls.type}"')
        _TYPES[cls.type] = cls

    def describe(self) -> str:
        """Describe the event in words, for `depute log`."""
        return self.type.replace("_", " ")

    def masked(self) -> Self:
        """Return the event with secrets masked, as it is stored, so that a driver sees what a replay would read."""
        data = self.model_dump(mode="json")
        return self if (safe := mask(data)) == data else self.model_validate(safe)


def decode(record: EventRecord) -> Event:
    """Build the event that a record holds. For a work's events, use the pipeline's `events.decode` instead."""
    return _TYPES[record.type].model_validate(record.data)


def detail_types() -> list[str]:
    """List the stored names of the events that are shown only in their own thread's log."""
    return [name for name, kind in _TYPES.items() if kind.detail]


class RunChanged(Event):
    """The run entered a new state."""

    state: RunState
    reason: str = ""

    def describe(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else self.state


class Noted(Event):
    """A note for the user was added to the log."""

    text: str
    is_routine: bool = False
    """Whether the note only informs. Any other is a warning, which is shown again before a merge."""

    def describe(self) -> str:
        return self.text


class WaitBegun(Event):
    """The run has been waiting for something slow, such as `setup`, for a few seconds."""

    what: str

    def describe(self) -> str:
        return f"waiting for {self.what}"


class ProviderPaused(Event):
    """Requests to a model provider were paused because of an outage or a rate limit."""

    provider: str
    until: str
    reason: str
    is_long: bool = False
    """Whether this is the pause with which the outage becomes long enough to tell a person of."""

    def describe(self) -> str:
        return f"{self.provider} is paused until {self.until}: {self.reason}"


class GateOpened(Event):
    """A gate was opened, and waits for an answer."""

    gate: str
    kind: GateKind
    summary: str
    task: str | None = None

    def describe(self) -> str:
        return f"{self.gate} asks ({self.kind}): {one_line(self.summary, 160)}"


class GateAnswered(Event):
    """A gate was answered, by the user or automatically."""

    gate: str
    kind: GateKind
    decision: str | None
    approved: bool
    chosen: str
    note: str
    by: Literal["user", "auto"]
    task: str | None = None

    def describe(self) -> str:
        if self.decision:
            return f"{self.decision} decided by {self.by}: {self.chosen or self.note}"
        verdict = "approved" if self.approved else "rejected"
        return f"{self.gate} ({self.kind}) {verdict} by {self.by}" + (f": {self.note}" if self.note else "")


class DecisionOverturned(Event):
    """The user replaced the answer to an earlier decision."""

    decision: str
    was: str
    chosen: str

    def describe(self) -> str:
        return f"{self.decision} overturned: {self.chosen}, in place of {self.was}"


class ThreadStarted(Event):
    """A thread was started for an agent."""

    agent: str
    version: str
    entry: str
    """The agent's name as it is written in a roster."""
    skill: str | None = None
    engine: str
    model: str
    parent: str | None
    depth: int
    label: str

    def describe(self) -> str:
        origin = f", spawned by {self.parent}" if self.parent else ""
        return f"{self.agent} started on {self.model}{origin}" + (f": {self.label}" if self.label else "")


class ThreadChanged(Event):
    """A thread entered a new state without ending."""

    state: str

    def describe(self) -> str:
        return self.state


class Picture(BaseModel, frozen=True):
    """An image for a model to look at."""

    media_type: str
    data: str
    """The file's bytes in base64."""


class Message(Event):
    """A message was sent to a thread: its brief, a follow-up, or what was wrong with its result."""

    sender: str
    receiver: str
    text: str
    key: str | None = None
    """The key of the exchange that this message opens, if it opens one. `ThreadEnded` closes the exchange."""
    relayed: int = 0
    """The number of the latest message from the thread's inbox that the text includes."""
    pictures: list[Picture] = Field(default=[])

    def describe(self) -> str:
        return f"{self.sender} → {self.receiver}: {self.text}"


class Call(BaseModel):
    """A tool call that a model made."""

    id: str
    name: str
    arguments: Json | str
    """The call's arguments, or the raw string if the model sent something other than a JSON object."""
    problem: str = ""
    """Why the call must not be run, if it was cut off or is past a limit. The model gets this as its result."""


ReplyEnding = Literal["whole", "cut_off", "empty", "refused"]


class Reply(Event):
    """A model replied, with text, tool calls or both."""

    detail = True

    text: str
    calls: list[Call]
    usage: Usage
    seconds: float | None = None
    """How long the model took, if the engine can tell."""
    compacts: bool = False
    """Whether the text is the model's notes, which replace the thread's earlier history."""
    native: Json | None = None
    """Engine-specific data for resuming: the API's full response, or a program's usage totals."""
    ending: ReplyEnding = "whole"

    def describe(self) -> str:
        text = f"Compacted. The notes so far:\n{self.text}" if self.compacts else self.text
        calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in self.calls)
        mark = "" if self.ending == "whole" else f"[{self.ending.replace('_', ' ')}]"
        return "\n".join(filter(None, [text, *calls, mark]))


class RequestLost(Event):
    """A request got no usable reply, and may have been billed all the same."""

    reason: str
    usage: Usage

    def describe(self) -> str:
        return f"a request was lost: {self.reason}"


class Restarted(Event):
    """A thread moved to another engine, which sees only the events from here on."""

    engine: str
    model: str

    def describe(self) -> str:
        return f"goes on with {self.engine}, {self.model}"


class PicturesRefused(Event):
    """The model refused a request that held pictures, so the thread goes on with text alone."""

    detail = True


class Degraded(Event):
    """An agent is not running as it was configured to, for example because it fell back to another engine."""

    agent: str
    text: str

    def describe(self) -> str:
        return f"degraded: {self.text}"


class SessionOpened(Event):
    """An agent program reported its id for the conversation. `session` is None if it has lost the conversation."""

    detail = True

    session: str | None

    def describe(self) -> str:
        return f"the program's session is {self.session or 'lost'}"


class TurnEnded(Event):
    """An agent program finished its turn, with this final text."""

    detail = True

    text: str


class ToolRequested(Event):
    """An agent program called one of depute's tools."""

    detail = True

    call: Call

    def describe(self) -> str:
        return f"{self.call.name} is run by depute"


class ToolStarted(Event):
    """A tool call is about to run. It is recorded first so that a resume does not blindly repeat the call."""

    detail = True

    call: str
    name: str
    before: str | None
    """The tool's record of the state before the call, from which a resume tells whether the call took effect.

    None means that the call may run again.
    """

    def describe(self) -> str:
        return f"{self.name} started"


class ToolResult(Event):
    """A tool call returned or failed."""

    detail = True

    call: str
    name: str
    output: str
    failed: bool = False
    pictures: list[Picture] = Field(default=[])

    def describe(self) -> str:
        return f"{self.name} {'failed' if self.failed else 'returned'}: {self.output}"


class ResultRefused(Event):
    """A thread's result was refused as invalid."""

    detail = True

    problem: str

    def describe(self) -> str:
        return f"result refused: {self.problem}"


class ThreadEnded(Event):
    """A thread finished an exchange, with a result or the reason why there is none."""

    state: Literal["done", "failed", "cancelled"]
    receiver: str
    result: Json | str = ""
    reason: str = ""

    def describe(self) -> str:
        text = self.reason
        if not text and isinstance(self.result, str):
            text = self.result
        return f"{self.state} → {self.receiver}" + (f": {text}" if text else "")


class PartTaken(Event):
    """A cluster's worker started on a part of the run."""

    part: str
    worker: str

    def describe(self) -> str:
        return f"{self.part} is taken by {self.worker}"


class PartStopped(Event):
    """A part of the run was paused or cancelled on a cluster's worker."""

    detail = True

    part: str
    reason: str


class RowEnded(Event):
    """One row of a map ended."""

    row: int
    state: str
    finished: int
    total: int
    result: str = ""
    of_thread: str = ""

    def describe(self) -> str:
        return f"row {self.row} {self.state} ({self.finished} of {self.total} done)"
