"""The records that are read from the journal. They are plain dataclasses, so `status` need not import pydantic."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from depute.journal.summary import ControlState, IssueRow, Summary

Json = dict[str, Any]
RunKind = Literal["work", "batch", "job"]
"""The kind of a run.

A work goes through the pipeline, a batch drives one work for each of many issues, and a job is any other run.
"""

ID_PREFIXES: dict[RunKind, str] = {"work": "WORK", "batch": "RUN", "job": "RUN"}

RunState = Literal["running", "waiting", "paused", "done", "failed", "cancelled"]
TaskState = Literal["pending", "running", "waiting", "paused", "cancelled", "done", "failed", "blocked", "removed"]
ThreadState = Literal["running", "queued", "waiting", "paused", "done", "failed", "cancelled"]
GateKind = Literal["requirement", "plan", "decision", "confirmation", "budget"]

ENDED = ("done", "failed", "cancelled")
"""The states of a run or a thread that is over."""


def number_of(identifier: str) -> int:
    """Return the number in an id: 3 for `T-3`, `G-3` or `WORK-03`."""
    return int(identifier.rpartition("-")[2])


def normalize_id(typed: str, kind: str = "") -> str:
    """Rewrite a typed id in its standard form, as `work3` to `WORK-03`. A bare number gets `kind` as its prefix."""
    if found := re.fullmatch(r"([A-Z]*)-?([0-9]{1,9})", typed.strip().upper()):
        kind = found[1] or kind
        digits = 1 if kind in ("G", "T") else 2
        return f"{kind}-{int(found[2]):0{digits}}"
    return typed.strip().upper()


@dataclass(frozen=True)
class Usage:
    """The requests, tokens and cost that a reply, a thread or a run has used."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """The cost in dollars of the requests that have a price, or None if none has."""
    estimated_requests: int = 0
    """How many of the requests have a cost that is only an estimate."""
    unpriced_requests: int = 0
    """How many of the requests are not in `cost_usd`, as on a subscription or a local server."""

    def __post_init__(self) -> None:
        if self.cost_usd is None:
            object.__setattr__(self, "unpriced_requests", self.requests)

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
            self.estimated_requests + other.estimated_requests,
            self.unpriced_requests + other.unpriced_requests,
        )


@dataclass(frozen=True)
class RunRecord:
    """A run's row in the journal."""

    id: str
    title: str
    state: RunState
    reason: str
    created: float
    updated: float
    cancelling: bool
    budget: float | None
    """The dollars given with `--budget`, which override the setting."""
    summary: Summary = field(default_factory=Summary)
    control: ControlState = field(default_factory=ControlState)

    @property
    def kind(self) -> RunKind:
        if self.id.startswith(f"{ID_PREFIXES['work']}-"):
            return "work"
        return "job" if self.summary.issues is None else "batch"

    @property
    def issues(self) -> list[IssueRow]:
        """The rows of a batch. Other runs have none."""
        return self.summary.issues or []

    @property
    def family(self) -> list[str]:
        """The run's own id, and for a batch the ids of its works."""
        return [self.id, *(row.work for row in self.issues if row.work)]

    @property
    def owner(self) -> str:
        """The id of the run whose budget and limits apply: the batch that this run belongs to, or else this run."""
        return self.control.batch_id or self.id

    @property
    def driven_by(self) -> str:
        """The id of the run that drives this run on a cluster.

        That is the batch that last drove it, or this run's own id if there was no such batch or the run has been
        submitted by itself since.
        """
        submission = self.control.submission
        return submission if submission.startswith(f"{ID_PREFIXES['batch']}-") else self.id


