"""The events of a work. `Progress` and the documents are folded from them."""

from typing import Literal

from depute.journal.events import Event
from depute.pipeline.evidence import CheckResult, Objection
from depute.pipeline.results import Handoff, Plan, Requirement, Task, Verdict
from depute.text import count
from depute.workspace.branch import Snapshot

Stage = Literal["specifier", "planner", "builder", "checks", "verifier", "commit", "final"]
Origin = Literal["plan", "final", "review"]
"""What called for a task."""


class RequirementDrafted(Event):
    requirement: Requirement

    def describe(self) -> str:
        return f"requirement drafted: {self.requirement.title}"


class RequirementApproved(Event):
    requirement: Requirement

    def describe(self) -> str:
        return f"requirement settled: {', '.join(criterion.id for criterion in self.requirement.criteria)}"


class PlanDrafted(Event):
    plan: Plan

    def describe(self) -> str:
        return f"plan drafted: {count(len(self.plan.tasks), 'task')}"


class PlanApproved(Event):
    plan: Plan

    def describe(self) -> str:
        return f"plan settled: {count(len(self.plan.tasks), 'task')}"


class FixesPlanned(Event):
    origin: Origin
    tasks: list[Task]

    def describe(self) -> str:
        return "to fix: " + "; ".join(f"{task.id} {task.title}" for task in self.tasks)


class BaselineTaken(Event):
    detail = True

    checks: list[CheckResult]


class FreshStart(Event):
    """A person has been at the machine, so a check that failed may now pass on the same tree."""

    detail = True


class WorkReopened(Event):
    hint: str = ""

    def describe(self) -> str:
        return "taken up again" + (f": {self.hint}" if self.hint else "")


class StageStarted(Event):
    stage: Stage
    task: str | None = None
    attempt: int | None = None

    def describe(self) -> str:
        return f"{self.task} attempt {self.attempt}: {self.stage}" if self.task else f"stage: {self.stage}"


class StageDone(Event):
    detail = True

    stage: Stage
    task: str | None = None


class TaskEvent(Event):
    task: str


class AttemptEvent(TaskEvent):
    attempt: int


class AttemptStarted(AttemptEvent):
    detail = True

    base: str


class ConflictsFound(AttemptEvent):
    paths: list[str]

    def describe(self) -> str:
        return f"{self.task} attempt {self.attempt} starts with conflicts in {', '.join(self.paths)}"


class AttemptSaved(AttemptEvent):
    detail = True

    snapshot: Snapshot
    ref: str
    handoff: Handoff | None


class AttemptChecked(AttemptEvent):
    detail = True

    checks: list[CheckResult]


class AttemptFlagged(AttemptEvent):
    flags: list[str]
    """What it does to tests and checks."""

    def describe(self) -> str:
        return f"{self.task} attempt {self.attempt} is flagged for: {'; '.join(self.flags) or 'nothing any more'}"


class AttemptJudged(AttemptEvent):
    detail = True

    patch: str
    verdict: Verdict


class AttemptCleared(AttemptEvent):
    """Its commit has passed the checks, and the branch is about to move."""

    detail = True

    snapshot: Snapshot
    checks: list[CheckResult]


class AttemptRefused(AttemptEvent):
    objection: Objection

    def describe(self) -> str:
        return f"{self.task} attempt {self.attempt} sent back: {self.objection.summary}"


class TaskLanded(TaskEvent):
    commit: str
    """Empty when the task turned out to need no change."""
    verified: bool

    def describe(self) -> str:
        landing = f"landed as {self.commit[:8]}" if self.commit else "needed no change"
        return f"{self.task} {landing}" + ", unverified" * (not self.verified)


class TaskFailed(TaskEvent):
    reason: str

    def describe(self) -> str:
        return f"{self.task} failed: {self.reason}"


class TaskSkipped(TaskEvent):
    def describe(self) -> str:
        return f"{self.task} skipped"


class TaskReopened(TaskEvent):
    hint: str
    submitted: Snapshot | None = None
    """A person's own fix, in place of a builder's."""

    def describe(self) -> str:
        what = "your own fix" if self.submitted else "fresh attempts"
        return f"{self.task} gets {what}" + (f": {self.hint}" if self.hint else "")


class ReplanRequested(TaskEvent):
    reason: str

    def describe(self) -> str:
        return f"{self.task} needs a new plan: {self.reason}"


class FinalChecked(Event):
    detail = True

    commit: str
    checks: list[CheckResult]
