"""The events of a work. `Progress` and the documents are rebuilt from them. Their names and fields are stored."""

from typing import Literal

from pydantic import Field

from depute.journal import events as journal_events
from depute.journal.events import Event
from depute.journal.records import EventRecord
from depute.pipeline.state.check_result import CheckResult, Objection
from depute.pipeline.state.comment import ReadComment
from depute.pipeline.state.findings import TrackedFinding
from depute.pipeline.state.proof import Proof
from depute.pipeline.state.revision import Ask, Revision
from depute.pipeline.state.role_results import Handoff, Investigation, Plan, Requirement, Severity, Task, Verdict
from depute.text import count, one_line
from depute.workspace.branches.branch import Snapshot
from depute.workspace.branches.left_out import LeftOut

Stage = Literal[
    "investigator", "specifier", "planner", "builder", "checks", "proof", "verifier", "commit", "final", "review", "ci"
]
Origin = Literal["plan", "final", "review", "ci", "base", "comments"]
"""Why a task exists: it was planned, or it fixes the final checks, a review, CI, a conflict or a reviewer's comment."""


def decode(record: EventRecord) -> Event:
    """Any event of any run: one of the journal's own, or one that this module defines."""
    return journal_events.decode(record)


def detail_types() -> list[str]:
    """The types of all the events that are shown only in their own thread's stream."""
    return journal_events.detail_types()


class RequirementDrafted(Event):
    requirement: Requirement
    found: str = ""
    """What the specifier learnt of the code."""
    task: Task | None = None
    """The only task, if the specifier holds the work to be that small."""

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


class RevisionAsked(Event):
    ask: Ask
    comments: list[str] = Field(default=[])
    """The keys of the comments on the pull request that ask for it."""

    def describe(self) -> str:
        wanted = [*self.ask.words, *(f"{name} is to be {chosen}" for name, chosen in self.ask.overturned.items())]
        return f"revision asked for: {one_line('; '.join(wanted), 200) or 'Requirement.md has been edited'}"


class RevisionDrafted(Event):
    detail = True

    revision: Revision


class RevisionApproved(Event):
    revision: Revision

    def describe(self) -> str:
        fates = ", ".join(f"{len(tasks)} {fate}" for fate, tasks in self.revision.impact.items() if tasks)
        return f"revision {self.revision.number} settled" + (f": {fates}" if fates else "")


class RevisionDropped(Event):
    reason: str
    kept: str = ""
    """The file in which the dropped revision's requirement was saved."""

    def describe(self) -> str:
        return f"revision dropped, because {self.reason}" + (
            f". Its requirement is in {self.kept}" if self.kept else ""
        )


class BaseConflicts(Event):
    head: str
    base: str
    paths: list[str]

    def describe(self) -> str:
        return f"the base branch conflicts in {', '.join(self.paths)}"


class FixesPlanned(Event):
    """A round of fix tasks.

    It is recorded before it starts, so an interrupted round is resumed and not counted twice.
    """

    origin: Origin
    tasks: list[Task]
    findings: dict[str, str] = Field(default={})
    """The id of the fix task for each finding."""
    resolves: BaseConflicts | None = None
    comments: dict[str, str] = Field(default={})
    """The id of the fix task for each comment on the pull request."""

    def describe(self) -> str:
        return "to fix: " + "; ".join(f"{task.id} {task.title}" for task in self.tasks)


class BaselineTaken(Event):
    detail = True

    checks: list[CheckResult]


class FreshStart(Event):
    """A person may have mended something, so stored check results no longer count and checks run again."""

    detail = True


class WorkReopened(Event):
    hint: str = ""

    def describe(self) -> str:
        return "taken up again" + (f": {self.hint}" if self.hint else "")


class MessageSent(Event):
    """A person's message for the agents of one task, or with no task for all that are still to run."""

    text: str
    task: str | None = None

    def describe(self) -> str:
        return f"message for {self.task or 'all unfinished tasks'}: {one_line(self.text, 300)}"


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
    """The base of the events that are about one task."""

    task: str


class AttemptEvent(TaskEvent):
    """The base of the events that are about one attempt."""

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


class FilesLeftOut(AttemptEvent):
    left_out: LeftOut

    def describe(self) -> str:
        return (
            f"{self.task} attempt {self.attempt}: {self.left_out.report or 'What was left out is in its commit now.'}"
        )


