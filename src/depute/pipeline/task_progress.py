"""How far one task has come: its attempts, and what it has landed."""

from dataclasses import dataclass, field, replace

from depute.journal.records import TaskRecord, TaskState
from depute.pipeline import events
from depute.pipeline.check_result import CheckResult, Objection, is_evidence
from depute.pipeline.results import Handoff, Task, Verdict
from depute.pipeline.revising.revision import Effect
from depute.workspace.branch import Snapshot


@dataclass
class AttemptProgress:
    number: int
    base: str
    conflicts: list[str] = field(default_factory=list)
    snapshot: Snapshot | None = None
    ref: str = ""
    handoff: Handoff | None = None
    checks: list[CheckResult] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    cleared: Snapshot | None = None
    objection: Objection | None = None


@dataclass
class TaskProgress:
    task: Task
    origin: events.Origin = "plan"
    resolves: events.BaseConflicts | None = None
    state: TaskState = "pending"
    stage: str = ""
    attempts: list[AttemptProgress] = field(default_factory=list)
    forgiven: int = 0
    """How many of the attempts were made before the task was last given fresh ones."""
    hints: list[str] = field(default_factory=list)
    submitted: Snapshot | None = None
    """A person's own fix, which is then its only fresh attempt."""
    commit: str = ""
    """Its latest."""
    commits: list[str] = field(default_factory=list)
    """All whose changes are still in force."""
    built_from: int = 0
    """How many of the attempts were made before it last landed."""
    redo: Effect | None = None
    """What revisions have asked of it since."""
    retiring: bool = False
    """Whether it has become the task of removing its own code."""
    verified: bool = False
    skipped: bool = False
    reason: str = ""
    started: float | None = None
    ended: float | None = None

    @property
    def objections(self) -> list[Objection]:
        """Those that count against it."""
        return [attempt.objection for attempt in self.attempts[self.forgiven :] if attempt.objection]

    @property
    def has_landed(self) -> bool:
        return self.state in ("done", "removed") and 0 < self.built_from == len(self.attempts) and not self.redo

    @property
    def was_refused(self) -> bool:
        """It is between attempts."""
        return self.state == "running" and bool(self.attempts[-1].objection)

    @property
    def is_stuck(self) -> bool:
        """It has failed, or stopped after an attempt that was refused."""
        return self.state in ("failed", "waiting") or self.was_refused

    @property
    def handoff(self) -> Handoff | None:
        return self.attempts[-1].handoff if self.has_landed else None

    @property
    def evidence(self) -> list[CheckResult]:
        """The checks that its latest commit records. A revision that needed no change has made none."""
        made = (each for each in self.attempts if each.cleared and each.cleared.commit == self.commit)
        return next(made, self.attempts[-1]).checks

    @property
    def flags(self) -> list[str]:
        return self.attempts[-1].flags if self.state == "done" else []

    def reopen(self) -> None:
        if self.attempts[self.built_from :] and not self.attempts[-1].objection:
            self.attempts[-1].objection = Objection("replan", "the plan changed while it was under way")
        self.state, self.stage, self.reason, self.ended = "pending", "", "", None
        self.forgiven, self.skipped, self.submitted = len(self.attempts), False, None

    def revise(self, effect: Effect, time: float) -> None:
        self.task = effect.task
        if effect.fate == "kept":
            return
        if effect.fate == "removed" and not self.commits:
            self.reopen()
            self.end("removed", time, "dropped by a revision")
            return
        if self.retiring != (effect.fate == "removed"):  # What it had built so far leads the other way.
            self.reopen()
            self.built_from, self.redo = len(self.attempts), None
        if self.redo:
            reasons = [*self.redo.reasons, *effect.reasons]
            effect = replace(effect, reasons=reasons, restates=self.redo.restates or effect.restates)
        self.redo, self.retiring, self.started = effect, effect.fate == "removed", None
        self.reopen()

    def landing(self, proposal: Snapshot) -> events.TaskLanded:
        commit = proposal.commit if proposal.commit != proposal.base else ""
        return events.TaskLanded(task=self.task.id, commit=commit, verified=is_evidence(self.attempts[-1].checks))

    def land(self, event: events.TaskLanded, time: float) -> None:
        self.end("removed" if self.retiring else "done", time, "its code is removed" * self.retiring)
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
        attempt = self.attempts[event.attempt - 1]
        match event:
            case events.ConflictsFound():
                attempt.conflicts = event.paths
            case events.AttemptSaved():
                attempt.snapshot, attempt.ref, attempt.handoff = event.snapshot, event.ref, event.handoff
            case events.AttemptChecked():
                attempt.checks = event.checks
            case events.AttemptFlagged():
                attempt.flags, attempt.lost = event.flags, event.lost
            case events.AttemptCleared():
                attempt.cleared, attempt.checks = event.snapshot, event.checks
            case events.AttemptJudged():
                attempt.verdict = event.verdict
            case events.AttemptRefused():
                attempt.objection = event.objection
                self.stage, self.reason = "", event.objection.summary
            case _:
                pass
