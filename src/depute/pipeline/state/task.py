"""How far one task has come: its attempts, and what it has landed."""

from dataclasses import dataclass, field, replace

from depute.journal.records import TaskRecord, TaskState
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult, Objection, beside_control, is_evidence
from depute.pipeline.state.proof import CriterionProof, Proof
from depute.pipeline.state.revision import Effect
from depute.pipeline.state.role_results import Handoff, Task, Verdict
from depute.text import one_line
from depute.workspace.branches.branch import Snapshot
from depute.workspace.branches.left_out import LeftOut


@dataclass
class AttemptProgress:
    """What is known of one attempt: its files, checks, proof, verdict and objection."""

    number: int
    base: str
    conflicts: list[str] = field(default_factory=list)
    snapshot: Snapshot | None = None
    ref: str = ""
    handoff: Handoff | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    checks: list[CheckResult] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    proof: Proof | None = None
    has_reached_verifier: bool = False
    lost: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    cleared: Snapshot | None = None
    objection: Objection | None = None

    @property
    def undone(self) -> str:
        """What the builder says it left undone."""
        return self.handoff.incomplete if self.handoff else ""

    @property
    def standings(self) -> dict[str, CriterionProof]:
        """How each of the task's criteria stands. All are unproven if the builder says that it is unfinished."""
        proven = self.proof.criteria if self.proof else {}
        if not self.undone:
            return proven
        unfinished = CriterionProof("unproven", reason=f"its builder left undone: {one_line(self.undone, 300)}")
        return {name: each if each.standing == "unproven" else unfinished for name, each in proven.items()}

    @property
    def is_verified(self) -> bool:
        """Whether the attempt counts as verified.

        One that serves no criterion, such as a fix, needs only a passing check.
        """
        if self.undone or self.left_out.needed or any(each.standing == "unproven" for each in self.standings.values()):
            return False
        if self.proof and self.proof.change.standing != "unproven":
            return True
        return is_evidence(self.checks) and not (self.proof and self.proof.kind != "behaviour")

    def apply(self, event: events.AttemptEvent) -> None:
        match event:
            case events.ConflictsFound():
                self.conflicts = event.paths
            case events.AttemptSaved():
                self.snapshot, self.ref, self.handoff = event.snapshot, event.ref, event.handoff
            case events.FilesLeftOut():
                self.left_out = event.left_out
            case events.AttemptChecked():
                self.checks = event.checks
            case events.AttemptFlagged():
                self.flags, self.lost = event.flags, event.lost
            case events.AttemptProved():
                self.proof, self.checks = event.proof, beside_control(self.checks, event.proof.controls)
            case events.AttemptCleared():
                self.cleared, self.checks = event.snapshot, event.checks
            case events.AttemptJudged():
                self.verdict = event.verdict
            case events.AttemptRefused():
                self.objection = event.objection
            case _:
                pass


