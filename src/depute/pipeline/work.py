"""A work while it is being driven: what its phases and tasks share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from depute.journal.changes import Change
from depute.journal.events import Event
from depute.journal.scope import Scope
from depute.pipeline import events
from depute.pipeline.checks import Checker
from depute.pipeline.progress import Progress
from depute.pipeline.request import Request
from depute.pipeline.results import Requirement
from depute.runtime.results import Expected
from depute.runtime.run import Run
from depute.runtime.thread import Assignment, Thread
from depute.workspace.branch import Branch
from depute.workspace.git import Git
from depute.workspace.location import Location

T = TypeVar("T", bound=BaseModel)


class Work:
    def __init__(self, run: Run, location: Location, request: Request) -> None:
        self.run = run
        self.id = run.id
        self.request = request
        self.revision = 1
        self.progress = Progress.of(run.journal, run.id)
        self.branch = Branch(Git(location.root), run.id)
        self.pool = run.pool
        self.checker = Checker(run, self.pool, self.branch)
        self.merge_queue = asyncio.Lock()

    @property
    def requirement(self) -> Requirement:
        assert self.progress.requirement, "no phase before the specifier's reads the requirement"
        return self.progress.requirement

    async def record(self, event: Event, name: str = "") -> None:
        """Add an event, unless this is a replay, and with it the rows that `status` reads."""

        def edit(change: Change) -> None:
            change.add_event(event)
            changed = self.progress.apply(event, change.now)
            if len(changed) == len(self.progress.tasks):
                change.set_tasks([task.as_record() for task in changed])
            else:
                for task in changed:
                    change.set_task(task.as_record())
            if isinstance(event, events.RequirementDrafted | events.RequirementApproved):
                change.set_run(title=event.requirement.title)

        await self.run.once(f"{event.type} {name}".strip(), edit)

    @asynccontextmanager
    async def stage(
        self, stage: events.Stage, task: str | None = None, attempt: int | None = None
    ) -> AsyncIterator[None]:
        await self.record(events.StageStarted(stage=stage, task=task, attempt=attempt), stage)
        yield
        await self.record(events.StageDone(stage=stage, task=task), stage)

    async def consult(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None = None, label: str = ""
    ) -> T:
        """The result of a role that reads the files at `commit`. Whatever it changes there is thrown away."""
        return await self.run.step(
            role, expected.kind, partial(self._consult, role, brief, expected, commit, task, label)
        )

    async def _consult(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None, label: str
    ) -> T:
        async with self.pool.borrow("agent", commit) as worktree:
            await worktree.prepare()
            with worktree.shell() as shell:
                thread = await Thread.open(self.run, Scope.current(), Assignment(role, shell, label, task, expected))
                return expected.kind.model_validate(await thread.exchange("brief", brief))
