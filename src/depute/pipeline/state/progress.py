"""`Progress`: how far a work has come, rebuilt by applying its events in order."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from depute.errors import UsageError
from depute.journal.changes import Change
from depute.journal.events import Event
from depute.journal.records import TaskState, normalize_id, number_of
from depute.journal.store import Journal
from depute.journal.summary import Summary
from depute.pipeline.state import events, graph
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.conversation import Conversation
from depute.pipeline.state.delivery import Delivery
from depute.pipeline.state.review import ReviewRecord
from depute.pipeline.state.revision import Revision
from depute.pipeline.state.revisions import Revisions
from depute.pipeline.state.role_results import Plan, Requirement, Task
from depute.pipeline.state.task import TaskProgress
from depute.text import suggestion

TRANSCRIPT = ("message", "reply", "tool_started", "tool_result")
"""The event types that make up most of a journal, and that `Progress` does not need."""


@dataclass
class Progress:
    """The current state of a work: its requirement, plan, tasks, checks, review and pull request."""

    requirement: Requirement | None = None
    specified: events.RequirementDrafted | None = None
    """The specifier's latest draft."""
    plan: Plan | None = None
    """The approved plan."""
    draft: Plan | None = None
    """The plan that awaits approval."""
    tasks: dict[str, TaskProgress] = field(default_factory=dict)
    replans_wanted: dict[str, str] = field(default_factory=dict)
    """The reason, for each task that waits for a new plan."""
    replans: int = 0
    """How often the plan has been amended in this revision."""
    amended: bool = False
    """Whether a planner has changed the first plan."""
    revisions: Revisions = field(default_factory=Revisions)
    landed: dict[str, str] = field(default_factory=dict)
    """The id of the task that made each landed commit, in the order of landing."""
    baseline: list[CheckResult] = field(default_factory=list)
    final: list[CheckResult] = field(default_factory=list)
    final_commit: str = ""
    tests_gone: list[str] = field(default_factory=list)
    """Tests that proved a criterion, and are not in the final tree."""
    edited_into_passing: list[str] = field(default_factory=list)
    """The user's own commands that pass on the final tree only because their tests were edited."""
    rounds: Counter[events.Origin] = field(default_factory=Counter)
    review: ReviewRecord = field(default_factory=ReviewRecord)
    delivery: Delivery = field(default_factory=Delivery)
    conversation: Conversation = field(default_factory=Conversation)
    flaky: dict[str, None] = field(default_factory=dict)
    """The names of checks that failed and then passed on the same tree."""
    fresh_starts: int = 0
    reopenings: int = 0
    hints: list[str] = field(default_factory=list)
    """A person's hints for a specifier or planner that is tried again."""
    messages: list[tuple[int, events.MessageSent]] = field(default_factory=list)
    """What a person has sent to the work's agents, each with the number of the revision at the time."""
    _read: int = 0
    _written: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, journal: Journal, run: str) -> Self:
        progress = cls()
        progress.catch_up(journal, run)
        return progress

    def catch_up(self, journal: Journal, run: str) -> None:
        """Take in the events that other processes have added."""
        for record in journal.events(run, after=self._read, without=TRANSCRIPT):
            self._read = record.seq
            if record.seq not in self._written:
                self.apply(events.decode(record), record.time)

    def task_named(self, typed: str, run: str) -> TaskProgress:
        """The task of the approved plan that a person means. Raises `UsageError` if there is none."""
        known = self.tasks if self.plan else {}
        if (name := normalize_id(typed, "TASK")) not in known:
            raise UsageError(f'{run} has no task "{typed}". {suggestion(typed, known)}')
        return known[name]

    def in_state(self, *states: TaskState) -> list[TaskProgress]:
        return [each for each in self.tasks.values() if each.state in states]

    @property
    def unmet(self) -> list[str]:
        """The criteria of skipped tasks."""
        return list(dict.fromkeys(name for each in self.tasks.values() if each.skipped for name in each.task.criteria))

    @property
    def commands(self) -> list[str]:
        """The `verify` commands of landed tasks.

        A fix task's are left out: they repeat others', which may be outdated.
        """
        planned = (each.task for each in self.in_state("done") if each.origin == "plan")
        return list(dict.fromkeys(command for task in planned for command in task.verify))

    @property
    def found(self) -> str:
        """What the specifier learnt of the code. After a revision, that may no longer hold."""
        return self.specified.found if self.specified and not self.revisions.approved else ""

    @property
    def last_commit(self) -> str:
        return next(reversed(self.landed), "")

    @property
    def shown_requirement(self) -> Requirement | None:
        """The requirement that Requirement.md shows: a revision's draft if there is one, and else the current one."""
        return self.revisions.draft.requirement if self.revisions.draft else self.requirement

    @property
    def shown_draft(self) -> Plan | None:
        return self.revisions.draft.plan if self.revisions.draft else self.draft

    @property
    def has_begun(self) -> bool:
        return any(each.attempts for each in self.tasks.values())

    @property
    def planned_files(self) -> set[str]:
        return {name for each in self.tasks.values() for name in each.task.files}

    def was_checked(self, head: str) -> bool:
        return self.final_commit == head and not any(result.blocks_landing for result in self.final)

    def serving(self, criterion: str) -> list[TaskProgress]:
        return [each for each in self.in_state("done") if criterion in each.task.criteria]

    def new_ids(self, wanted: int) -> list[str]:
        last = max(map(number_of, self.tasks), default=0)
        return [f"TASK-{last + offset:02}" for offset in range(1, wanted + 1)]

    def record(self, change: Change, event: Event) -> None:
        """Add an event to the journal, and with it the rows that `status` reads."""
        event = event.masked()
        change.add_event(event)
        self._written.add(change.seq)
        changed = self.apply(event, change.now)
        if (changed and len(changed) == len(self.tasks)) or isinstance(event, events.RevisionApproved):
            change.set_tasks([task.as_record() for task in changed])
        else:
            for task in changed:
                change.set_task(task.as_record())
        if isinstance(event, events.RequirementDrafted | events.RequirementApproved):
            change.set_run(title=event.requirement.title)
        if isinstance(event, events.RevisionApproved):
            change.set_run(title=event.revision.requirement.title)
            change.update(Summary, revision=event.revision.number)
        if isinstance(event, events.TaskLanded):
            change.update(Summary, commits=len(self.landed), squashed_as=None)
        if isinstance(event, events.Squashed):
            change.update(Summary, squashed_as=event.commit)
        if isinstance(event, events.Published):
            change.update(Summary, pull=event.url)

    def would_build(self, plan: Plan) -> list[Task]:
        """The plan's tasks that would be built.

        Repeating a task that has landed, failed or been skipped adds nothing.
        """
        return [
            task
            for task in plan.tasks
            if (known := self.tasks.get(task.id)) is None
            or known.state not in ("done", "failed", "removed")
            or self._starts_afresh(known, task)
        ]

    def apply(self, event: Event, time: float) -> list[TaskProgress]:
        """Take in an event, and return the tasks that it may have changed."""
        self._note(event)
        match event:
            case events.PlanDrafted():
                self.draft = event.plan
                if self.plan is None:
                    self.tasks = {task.id: TaskProgress(task) for task in event.plan.tasks}
                    return list(self.tasks.values())
            case events.PlanApproved():
                self._adopt(event.plan, time)
                return self._propagate()
            case events.RevisionApproved():
                self._revise(event.revision, time)
                return self._propagate()
            case events.FixesPlanned():
                assert self.plan
                self.plan = self.plan.model_copy(update={"tasks": [*self.plan.tasks, *event.tasks]})
                self.tasks |= {task.id: TaskProgress(task, event.origin, event.resolves) for task in event.tasks}
                return self._propagate()
            case events.StageStarted(task=str(task)):
                self.tasks[task].enter(event)
                return [self.tasks[task]]
            case events.AttemptEvent():
                self.tasks[event.task].apply(event, time)
                return [self.tasks[event.task]]
            case events.TaskEvent():
                return self._apply_to_task(self.tasks[event.task], event, time)
            case _:
                pass
        return []

    def _note(self, event: Event) -> None:
        """Apply what an event says about the work as a whole."""
        self.review.apply(event)
        self.delivery.apply(event)
        self.conversation.apply(event)
        self.revisions.apply(event)
        self.flaky |= {result.name: None for result in getattr(event, "checks", ()) if result.flaky}
        match event:
            case events.RequirementDrafted() | events.RequirementApproved():
                self.requirement = event.requirement
                self.specified = event if isinstance(event, events.RequirementDrafted) else self.specified
            case events.BaselineTaken():
                self.baseline = event.checks
            case events.FinalChecked():
                self.final, self.final_commit = event.checks, event.commit
                self.tests_gone, self.edited_into_passing = event.gone, event.edited
            case events.FollowUp() | events.FixesPlanned(origin="comments"):
                self.rounds = Counter()  # What a person has asked for gets rounds of its own.
            case events.FixesPlanned():
                self.rounds[event.origin] += 1
            case events.FreshStart():
                self.fresh_starts += 1
            case events.WorkReopened():
                self.reopenings += 1
                self.hints += filter(None, [event.hint])
            case events.MessageSent():
                self.messages.append((self.revisions.number, event))
            case _:
                pass

    def _apply_to_task(self, task: TaskProgress, event: events.TaskEvent, time: float) -> list[TaskProgress]:
        match event:
            case events.TaskLanded():
                task.land(event, time)
                texts = self.requirement.texts if self.requirement else {}
                task.served = {name: texts.get(name, "") for name in task.task.criteria}
                self.landed |= {event.commit: event.task} if event.commit else {}
                self.delivery.base = task.resolves.base if task.resolves else self.delivery.base
                return [task]
            case events.TaskFailed():
                task.end("failed", time, event.reason)
                self.draft = None if self.replans_wanted.pop(event.task, None) else self.draft
            case events.TaskSkipped():
                task.end("removed", time, "skipped")
                task.skipped = True
                self.replans_wanted.pop(event.task, None)
            case events.TaskReopened():
                task.reopen()
                task.hints += filter(None, [event.hint])
                task.submitted = event.submitted
            case events.ReplanRequested():
                task.state, task.stage, task.reason = "waiting", "", "waits for a new plan"
                self.replans_wanted[event.task] = event.reason
            case _:
                pass
        return self._propagate()

    def _adopt(self, plan: Plan, time: float) -> None:
        planned = {task.id: task for task in plan.tasks}
        for name, task in planned.items():
            known = self.tasks.setdefault(name, TaskProgress(task))
            if self._starts_afresh(known, task):
                known.task = task
                known.reopen()
        for name, known in self.tasks.items():
            if name not in planned and known.state != "removed":
                known.end("removed", time, "dropped from the plan")
        self.replans += self.plan is not None
        self.amended |= self.plan is not None
        self.plan, self.draft, self.replans_wanted = plan, None, {}

    def _revise(self, revision: Revision, time: float) -> None:
        """Apply an approved revision. It starts with fresh attempts, replans and rounds of fixes."""
        self.tasks = self.tasks if revision.plan else {}
        for effect in revision.effects:
            self.tasks.setdefault(effect.task.id, TaskProgress(effect.task)).revise(effect, time)
        self.amended |= self.revisions.approved[-1][0].needs_planner
        self.requirement, self.plan, self.draft = revision.requirement, revision.plan, None
        self.replans, self.replans_wanted, self.rounds, self.final_commit = 0, {}, Counter(), ""
        self.fresh_starts += 1

    def _starts_afresh(self, known: TaskProgress, task: Task) -> bool:
        dropped_before = known.state == "removed" and not (known.skipped or known.retiring)
        return known.task != task or task.id in self.replans_wanted or dropped_before

    def _propagate(self) -> list[TaskProgress]:
        """Block the tasks that depend on a failed one, and unblock those that no longer do."""
        for task in graph.in_order(each.task for each in self.in_state("pending", "blocked")):
            stuck = [name for name in task.depends_on if self.tasks[name].state in ("failed", "blocked")]
            self.tasks[task.id].state = "blocked" if stuck else "pending"
            self.tasks[task.id].reason = f"needs {', '.join(stuck)}" if stuck else ""
        return list(self.tasks.values())
