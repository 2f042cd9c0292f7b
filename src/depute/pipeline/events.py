"""The events of a work. `Progress` and the documents are folded from them."""

from typing import Literal

from depute.journal.events import Event
from depute.pipeline.evidence import CheckResult, Objection
from depute.pipeline.results import Handoff, Plan, Requirement, Verdict
from depute.text import count
from depute.workspace.branch import Snapshot

Stage = Literal["specifier", "planner", "builder", "checks", "verifier", "commit", "final"]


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


class AttemptJudged(AttemptEvent):
    detail = True

    patch: str
    verdict: Verdict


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

    def describe(self) -> str:
        return f"{self.task} gets fresh attempts" + (f": {self.hint}" if self.hint else "")


class ReplanRequested(TaskEvent):
    reason: str

    def describe(self) -> str:
        return f"{self.task} needs a new plan: {self.reason}"


class FinalChecked(Event):
    detail = True

    commit: str
    checks: list[CheckResult]