class AttemptChecked(AttemptEvent):
    detail = True

    checks: list[CheckResult]


class AttemptFlagged(AttemptEvent):
    flags: list[str]
    """What the change does to existing tests and checks, for the verifier and the user to look at."""
    lost: list[str] = Field(default=[])
    """The tests that the change removes or skips."""

    def describe(self) -> str:
        return f"{self.task} attempt {self.attempt} is flagged for: {'; '.join(self.flags) or 'nothing any more'}"


class AttemptProved(AttemptEvent):
    """The proof stage has run on the attempt, whether or not it proved the change."""

    proof: Proof

    def describe(self) -> str:
        lacking = [f"{name} is unproven: {reason}" for name, reason in self.proof.unproven.items()]
        return f"{self.task} attempt {self.attempt}: {next(iter(lacking), self.proof.change.describe())}"


class AttemptJudged(AttemptEvent):
    detail = True

    patch: str
    verdict: Verdict


class AttemptCleared(AttemptEvent):
    """The attempt's commit has passed the checks, and the branch is about to move to it."""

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
        return f"{self.task} {landing}" if self.verified else f"{self.task} {landing}, unverified"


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
    gone: list[str] = Field(default=[])
    """Tests that proved a criterion, and that have since been removed or hollowed out."""
    edited: list[str] = Field(default=[])
    """The user's own commands that pass only because their tests were edited."""


class Reviewed(Event):
    head: str
    domains: list[str]
    findings: list[TrackedFinding]
    fix_from: Severity
    void: list[str] = Field(default=[])
    """Earlier findings, in files that a revision has changed since."""

    def describe(self) -> str:
        if not self.domains:
            return f"{self.head[:8]} changes only prose, and needs no review"
        return f"{self.head[:8]} reviewed for {', '.join(self.domains)}: {count(len(self.findings), 'finding')}"


class FindingsWaived(Event):
    findings: list[str]
    by: str

    def describe(self) -> str:
        return f"{', '.join(self.findings)} waived by {self.by}"


class FindingsMended(Event):
    """A person says that they have mended these findings. One that the next review finds again is still open."""

    detail = True

    findings: list[str]


class Investigated(Event):
    investigation: Investigation

    def describe(self) -> str:
        return f"the issue is {self.investigation.verdict.replace('_', ' ')}"


class Decomposed(Event):
    issues: list[int]

    def describe(self) -> str:
        return f"split into {', '.join(f'#{number}' for number in self.issues)}"


class FollowUp(Event):
    """The base of the events by which a person asks more of a work that has been built. Its phases then run anew."""

    auto: bool


class SyncAsked(FollowUp):
    base: str
    name: str

    def describe(self) -> str:
        return f"asked to catch up with {self.name}, at {self.base[:8]}"


class PullAsked(FollowUp):
    def describe(self) -> str:
        return "asked to become a pull request"


class Squashed(Event):
    """`depute merge --squash` has put the branch's files as of `tip` into the user's own `commit`."""

    tip: str
    commit: str

    def describe(self) -> str:
        return f"squashed into {self.commit[:8]}"


class CommentsRead(Event):
    comments: list[ReadComment]

    def describe(self) -> str:
        return "comments read: " + "; ".join(
            f"{each.author} {each.place or 'on the whole'} ({each.action})" for each in self.comments
        )


class CommentAnswered(Event):
    key: str
    url: str

    def describe(self) -> str:
        return f"replied to {self.url}"


class CaughtUp(Event):
    base: str

    def describe(self) -> str:
        return f"level with the base branch at {self.base[:8]}"


class Published(Event):
    pull: int
    url: str
    head: str

    def describe(self) -> str:
        return f"{self.url} is at {self.head[:8]}"


class CiReported(Event):
    head: str
    failures: dict[str, str]
    """The log of each failed job. CI is green if this is empty."""

    def describe(self) -> str:
        return f"CI on {self.head[:8]} is " + (f"red in {', '.join(self.failures)}" if self.failures else "green")


class PullMerged(Event):
    commit: str

    def describe(self) -> str:
        return f"merged as {self.commit[:8]}"


class IssueClosed(Event):
    issue: int

    def describe(self) -> str:
        return f"#{self.issue} closed"
