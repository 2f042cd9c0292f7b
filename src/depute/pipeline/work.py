"""A work while it is being driven: what its phases and tasks share."""

import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from depute.config import Settings
from depute.forges.remote import Remote
from depute.journal.changes import Change
from depute.journal.events import Event
from depute.journal.scope import Scope
from depute.pipeline import new_project, review_domains
from depute.pipeline.checks.checker import Checker
from depute.pipeline.context.earlier_works import EarlierWorks
from depute.pipeline.documents.templating import render
from depute.pipeline.review_domains import Domain
from depute.pipeline.state import attachments, events
from depute.pipeline.state.attachments import Attachment
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Destination, Request, Source
from depute.pipeline.state.role_results import Requirement
from depute.runtime import toolset
from depute.runtime.run import OptionsChanged, Run, RunOptions
from depute.runtime.slots import SharedSlots, Slot
from depute.runtime.threads.spec import Expected, ThreadSpec
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.branches.lineage import Lineage

T = TypeVar("T", bound=BaseModel)

ClaimFiles = Callable[[Collection[str]], Awaitable[None]]
"""Waits until no other work of the same batch is changing these files."""


async def claim_at_once(_: Collection[str]) -> None:
    """The `ClaimFiles` of a work that is not in a batch."""


def lineage_of(run: str, request: Request, progress: Progress) -> Lineage:
    branches = [f"depute/{run}", *([request.destination.branch] if request.destination else [])]
    own = [*progress.landed, request.base] if request.is_on_uncommitted else progress.landed
    return Lineage(run, progress.delivery.base or request.base, own, branches)


def options_of(settings: Settings, request: Request, progress: Progress) -> RunOptions:
    """A work's options as they now stand. A new project's plan brings its checks, and a revision its own `--auto`."""
    if request.new and progress.plan:
        settings = new_project.with_plan_checks(settings, progress.plan)
    auto = progress.revisions.auto if progress.delivery.auto is None else progress.delivery.auto
    return RunOptions(settings, request.auto if auto is None else auto)


