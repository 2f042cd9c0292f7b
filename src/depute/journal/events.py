"""Typed events. Their names and fields are a stored format: add to them, and never rename."""

import json
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_snake

from depute.journal.records import EventRecord, GateKind, Json, RunState, Usage
from depute.masking import mask
from depute.text import one_line

_TYPES: dict[str, type["Event"]] = {}


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    type: ClassVar[str]
    detail: ClassVar[bool] = False
    """Whether it is shown only in its own thread's stream."""

    def __init_subclass__(cls) -> None:
        cls.type = to_snake(cls.__name__)
        if cls.type in _TYPES:
            raise TypeError(f'{_TYPES[cls.type].__module__} already has an event that is stored as "{cls.type}"')
        _TYPES[cls.type] = cls

    def describe(self) -> str:
        """The event in words, for `log`."""
        return self.type.replace("_", " ")

    def masked(self) -> Self:
        """The event as the journal will hold it, so that a driver goes on from what a replay would read."""
        data = self.model_dump(mode="json")
        return self if (safe := mask(data)) == data else self.model_validate(safe)


def decode(record: EventRecord) -> Event:
    """One of the events in this module. For a work's events too, use the pipeline's `events.decode`."""
    return _TYPES[record.type].model_validate(record.data)


def detail_types() -> list[str]:
    return [name for name, kind in _TYPES.items() if kind.detail]


class RunChanged(Event):
    state: RunState
    reason: str = ""

    def describe(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else self.state


class Noted(Event):
    """Something that the user should know."""

    text: str

    def describe(self) -> str:
        return self.text


class ProviderPaused(Event):
    provider: str
    until: str
    reason: str

    def describe(self) -> str:
        return f"{self.provider} is paused until {self.until}: {self.reason}"


class GateOpened(Event):
    gate: str
    kind: GateKind
    summary: str
    task: str | None = None

    def describe(self) -> str:
        return f"{self.gate} asks ({self.kind}): {one_line(self.summary, 160)}"


class GateAnswered(Event):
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
    decision: str
    was: str
    chosen: str

    def describe(self) -> str:
        return f"{self.decision} overturned: {self.chosen}, in place of {self.was}"


class ThreadStarted(Event):
    agent: str
    version: str
    entry: str
    """As a roster names it."""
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
    state: str

    def describe(self) -> str:
        return self.state


class Message(Event):
    """Words for a thread: its brief, a follow-up, or what was wrong with its result."""

    sender: str
    receiver: str
    text: str
    key: str | None = None
    """Names the exchange that this message opens. It closes with `ThreadEnded`."""

    def describe(self) -> str:
        return f"{self.sender} → {self.receiver}: {self.text}"


class Call(BaseModel):
    id: str
    name: str
    arguments: Json | str
    """A string when the model sent something other than a JSON object."""


class Reply(Event):
    """One answer of a model."""

    detail = True

    text: str
    calls: list[Call]
    usage: Usage
    seconds: float | None = None
    """How long the model took, if the engine can tell."""
    compacts: bool = False
    """Whether its text is the notes that stand in for all that came before."""
    native: Json | None = None
    """The engine's own form of it, from which the conversation is rebuilt."""

    def describe(self) -> str:
        said = f"Compacted. The notes so far:\n{self.text}" if self.compacts else self.text
        calls = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in self.calls)
        return "\n".join(filter(None, [said, *calls]))


class Restarted(Event):
    """The thread goes on with another engine, which knows only what it is told from here on."""

    engine: str
    model: str

    def describe(self) -> str:
        return f"goes on with {self.engine}, {self.model}"


class Degraded(Event):
    agent: str
    text: str

    def describe(self) -> str:
        return f"degraded: {self.text}"


class SessionOpened(Event):
    """A program's own id for the conversation. None when it has lost it."""

    detail = True

    session: str | None

    def describe(self) -> str:
        return f"the program's session is {self.session or 'lost'}"


class TurnEnded(Event):
    """A program's last words."""

    detail = True

    text: str


class ToolRequested(Event):
    """A program has called one of depute's tools."""

    detail = True

    call: Call

    def describe(self) -> str:
        return f"{self.call.name} is run by depute"


class ToolStarted(Event):
    """Recorded before a call that must not run twice."""

    detail = True

    call: str
    name: str
    before: str | None
    """The tool's note of how things stood, to tell afterwards whether the call took effect. None lets it run again."""

    def describe(self) -> str:
        return f"{self.name} started"


class ToolResult(Event):
    detail = True

    call: str
    name: str
    output: str
    failed: bool = False

    def describe(self) -> str:
        return f"{self.name} {'failed' if self.failed else 'returned'}: {self.output}"


class ResultRefused(Event):
    detail = True

    problem: str

    def describe(self) -> str:
        return f"result refused: {self.problem}"


class ThreadEnded(Event):
    state: Literal["done", "failed", "cancelled"]
    receiver: str
    result: Json | str = ""
    reason: str = ""

    def describe(self) -> str:
        said = self.reason or (self.result if isinstance(self.result, str) else "")
        return f"{self.state} → {self.receiver}" + (f": {said}" if said else "")


class PartTaken(Event):
    part: str
    worker: str

    def describe(self) -> str:
        return f"{self.part} is taken by {self.worker}"


class PartStopped(Event):
    detail = True

    part: str
    reason: str


class RowEnded(Event):
    row: int
    state: str
    finished: int
    total: int
    result: str = ""
    of_thread: str = ""

    def describe(self) -> str:
        return f"row {self.row} {self.state} ({self.finished} of {self.total} done)"
