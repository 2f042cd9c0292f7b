"""Runs single checks in clean worktrees, and stores each result by its tree so that it is not run twice."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import product

from depute.config import Check, Settings
from depute.errors import Paused
from depute.journal.scope import Plain
from depute.pipeline.checks.execute import SetupFailed, execute
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.progress import Progress
from depute.runtime.run import Run
from depute.runtime.slots import Slot
from depute.text import clip
from depute.workspace.git import Git
from depute.workspace.processes import withheld
from depute.workspace.processes.shell import Completed
from depute.workspace.worktrees.worktree import Worktree


async def paused_by_setup(failed: Completed, run: Run, commit: str) -> Paused:
    advice = await withheld.advice(Git(run.location.root), commit, run.settings)
    return Paused(
        f"The setup command failed ({failed.ending}), and no task's change is the cause. "
        f"If you change it in depute.toml, resume with --reload.\n{clip(failed.output, 2000)}\n{advice}".strip()
    )


def _as_inputs(check: Check, settings: Settings) -> tuple[Plain, ...]:
    """The settings on which a check's result depends. Each is named, because they make its stored key."""
    names = {"setup", "copied", "env", "network", "writable", "readable"}
    workspace = settings.workspace.model_dump(include=names, exclude_defaults=True)
    return (check.run, check.junit, float(check.timeout), workspace, settings.sandbox)


class Runner:
    """Runs a work's checks, at most `limits.parallel_checks` at once."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self._run = run
        self._progress = progress
        self._queued: list[float] = []

    @asynccontextmanager
    async def worktree(self, commit: str) -> AsyncIterator[Worktree]:
        async with AsyncExitStack() as held:
            self._queued.append(since := time.monotonic())
            try:
                await held.enter_async_context(Slot(self._run.check_slots).held())
            finally:
                self._queued.remove(since)
            yield await held.enter_async_context(self._run.pool.borrow("check", commit))

    @property
    def kept_waiting(self) -> float:
        """How many seconds the longest-waiting check has waited for a worktree."""
        return time.monotonic() - self._queued[0] if self._queued else 0

    @property
    def ready(self) -> int:
        """How many worktrees for checks exist already. A new one costs a checkout and a `setup`."""
        return sum(each.folder.name.startswith("check") for each in self._run.pool.worktrees)

    async def once(self, check: Check, commit: str, tree: str) -> CheckResult:
        known = self.known(check, tree)
        return known if known and known.ok else await self._result(check, commit, tree, again=False)

    async def twice_if_red(self, check: Check, commit: str, tree: str) -> CheckResult:
        first = await self.once(check, commit, tree)
        return first if first.ok or not first.ran else await self._result(check, commit, tree, again=True)

    async def repeat(self, check: Check, commit: str, tree: str, number: int) -> CheckResult:
        """Run a check once more, numbered from 2. The result is stored like the first two, but `known` ignores it."""
        return await self._result(check, commit, tree, again=number)

    def known(self, check: Check, tree: str) -> CheckResult | None:
        """The stored result for a tree. A pass counts for good, and a failure until the next `FreshStart`."""
        tries = product(range(self._progress.fresh_starts + 1), (False, True))
        stored = (self._run.stored("check", CheckResult, *self._inputs(check, tree, *each)) for each in tries)
        results = list(filter(None, stored))
        return next((result for result in results if result.ok), results[-1] if results else None)

    async def require_setup(self, commit: str) -> None:
        """Pause if `setup` fails without the change too. That is an outage, and no reason to refuse an attempt."""
        async with self.worktree(commit) as worktree:
            await worktree.prepare(set_up_again=True)
            if failed := worktree.setup_failure:
                raise await paused_by_setup(failed, self._run, commit)

    def _inputs(self, check: Check, tree: str, start: int, again: bool | int) -> tuple[Plain, ...]:
        return (tree, *_as_inputs(check, self._run.settings), start, again)

    async def _result(self, check: Check, commit: str, tree: str, again: bool | int) -> CheckResult:
        inputs = self._inputs(check, tree, self._progress.fresh_starts, again)
        try:
            return await self._run.cached(
                "check", CheckResult, partial(self._execute, check, commit, tree, again), *inputs
            )
        # This result is not stored, because a network that is down says nothing about the tree.
        except SetupFailed as failed:
            return failed.result(check, tree)

    async def _execute(self, check: Check, commit: str, tree: str, again: bool | int) -> CheckResult:
        async with self.worktree(commit) as worktree:
            result = await execute(check, worktree, tree)
        return replace(result, flaky=again is True and result.ok)