class Work:
    """One requirement on its way to commits: the request, the progress so far, the branch and the checks.

    Every phase and task is given this object. `step`, `cached`, `once` and `ask` are those of its `Run`.
    """

    def __init__(
        self, run: Run, request: Request, remote: Remote | None = None, claim_files: ClaimFiles = claim_at_once
    ) -> None:
        self.run = run
        self.id = run.id
        self.settings, self.auto, self.journal, self.pool = run.settings, run.auto, run.journal, run.pool
        self.step, self.cached, self.once, self.ask = run.step, run.cached, run.once, run.ask
        self.write, self.stop_once, self.assert_lease = run.write, run.stop_once, run.assert_lease
        self.request = request
        self.progress = Progress.of(run.journal, run.id)
        self.branch = Branch.of(run.location, run.id, run.assert_lease_retrying)
        self.checker = Checker(run, self.branch, request, self.progress)
        self.claim_files = claim_files
        self.merge_lock = Slot(SharedSlots(run.journal, run.lease, "merging", 1))
        """Lets one work at a time merge its pull request. The `merge` phase takes it, and the router releases it."""
        self.base_updates = itertools.count(1)
        """Counts the times in this drive that the `merge` phase has had to bring in a moved base."""
        self._remote = remote

    @property
    def revision(self) -> int:
        return self.progress.revisions.number

    @property
    def base(self) -> str:
        """The commit at which the work's own diff starts."""
        return self.progress.delivery.base or self.request.base

    @property
    def user_commands(self) -> list[str]:
        """The user's `--verify` commands, which must pass in the end."""
        return self.progress.revisions.in_force(self.request.verify)

    @property
    def restart_count(self) -> int:
        """How many times the work has been taken up again after it had ended."""
        return self.progress.reopenings + self.run.failures

    @cached_property
    def domains(self) -> dict[str, Domain]:
        """The review domains that the work pinned when it started."""
        return {name: Domain(**fields) for name, fields in self.journal.pin(self.id, review_domains.PIN).items()}

    @cached_property
    def earlier_works(self) -> EarlierWorks:
        return EarlierWorks.before(self.journal, self.id, self.branch.git, self.base)

    @property
    def issue(self) -> Source:
        assert self.request.issue, "only a work from an issue reaches the issue's phases"
        return self.request.issue

    @property
    def destination(self) -> Destination:
        assert self.request.destination, "only a work for a pull request reaches the forge's phases"
        return self.request.destination

    @property
    def remote(self) -> Remote:
        assert self._remote, "only a work for a pull request reaches the forge's phases"
        return self._remote

    @property
    def pull(self) -> int:
        """The number of the work's pull request."""
        assert self.progress.delivery.published, "it is published before anything reads its pull request"
        return self.progress.delivery.published.pull

    @property
    def requirement(self) -> Requirement:
        assert self.progress.requirement, "no phase before the specifier's reads the requirement"
        return self.progress.requirement

    def require_current_options(self) -> None:
        """Have the driver replay the work if a plan or a revision has changed its options."""
        if options_of(self.run.config.settings, self.request, self.progress) != self.run.options:
            raise OptionsChanged

    async def total_change(self, head: str) -> Snapshot:
        """Everything that the work has changed, from its base up to this commit."""
        return Snapshot(self.base, head, await self.branch.tree(head), patch="")

    async def record(self, event: Event, name: str = "") -> None:
        """Add an event and fold it into `progress`, unless this is a replay. `name` tells like events apart."""

        def add(change: Change) -> None:
            self.catch_up()  # The events are then folded in the journal's order, as a replay will fold them.
            self.progress.record(change, event)

        await self.once(f"{event.type} {name}".strip(), add)

    def catch_up(self) -> None:
        """Take in what other processes have recorded: a person's message or retry, or a worker's attempt."""
        self.progress.catch_up(self.journal, self.id)

    @asynccontextmanager
    async def stage(
        self, stage: events.Stage, task: str | None = None, attempt: int | None = None
    ) -> AsyncIterator[None]:
        """Record the start and the end of a stage, for the progress display."""
        await self.record(events.StageStarted(stage=stage, task=task, attempt=attempt), stage)
        yield
        await self.record(events.StageDone(stage=stage, task=task), stage)

    async def run_role(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None = None, label: str = ""
    ) -> T:
        """Run a role in a worktree of `commit`, as a step. Whatever the role changes there is thrown away."""
        return await self.step(role, expected.kind, partial(self._run_role, role, brief, expected, commit, task, label))

    async def run_thread(self, spec: ThreadSpec, brief: str, *, in_new_folder: bool = False) -> object:
        """Give a brief to the thread of the current scope, and return its answer."""
        spec = replace(
            spec, inbox=partial(self._messages_for, spec.agent, spec.task), is_escalated=self._was_refused(spec)
        )
        if self.request.attached:
            spec, brief = self._with_attachments(spec, brief)
        said = await toolset.spawner(self.run).send(Scope.current(), spec, "brief", brief, in_new_folder=in_new_folder)
        return said.answer

    def _was_refused(self, spec: ThreadSpec) -> bool:
        """Whether an attempt at the thread's task, or its role's last draft, has been refused."""
        if spec.task:
            task = self.progress.tasks[spec.task]
            objections = (each.objection for each in task.attempts[task.built_from :] if each.objection)
            return any(each.kind not in ("conflict", "stale", "replan") for each in objections)
        kind = {"specifier": "requirement", "planner": "plan"}.get(spec.agent)
        answers = [gate.answer for gate in self.journal.gates(self.id, "answered") if gate.question.kind == kind]
        return any(answer and not answer.approved for answer in answers[-1:])

    def _messages_for(self, role: str, task: str | None) -> dict[int, str]:
        self.catch_up()
        return {
            number: render("briefs/message", message=sent, role=role, task=task, is_outdated=revision < self.revision)
            for number, (revision, sent) in enumerate(self.progress.messages, 1)
            if task is None or sent.task in (None, task)
        }

    def _with_attachments(self, spec: ThreadSpec, brief: str) -> tuple[ThreadSpec, str]:
        """Show the attachments to a role that reads the request first, and tell any other where they are."""
        first = (
            ("investigator", "builder", "verifier") if self.request.has_no_planner else ("investigator", "specifier")
        )
        assert spec.shell.outputs
        pinned = [Attachment(**each) for each in self.journal.pin(self.id, attachments.PIN)["files"]]
        files = [(each, spec.shell.outputs.keep(each.content, Path(each.name).suffix[:12])) for each in pinned]
        shown = tuple(each.picture for each in pinned if each.picture and spec.agent in first)
        listing = render("briefs/attachments", files=files, is_first=spec.agent in first)
        return replace(spec, pictures=shown), f"{brief}\n{listing}"

    async def _run_role(
        self, role: str, brief: str, expected: Expected[T], commit: str, task: str | None, label: str
    ) -> T:
        async with self.pool.borrow("agent", commit) as worktree:
            await worktree.prepare(lazily=True)
            answer = await self.run_thread(ThreadSpec(role, worktree.shell(), label, task, expected), brief)
        return expected.kind.model_validate(answer)
