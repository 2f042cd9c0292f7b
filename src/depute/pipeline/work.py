"""A work while it is being driven: what its phases and tasks share."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import TypeVar

from pydantic import BaseModel

from depute.forges.remote import Remote
from depute.journal.events import Event
from depute.journal.scope import Scope
from depute.pipeline import new_project, review_domains
from depute.pipeline.checks.checker import Checker
from depute.pipeline.review_domains import Domain
from depute.pipeline.state import events
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request, Source
from depute.pipeline.state.role_results import Requirement
from depute.runtime.run import Run
from depute.runtime.slots import SharedSlots, Slot
from depute.runtime.threads.spawn import converse
from depute.runtime.threads.spec import Expected, ThreadSpec
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.branches.lineage import Lineage
from depute.workspace.worktrees.pool import Pool

T = TypeVar("T", bound=BaseModel)


Claim = Callable[[Collection[str]], Awaitable[None]]
"""Waits until no other work is changing these files."""


async def _unopposed(_: Collection[str]) -> None:
    pass


def lineage_of(run: str, request: Request, progress: Progress) -> Lineage:
    branches = [f"depute/{run}", *([request.issue.branch] if request.issue else [])]
    return Lineage(run, progress.delivery.base or request.base, progress.landed, branches)


class Work:
    def __init__(self, run: Run, request: Request, claim: Claim = _unopposed) -> None:
        self.run = run
        self.id = run.id
        self.request = request
        self.progress = Progress.of(run.journal, run.id)
        self.branch = Branch.of(run.staff.location, run.id, run.assert_lease_retrying)
        self.checker = Checker(run, self.branch, request, self.progress)
        self.claim = claim
        self.turn_to_merge = Slot(SharedSlots(run.journal, run.lease, "merging", 1))
        """It is kept while the branch is updated and passes again, or works would keep outdating each other."""
        self._remote: Remote | None = None
        self.adopt_checks()
        self.adopt_auto()

    @property
    def revision(self) -> int:
        return self.progress.revisions.number

    @property
    def base(self) -> str:
        """Where its own diff starts."""
        return self.progress.delivery.base or self.request.base

    @property
    def user_commands(self) -> list[str]:
        """The user's commands that must pass in the end."""
        return self.progress.revisions.in_force(self.request.verify)

    @property
    def restart_count(self) -> int:
        """How often it has been taken up after it had ended."""
        return self.progress.reopenings + self.run.failures

    @cached_property
    def domains(self) -> dict[str, Domain]:
        return {name: Domain(**fields) for name, fields in self.run.journal.pin(self.id, review_domains.PIN).items()}

    @property
    def issue(self) -> Source:
        assert self.request.issue, "only a work from an issue reaches the forge's phases"
        return self.request.issue

    @property
    def remote(self) -> Remote:
        assert self._remote, "only a work from an issue reaches the forge's phases"
        return self._remote

    @property
    def pull(self) -> int:
        assert self.progress.delivery.published, "it is published before anything reads its pull request"
        return self.progress.delivery.published.pull

    @property
    def pool(self) -> Pool:
        return self.run.pool

    @property
    def requirement(self) -> Requirement:
        assert self.progress.requirement, "no phase before the specifier's reads the requirement"
        return self.progress.requirement

    def attach(self, remote: Remote) -> None:
        self._remote = remote

    async def total_change(self, head: str) -> Snapshot:
        """All that it has changed, up to this commit."""
        return Snapshot(self.base, head, await self.branch.tree(head), patch="")

    async def record(self, event: Event, name: str = "") -> None:
        """Add an event, unless this is a replay."""
        await self.run.once(f"{event.type} {name}".strip(), lambda change: self.progress.record(change, event))

    def adopt_checks(self) -> None:
        """A new project's come with its plan."""
        if self.request.new and self.progress.plan:
            self.run.adopt(new_project.settled(self.run.staff.setup.settings, self.progress.plan))

    def adopt_auto(self) -> None:
        """A revision says anew whether a person is at the gates."""
        said = self.progress.revisions.auto
        self.run.auto = self.request.auto if said is None else said

    @asynccontextmanager
    async def stage(
        self, stage: events.Stage, task: str | None = None, attempt: int | None = None
    ) -> AsyncIterator[None]:
        await self.record(events.StageStarted(stage=stage, task=task, attempt=attempt), stage)
        yield
        await self.record(events.StageDone(stage=stage, task=task), stage)

    async def run_role(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None = None, label: str = ""
    ) -> T:
        """The result of a role that reads the files at `commit`. Whatever it changes there is thrown away."""
        return await self.run.step(
            role, expected.kind, partial(self._run_role, role, brief, expected, commit, task, label)
        )

    async def _run_role(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None, label: str
    ) -> T:
        async with self.pool.borrow("agent", commit) as worktree:
            await worktree.prepare()
            spec = ThreadSpec(role, worktree.shell(), label, task, expected)
            said = await converse(self.run, Scope.current(), spec, "brief", brief)
        return expected.kind.model_validate(said.answer)