@dataclass
class TaskProgress:
    """The state of one task, with all of its attempts."""

    task: Task
    origin: events.Origin = "plan"
    resolves: events.BaseConflicts | None = None
    state: TaskState = "pending"
    stage: str = ""
    attempts: list[AttemptProgress] = field(default_factory=list)
    attempts_before_retry: int = 0
    """How many of the attempts were made before the task was last given fresh ones."""
    hints: list[str] = field(default_factory=list)
    submitted: Snapshot | None = None
    """A person's own fix, which is then the task's only fresh attempt."""
    commit: str = ""
    """The task's latest landed commit."""
    commits: list[str] = field(default_factory=list)
    """The task's landed commits whose changes have not been reverted."""
    served: dict[str, str] = field(default_factory=dict)
    """The text that each of the task's criteria had when the task last landed."""
    built_from: int = 0
    """How many of the attempts were made before the task last landed."""
    redo: Effect | None = None
    """What revisions have asked of the task since it last landed."""
    retiring: bool = False
    """Whether a revision has turned this into the task of removing its own code."""
    verified: bool = False
    skipped: bool = False
    reason: str = ""
    started: float | None = None
    ended: float | None = None

    @property
    def objections(self) -> list[Objection]:
        """The objections that count towards the task's limit on attempts."""
        return [attempt.objection for attempt in self.attempts[self.attempts_before_retry :] if attempt.objection]

    @property
    def has_landed(self) -> bool:
        return self.state in ("done", "removed") and 0 < self.built_from == len(self.attempts) and not self.redo

    @property
    def was_refused(self) -> bool:
        """Whether the task's last attempt was refused, and no other has begun."""
        return self.state == "running" and bool(self.attempts[-1].objection)

    @property
    def is_stuck(self) -> bool:
        """Whether the task has failed, waits for a new plan, or stopped after a refused attempt."""
        return self.state in ("failed", "waiting") or self.was_refused

    @property
    def handoff(self) -> Handoff | None:
        return self.attempts[-1].handoff if self.has_landed else None

    @property
    def evidence(self) -> list[CheckResult]:
        """The check results that the task's latest commit records. A redo that needed no change made no commit."""
        made = (each for each in self.attempts if each.cleared and each.cleared.commit == self.commit)
        return next(made, self.attempts[-1]).checks

    @property
    def proof(self) -> Proof | None:
        return self.attempts[-1].proof if self.has_landed else None

    @property
    def proving_tests(self) -> list[str]:
        return [name for each in self.proof.criteria.values() for name in each.tests] if self.proof else []

    def standing_of(self, criterion: str) -> CriterionProof:
        """How this landed task proves its share of a criterion. One stored with no proof keeps its recorded result."""
        if found := self.attempts[-1].standings.get(criterion):
            return found
        return CriterionProof("judged") if self.verified else CriterionProof("unproven", reason="no check ran green")

    @property
    def flags(self) -> list[str]:
        return self.attempts[-1].flags if self.state == "done" else []

    def enter(self, event: events.StageStarted) -> None:
        self.stage = event.stage
        if event.stage == "verifier" and event.attempt:
            self.attempts[event.attempt - 1].has_reached_verifier = True

    def reopen(self) -> None:
        if self.attempts[self.built_from :] and not self.attempts[-1].objection:
            self.attempts[-1].objection = Objection("replan", "it was stopped while under way")
        self.state, self.stage, self.reason, self.ended = "pending", "", "", None
        self.attempts_before_retry, self.skipped, self.submitted = len(self.attempts), False, None

    def revise(self, effect: Effect, time: float) -> None:
        self.task = effect.task
        if effect.fate == "kept":
            return
        if effect.fate == "removed" and not self.commits:
            self.reopen()
            self.end("removed", time, "dropped by a revision")
            return
        # The task turns from building to removing, or back, so its unlanded files are of no use.
        if self.retiring != (effect.fate == "removed"):
            self.reopen()
            self.built_from, self.redo = len(self.attempts), None
        if self.redo:
            reasons = [*self.redo.reasons, *effect.reasons]
            effect = replace(effect, reasons=reasons, restates=self.redo.restates or effect.restates)
        self.redo, self.retiring, self.started = effect, effect.fate == "removed", None
        self.reopen()

    def landing(self, proposal: Snapshot) -> events.TaskLanded:
        commit = proposal.commit if proposal.commit != proposal.base else ""
        return events.TaskLanded(task=self.task.id, commit=commit, verified=self.attempts[-1].is_verified)

    def land(self, event: events.TaskLanded, time: float) -> None:
        self.end("removed" if self.retiring else "done", time, "its code is removed" if self.retiring else "")
        self.commits = [] if self.retiring else [*self.commits, *filter(None, [event.commit])]
        self.commit, self.verified = event.commit or self.commit, event.verified
        self.built_from, self.redo = len(self.attempts), None

    def end(self, state: TaskState, time: float, reason: str = "") -> None:
        self.state, self.stage, self.reason, self.ended = state, "", reason, time

    def as_record(self) -> TaskRecord:
        shown = {name: getattr(self, name) for name in ("state", "stage", "commit", "verified", "reason", "flags")}
        shown |= {"skipped": self.skipped, "started": self.started, "ended": self.ended}
        detail = self.objections[-1].gist if self.state == "failed" and self.objections else ""
        return TaskRecord(self.task.id, self.task.title, attempts=len(self.attempts), detail=detail, **shown)

    def apply(self, event: events.AttemptEvent, time: float) -> None:
        if isinstance(event, events.AttemptStarted):
            self.attempts.append(AttemptProgress(event.attempt, event.base))
            self.state, self.started = "running", self.started or time
        if isinstance(event, events.AttemptRefused):
            self.stage, self.reason = "", event.objection.summary
        self.attempts[event.attempt - 1].apply(event)


def attempt_label(task: str, number: int) -> str:
    """The label that an attempt's threads are stored with, and by which the dashboard finds them."""
    return f"{task} attempt {number}"