@dataclass(frozen=True)
class Question:
    """What a gate asks of a person."""

    kind: GateKind
    summary: str
    options: list[str] = field(default_factory=list)
    recommended: int | None = None
    """The number of the recommended option, counting from 1."""
    irreversible: bool = False
    thread: str | None = None
    task: str | None = None
    subject: Json = field(default_factory=dict)
    """The data that is being judged: a requirement, a plan, a tool call or a new cap."""
    needs_person: bool = False
    """Whether a person must answer, even with `--auto` and a recommended option."""
    detail: str = ""
    """Output that explains the question, such as that of a failed check."""
    takes_note: list[str] = field(default_factory=list)
    """The options after which a person is asked for a note."""
    approval: str | None = None
    """The option that `depute approve` takes, where none is recommended."""
    another_round: str | None = None
    """The option that `depute work-on --remediate` takes."""
    paths: list[str] = field(default_factory=list)
    """The guarded files whose edit is being judged. Their diff is the summary's second paragraph."""
    revision: int | None = None
    """The number of the revision that an approval builds and a rejection drops."""
    impact: Mapping[Any, list[str]] | None = None
    """The ids of the tasks that the revision keeps, redoes, adds and removes."""

    @property
    def passes_by_auto(self) -> bool:
        """Whether `--auto` answers this question without asking a person."""
        is_safe = self.kind == "decision" and self.recommended and not (self.irreversible or self.needs_person)
        return bool(is_safe) or self.kind in ("requirement", "plan")

    @classmethod
    def from_stored(cls, stored: Json) -> Self:
        subject = dict(stored["subject"])
        inner = {name: subject.pop(key) for name, key in _STORED_IN_SUBJECT.items() if key in subject}
        return cls(**{**stored, **inner, "subject": subject})

    def to_stored(self) -> Json:
        stored = asdict(self)
        inner = {key: value for name, key in _STORED_IN_SUBJECT.items() if (value := stored.pop(name))}
        return stored | {"subject": self.subject | inner}


_STORED_IN_SUBJECT = {
    "detail": "detail",
    "takes_note": "takes_note",
    "approval": "approval",
    "another_round": "round",
    "paths": "paths",
    "revision": "revision",
    "impact": "impact",
}
"""The fields of `Question` that the journal holds inside `subject`, each with its key there."""


@dataclass(frozen=True)
class Answer:
    """The answer to a gate's question."""

    approved: bool = True
    chosen: str = ""
    note: str = ""
    by: Literal["user", "auto"] = "user"
    edit: Json | None = None
    """The person's own version of the requirement."""
    overturned: list[Json] = field(default_factory=list)
    """The earlier answers that this answer has replaced, oldest first."""
    plan_edits: str = ""
    """The person's edits to the plan's documents, as a note for the planner."""

    def option(self, question: Question) -> str | None:
        """Return the option that `chosen` names, in full or by its first word, or None if it names no option."""
        names = {option: (option, option.split()[0].rstrip(",:")) for option in question.options}
        return next((option for option in names if self.chosen.casefold() in map(str.casefold, names[option])), None)

    def hint(self, question: Question) -> str:
        """Return the person's free text: the note, preceded by `chosen` if that names no option."""
        if self.option(question):
            return self.note.strip()
        return f"{self.chosen} {self.note}".strip()


@dataclass(frozen=True)
class Gate:
    """A point at which a run waits for an approval or a decision, with its question and any answer."""

    id: str
    state: Literal["open", "answered", "withdrawn"]
    decision: str | None
    """The decision's id, such as `D-01`, if the gate asks for a decision and not for an approval."""
    question: Question
    answer: Answer | None


@dataclass(frozen=True)
class ThreadRecord:
    """A thread's row in the journal. A thread is one agent's conversation with its model."""

    id: str
    key: str
    agent: str
    version: str
    model: str
    label: str
    parent: str | None
    depth: int
    task: str | None
    state: ThreadState
    started: float
    ended: float | None
    usage: Usage


@dataclass(frozen=True)
class TaskRecord:
    """A task's current state, as `status` shows it."""

    id: str
    title: str
    state: TaskState = "pending"
    stage: str = ""
    attempts: int = 0
    commit: str = ""
    verified: bool = False
    skipped: bool = False
    reason: str = ""
    detail: str = ""
    """A few lines of output that show why the task failed."""
    flags: list[str] = field(default_factory=list)
    """The task's changes to tests and checks that were flagged for attention."""
    started: float | None = None
    ended: float | None = None

    @property
    def word(self) -> str:
        """The state as people are shown it."""
        return "skipped" if self.skipped else self.state


@dataclass(frozen=True)
class AgentVersion:
    """A stored version of an agent's definition, with the model on which it last ran."""

    definition: Json
    model: str


@dataclass(frozen=True)
class EventRecord:
    """An event's row in the journal, not yet decoded. `seq` numbers a run's events from 1."""

    seq: int
    time: float
    type: str
    thread: str | None
    data: Json
