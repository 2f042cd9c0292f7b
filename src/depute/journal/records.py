"""Rows of the journal. Plain dataclasses, because `status` has no time to import pydantic."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from depute.journal.summary import ControlState, IssueRow, Summary

Json = dict[str, Any]
RunKind = Literal["work", "batch", "job"]
"""A work goes through the pipeline, a batch drives one work for each of many issues, and a job is any other run."""

ID_PREFIXES: dict[RunKind, str] = {"work": "WORK", "batch": "RUN", "job": "RUN"}

RunState = Literal["running", "waiting", "paused", "done", "failed", "cancelled"]
TaskState = Literal["pending", "running", "waiting", "done", "failed", "blocked", "removed"]
ThreadState = Literal["running", "queued", "waiting", "paused", "done", "failed", "cancelled"]
GateKind = Literal["requirement", "plan", "decision", "confirmation", "budget"]

ENDED = ("done", "failed", "cancelled")
"""The states of a run or a thread that is over."""


def number_of(identifier: str) -> int:
    """3, for `T-3`, `G-3` or `WORK-03`."""
    return int(identifier.rpartition("-")[2])


def normalize_id(typed: str, kind: str = "") -> str:
    """An id as depute writes it, however its letters, hyphen and zeros were typed. A bare number is of this `kind`."""
    if found := re.fullmatch(r"([A-Z]*)-?([0-9]{1,9})", typed.strip().upper()):
        kind = found[1] or kind
        return f"{kind}-{int(found[2]):0{1 if kind in ('G', 'T') else 2}}"
    return typed.strip().upper()


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """None while no price is known."""

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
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
    """Dollars given with `--budget`, in place of the setting."""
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
        """The run whose budget and limits this one shares: the batch that took it on, or else itself."""
        return self.control.batch_id or self.id

    @property
    def driven_by(self) -> str:
        """On a cluster, the batch that last drove this run, unless the run has been submitted by itself since."""
        submission = self.control.submission
        return submission if submission.startswith(f"{ID_PREFIXES['batch']}-") else self.id


@dataclass(frozen=True)
class Question:
    """What a gate asks of a person."""

    kind: GateKind
    summary: str
    options: list[str] = field(default_factory=list)
    recommended: int | None = None
    """The number of an option, from 1."""
    irreversible: bool = False
    thread: str | None = None
    task: str | None = None
    subject: Json = field(default_factory=dict)
    """Exactly what is being judged: a requirement, a plan, a tool call or a new cap."""
    needs_person: bool = False
    """`--auto` does not take the recommendation."""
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
    approved: bool = True
    chosen: str = ""
    note: str = ""
    by: Literal["user", "auto"] = "user"
    edit: Json | None = None
    """The person's own version of the requirement."""
    overturned: list[Json] = field(default_factory=list)
    """The answers that it has replaced, oldest first."""
    plan_edits: str = ""
    """The person's edits to the plan's documents, as a note for the planner."""

    def option(self, question: Question) -> str | None:
        """The option that it names, in full or by its first word."""
        names = {option: (option, option.split()[0].rstrip(",:")) for option in question.options}
        return next((option for option in names if self.chosen.casefold() in map(str.casefold, names[option])), None)

    def hint(self, question: Question) -> str:
        """All that it says in the person's own words."""
        return f"{'' if self.option(question) else self.chosen} {self.note}".strip()


@dataclass(frozen=True)
class Gate:
    id: str
    state: Literal["open", "answered", "withdrawn"]
    decision: str | None
    """`D-01`, when the gate is a question and not an approval."""
    question: Question
    answer: Answer | None


@dataclass(frozen=True)
class ThreadRecord:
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
    """A few lines of what it failed on."""
    flags: list[str] = field(default_factory=list)
    """What it did to tests and checks."""
    started: float | None = None
    ended: float | None = None


@dataclass(frozen=True)
class AgentVersion:
    definition: Json
    model: str


@dataclass(frozen=True)
class EventRecord:
    seq: int
    time: float
    type: str
    thread: str | None
    data: Json
