"""One attempt at a task, and the rule that decides whether the task gets another."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from depute.journal.scope import Scope
from depute.pipeline.state import events
from depute.pipeline.state.role_results import Task
from depute.pipeline.state.task import AttemptProgress, TaskProgress, attempt_label
from depute.pipeline.work import Work
from depute.runtime.host import Part

MOST_CONFLICTS = 5
"""How many attempts may be lost to a conflict with another task. These don't count towards `limits.attempts`."""


@dataclass(frozen=True)
class Attempt:
    """One try at building a task, with its share of the work's progress. Attempts are numbered from 1."""

    work: Work
    task: Task
    number: int

    @property
    def scope(self) -> Scope:
        return Scope.fixed("attempt", self.task.id, self.number)

    @property
    def name(self) -> str:
        """The name under which the attempt's files are saved, below `refs/depute/WORK-01/`."""
        return f"{self.task.id}/attempt-{self.number}"

    @property
    def label(self) -> str:
        return attempt_label(self.task.id, self.number)

    @property
    def task_state(self) -> TaskProgress:
        return self.work.progress.tasks[self.task.id]

    @property
    def state(self) -> AttemptProgress:
        return self.task_state.attempts[self.number - 1]

    @property
    def earlier(self) -> list[AttemptProgress]:
        """The task's earlier attempts, since the task last landed."""
        return self.task_state.attempts[self.task_state.built_from : self.number - 1]

    @property
    def files(self) -> list[str]:
        """The files that the task is meant to touch: those in the plan, and those that it has landed before."""
        return [*self.task.files, *(self.task_state.redo.files if self.task_state.redo else ())]

    @property
    def must_commit(self) -> bool:
        """Whether to commit even when no file changes, because git would otherwise lack the current evidence."""
        if self.task_state.redo and self.task_state.redo.restates:
            return True
        return bool(self.task.criteria) and self.state.is_verified and not self.task_state.commits

    @property
    def is_last(self) -> bool:
        """Whether the task would have no attempt left if this one were refused."""
        return bool(self.task_state.submitted) or attempts_left(self.work, self.task_state) <= 1

    @property
    def builder_names_kind(self) -> bool:
        """Whether the builder says what kind of change this is, because no planner has said so."""
        return self.task_state.origin == "plan" and self.work.request.quick and not self.work.progress.amended

    def stage(self, stage: events.Stage) -> AbstractAsyncContextManager[None]:
        return self.work.stage(stage, self.task.id, self.number)

    async def hand_out(self) -> None:
        """On a cluster, have a worker build and judge this attempt. On one machine, do nothing."""
        work = self.work
        if work.branch.cluster_remote:
            needed = {self.state.base, *([self.task_state.resolves.head] if self.task_state.resolves else [])}
            # The cluster's remote already has the work's base and the landed commits.
            await work.branch.share(*needed - {work.request.base, *work.progress.landed})
            try:
                await work.run.hand_out(Part(self.task.id, self.number))
            finally:
                work.catch_up()

    async def record(self, kind: type[events.AttemptEvent], **fields: Any) -> None:
        await self.work.record(kind(task=self.task.id, attempt=self.number, **fields))


def attempts_left(work: Work, task: TaskProgress) -> int:
    """How many more attempts `limits.attempts` allows the task, including one that is under way."""
    return work.settings.limits.attempts - sum(objection.kind != "conflict" for objection in task.objections)


async def next_attempt(work: Work, task: Task) -> Attempt | None:
    """The task's unfinished attempt, or else a new one, or None if the task has used up its attempts."""
    history = work.progress.tasks[task.id]
    kinds = [objection.kind for objection in history.objections]
    attempt = Attempt(work, task, history.attempts_before_retry + len(kinds) + 1)

    async def is_owed() -> bool:
        spent = attempts_left(work, history) <= 0 or kinds.count("conflict") > MOST_CONFLICTS
        return not (spent or {"replan", "unjudged", "stale"} & set(kinds) or history.submitted)

    # The answer is stored, so that a changed limit can't drop an attempt's unsaved files or overrule a person.
    return attempt if not kinds or await work.cached("owed", bool, is_owed, attempt.scope.key, kinds) else None
