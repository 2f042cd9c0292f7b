"""Rows of the journal. Plain dataclasses, because `status` has no time to import pydantic."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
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
    id: str
    title: str
    state: RunState
    reason: str
    created: float
    updated: float
    cancelling: bool
    budget: float | None
    """Dollars given with `--budget`, in place of the setting."""
    summary: Json
    """What the procedure wants `status` to show: a branch, a result, notes."""

    @property
    def is_work(self) -> bool:
        return self.id.startswith("WORK-")

    @property
    def is_batch(self) -> bool:
        return "issues" in self.summary

    @property
    def issues(self) -> list[Json]:
        """The rows of an `orchestrate`."""
        return list(self.summary.get("issues", []))

    @property
    def family(self) -> list[str]:
        """Its own id, and those of the works that it drives."""
        return [self.id, *(row["work"] for row in self.issues if row["work"])]

    @property
    def owner(self) -> str:
        """The run whose budget and limits it shares: the `orchestrate` that took it on, or else itself."""
        return str(self.summary.get("conductor") or self.id)

    @property
    def driven_by(self) -> str:
        """On a cluster, the `orchestrate` that last drove it, unless it has been submitted by itself since."""
        submission = str(self.summary.get("submission", ""))
        return submission if submission.startswith("RUN-") else self.id


@dataclass(frozen=True)
class Question:
    kind: GateKind
    summary: str
    options: list[str] = field(default_factory=list)
    recommended: int | None = None
    """The number of an option, from 1."""
    irreversible: bool = False
    thread: str | None = None
    task: str | None = None
    subject: Json = field(default_factory=dict)
    """Exactly what is being judged. The answer holds for nothing else."""
    needs_person: bool = False
    """`--auto` does not take the recommendation."""

    @property
    def passes_by_auto(self) -> bool:
        is_safe = self.kind == "decision" and self.recommended and not (self.irreversible or self.needs_person)
        return bool(is_safe) or self.kind in ("requirement", "plan")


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
