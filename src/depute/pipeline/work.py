"""A work while it is being driven: what its phases and tasks share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from depute.journal.events import Event
from depute.journal.scope import Scope
from depute.pipeline import events, new_project
from depute.pipeline.checking.checker import Checker
from depute.pipeline.progress import Progress
from depute.pipeline.request import Request
from depute.pipeline.results import Requirement
from depute.runtime.results import Expected
from depute.runtime.run import Run
from depute.runtime.thread import Assignment, Thread
from depute.workspace.branch import Branch
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.pool import Pool

T = TypeVar("T", bound=BaseModel)


class Work:
    def __init__(self, run: Run, location: Location, request: Request) -> None:
        self.run = run
        self.id = run.id
        self.request = request
        self.revision = 1
        self.progress = Progress.of(run.journal, run.id)
        self.branch = Branch(Git(location.root), run.id)
        self.checker = Checker(run, self.branch, request, self.progress)
        self.adopt_checks()

    @property
    def pool(self) -> Pool:
        return self.run.pool

    @property
    def requirement(self) -> Requirement:
        assert self.progress.requirement, "no phase before the specifier's reads the requirement"
        return self.progress.requirement

    async def record(self, event: Event, name: str = "") -> None:
        """Add an event, unless this is a replay."""
        await self.run.once(f"{event.type} {name}".strip(), lambda change: self.progress.record(change, event))

    def adopt_checks(self) -> None:
        """A new project's come with its plan."""
        if self.request.new and self.progress.plan:
            self.run.adopt(new_project.settled(self.run.staff.setup.settings, self.progress.plan))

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
