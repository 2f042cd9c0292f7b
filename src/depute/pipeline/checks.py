"""Running checks. Each starts from a clean checkout of just what would land, and runs once for a tree."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from wcmatch import glob

from depute.config import Check
from depute.errors import Paused
from depute.journal.scope import Scope
from depute.pipeline.evidence import CheckResult
from depute.runtime.branches import parallel
from depute.runtime.run import Run
from depute.text import clip, one_line
from depute.workspace.branch import Branch, Snapshot
from depute.workspace.pool import Pool
from depute.workspace.shell import Completed
from depute.workspace.worktree import GLOB_FLAGS, Worktree


class _SetupFailed(Exception):
    """Passes the cache by: the cause may be a network that is down, and no fact about the tree."""

    def __init__(self, setup: Completed) -> None:
        self.setup = setup


def paused_by_setup(failed: Completed) -> Paused:
    return Paused(
        f"The setup command failed ({failed.ending}), and no task's change is the cause. "
        f"If you change it in depute.toml, resume with --reload.\n{clip(failed.output, 2000)}"
    )


class Checker:
    def __init__(self, run: Run, pool: Pool, branch: Branch) -> None:
        self._run = run
        self._pool = pool
        self._branch = branch
        self._slots = asyncio.Semaphore(run.settings.limits.parallel_checks)

    async def examine(self, change: Snapshot, verify: Iterable[str], *, landing: bool) -> list[CheckResult]:
        """The `verify` commands and then the project's checks, up to the first that objects.

        At landing they run together: they have mostly passed once already, and other tasks are queueing.
        """
        checks: list[Callable[[], Awaitable[CheckResult]]] = [
            partial(self._result, one_line(command, 80), Check(run=command), change.commit, change.tree)
            for command in dict.fromkeys(verify)
        ]
        for name, check in self._run.settings.checks.items():
            if (landing or check.when == "attempt") and await self._applies(check, change):
                checks.append(partial(self._against_base, name, check, change))
        if landing:
            results = await parallel(self._run, [(Scope.current(), check) for check in checks])
        else:
            results = []
            for run_check in checks:
                results.append(await run_check())
                if results[-1].objects:
                    break
        if not all(result.ran for result in results):
            await self._require_setup(change.base)
        return results

    async def baseline(self, commit: str) -> list[CheckResult]:
        return [await self._on(name, check, commit) for name, check in self._run.settings.checks.items()]

    @asynccontextmanager
    async def worktree(self, commit: str) -> AsyncIterator[Worktree]:
        async with self._slots, self._pool.borrow("check", commit) as worktree:
            yield worktree

    async def _require_setup(self, commit: str) -> None:
        """A `setup` that fails without the change too is an outage, and no reason to refuse an attempt."""
        async with self.worktree(commit) as worktree:
            await worktree.prepare(set_up_again=True)
            if failed := worktree.setup_failure:
                raise paused_by_setup(failed)

    async def _applies(self, check: Check, change: Snapshot) -> bool:
        if not check.paths:
            return True
        changed = await self._branch.changed_paths(change.base, change.commit)
        folders = [f"{pattern.rstrip('/')}/**" for pattern in check.paths]
        return bool(glob.globfilter(changed, [*check.paths, *folders], flags=GLOB_FLAGS))

    async def _against_base(self, name: str, check: Check, change: Snapshot) -> CheckResult:
        result = await self._result(name, check, change.commit, change.tree)
        if result.ok or not result.ran:
            return result
        before = await self._on(name, check, change.base)
        return replace(result, red_before=before.ran and not before.ok)

    async def _on(self, name: str, check: Check, commit: str) -> CheckResult:
        return await self._result(name, check, commit, await self._branch.tree(commit))

    async def _result(self, name: str, check: Check, commit: str, tree: str) -> CheckResult:
        workspace = self._run.settings.workspace
        inputs = (tree, check.run, float(check.timeout), workspace.setup, workspace.env, workspace.copied)
        try:
            result = await self._run.cached("check", CheckResult, partial(self._execute, check, commit, tree), *inputs)
        except _SetupFailed as error:
            failed = error.setup
            return CheckResult(name, check.run, tree, False, f"setup: {failed.ending}", failed.output, 0, ran=False)
        return replace(result, name=name)

    async def _execute(self, check: Check, commit: str, tree: str) -> CheckResult:
        async with self.worktree(commit) as worktree:
            await worktree.prepare()
            if failed := worktree.setup_failure:
                raise _SetupFailed(failed)
            with worktree.shell() as shell:
                done = await shell.run(check.run, check.timeout)
        return CheckResult("", check.run, tree, done.ok, done.ending, done.output, done.seconds)
