"""Runs a commit's hidden tests: on the commit itself, on its parent, and on what a contender made."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from depute.config import Check, Settings
from depute.evaluation import copies
from depute.evaluation.history import Commit
from depute.pipeline.checks.compare import compared
from depute.pipeline.diffs.file_kinds import is_manifest
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.prover import may_be_tests
from depute.pipeline.proof.variants import CONTROL, Lab, Variant
from depute.pipeline.state.check_result import CheckResult
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.worktrees.pool import Pool


@dataclass(frozen=True)
class Judge:
    """Judges in a repository of its own, which no agent can see."""

    location: Location
    settings: Settings
    pool: Pool

    async def why_unusable(self, commit: Commit) -> str:
        """Empty if the commit's tests pass on the commit, and fail without its code."""
        await copies.fetch(self.location, commit.git.folder, commit.id, depth=2)
        async with self._lab(commit.parent, commit) as lab:
            tests = await self._tests_as_written(lab)
            if red := next((result for _, result in tests if not result.ok), None):
                return f'on the commit itself, the check "{red.name}" {red.outcome}'
            for check, _ in tests:
                if not (await lab.run(check, CONTROL)).ok:
                    return ""
        return "its tests pass without its code"

    async def is_solved(self, commit: Commit, repository: Path, made: str) -> bool:
        """Whether all the commit's tests run and pass on the code of `made`, whose own tests are left out."""
        await copies.fetch(self.location, repository, made, depth=1)
        changed = await self._branch.changed_paths(commit.parent, made)
        own_dependencies = Variant(reverted=frozenset(filter(is_manifest, changed)))
        async with self._lab(made, commit) as lab:
            for check, as_written in await self._tests_as_written(lab):
                result = compared(await lab.run(check, CONTROL + own_dependencies), as_written)
                if not result.ok or result.lost:
                    return False
        return True

    @property
    def _branch(self) -> Branch:
        return Branch(Git(self.location.root), "")

    @asynccontextmanager
    async def _lab(self, code: str, commit: Commit) -> AsyncIterator[Lab]:
        """A lab whose control run has the code of one commit, and the tests and their settings of the other."""
        branch = self._branch
        snapshot = Snapshot(code, commit.id, await branch.git("rev-parse", f"{commit.id}^{{tree}}"), patch="")
        change = await Change.of(branch, snapshot, [check.run for check in self.settings.checks.values()], [])
        async with self.pool.borrow("check", commit.id) as worktree:
            yield Lab(branch, worktree, change)

    async def _tests_as_written(self, lab: Lab) -> list[tuple[Check, CheckResult]]:
        checks = self.settings.checks.items()
        results = [(check, replace(await lab.run(check, Variant()), name=name)) for name, check in checks]
        return [(check, result) for check, result in results if may_be_tests(result)]
