"""One attempt at a task, and the rule for when there is another."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from depute.journal.scope import Scope
from depute.pipeline.state import events
from depute.pipeline.state.role_results import Task
from depute.pipeline.state.task import AttemptProgress, TaskProgress
from depute.pipeline.work import Work
from depute.runtime.host import Part

MOST_CONFLICTS = 5
"""Attempts that lost a race with another task. They come on top of `limits.attempts`."""


@dataclass(frozen=True)
class Attempt:
    work: Work
    task: Task
    number: int

    @property
    def scope(self) -> Scope:
        return Scope.fixed("attempt", self.task.id, self.number)

    @property
    def name(self) -> str:
        """Where its files are saved, below `refs/depute/WORK-01/`."""
        return f"{self.task.id}/attempt-{self.number}"

    @property
    def label(self) -> str:
        return f"{self.task.id} attempt {self.number}"

    @property
    def task_state(self) -> TaskProgress:
        return self.work.progress.tasks[self.task.id]

    @property
    def state(self) -> AttemptProgress:
        return self.task_state.attempts[self.number - 1]

    @property
    def earlier(self) -> list[AttemptProgress]:
        """Those since the task last landed."""
        return self.task_state.attempts[self.task_state.built_from : self.number - 1]

    @property
    def files(self) -> list[str]:
        """Those that it is meant to touch: what the plan lists, and what the task itself has landed before."""
        return [*self.task.files, *(self.task_state.redo.files if self.task_state.redo else ())]

    @property
    def must_commit(self) -> bool:
        """Even if no file changes, because git would otherwise hold no evidence, or only the last revision's."""
        if self.task_state.redo and self.task_state.redo.restates:
            return True
        return bool(self.task.criteria) and self.state.is_verified and not self.task_state.commits

    @property
    def is_last(self) -> bool:
        """Whether the task would have no attempt left if this one were refused."""
        spent = sum(objection.kind != "conflict" for objection in self.task_state.objections)
        return bool(self.task_state.submitted) or spent + 1 >= self.work.settings.limits.attempts

    @property
    def builder_names_kind(self) -> bool:
        """Whether its builder says what kind of change it is, because no planner has."""
        return self.task_state.origin == "plan" and self.work.request.quick and not self.work.progress.amended

    def stage(self, stage: events.Stage) -> AbstractAsyncContextManager[None]:
        return self.work.stage(stage, self.task.id, self.number)

    async def hand_out(self) -> None:
        """On a cluster, to a worker."""
        work = self.work
        if work.branch.cluster_remote:
            needed = {self.state.base, *([self.task_state.resolves.head] if self.task_state.resolves else [])}
            await work.branch.share(*needed - {work.request.base, *work.progress.landed})  # Those are there already.
            try:
                await work.run.hand_out(Part(self.task.id, self.number))
            finally:
                work.progress.catch_up(work.journal, work.id)

    async def record(self, kind: type[events.AttemptEvent], **fields: Any) -> None:
        await self.work.record(kind(task=self.task.id, attempt=self.number, **fields))


async def next_attempt(work: Work, task: Task) -> Attempt | None:
    """The attempt that was under way, or else one that the task is still owed."""
    history = work.progress.tasks[task.id]
    kinds = [objection.kind for objection in history.objections]
    attempt = Attempt(work, task, history.attempts_before_retry + len(kinds) + 1)

    async def is_owed() -> bool:
        conflicts = kinds.count("conflict")
        spent = len(kinds) - conflicts >= work.settings.limits.attempts or conflicts > MOST_CONFLICTS
        return not (spent or {"replan", "unjudged", "stale"} & set(kinds) or history.submitted)

    # Settled once, so that a changed limit neither drops an attempt's unsaved files nor overrules a person's answer.
    return attempt if not kinds or await work.cached("owed", bool, is_owed, attempt.scope.key, kinds) else None
