"""Runs the tests and checks as they were before a change, on the change's new code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Self

from depute.pipeline.checks import guarded_files
from depute.pipeline.checks.guarded_files import Edit
from depute.pipeline.proof import inline
from depute.pipeline.proof.cases import cases_in
from depute.pipeline.proof.change import Change
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.work import Work
from depute.workspace.branches.branch import Snapshot


@dataclass(frozen=True)
class OldTests:
    """The edits that a change makes to the tests and checks that existed before it."""

    work: Work
    change: Snapshot
    edits: list[Edit]
    added: list[str]
    """The test files that the change adds."""
    rewound: Collection[str] = ()
    """The edited files whose old tests come from the work's base, instead of the change's base."""

    @classmethod
    async def of(cls, work: Work, change: Snapshot, commands: Sequence[str]) -> Self:
        checks = [check.run for check in work.settings.checks.values()]
        edits = await guarded_files.edits(work.branch, change, checks, commands)
        files = await Change.of(work.branch, change, checks, commands)
        known = {edit.path for edit in edits}
        added = [path for path in files.tests if files.statuses[path] == "A" and path not in known]
        return cls(work, change, edits + [each for each in _inline_edits(files) if each.path not in known], added)

    async def from_the_start(self, paths: Collection[str]) -> Self:
        """A copy in which the old tests of these files are the ones at the work's base."""
        edits = [
            replace(edit, before=await self.work.branch.read(self.work.base, edit.path))
            if edit.path in paths and edit.restored is None
            else edit
            for edit in self.edits
        ]
        return replace(self, edits=edits, rewound={edit.path for edit in edits if edit not in self.edits})

    async def restored(self) -> Snapshot:
        """A snapshot of the new code with the old tests."""
        written = {edit.path: edit.before for edit in self.edits if edit.path in self.rewound}
        written |= {edit.path: edit.restored for edit in self.edits if edit.restored is not None}
        reverted = [edit.path for edit in self.edits if edit.path not in written]
        return await self.work.branch.amended(self.change, [*reverted, *self.added], written)

    def fails_an_old_test(self, result: CheckResult) -> bool:
        """Whether a command fails on the restored tree because of an old test, and not for lack of a new one."""
        if result.ok or result.is_empty:
            return False
        if result.tests and result.tests.failed > result.tests.unloaded:
            return True
        new_files = [*self.added, *(edit.path for edit in self.edits if edit.is_test and edit.before is None)]
        names_a_new_file = any(PurePosixPath(path).stem in result.command for path in new_files)
        return not (names_a_new_file or any(edit.adds_a_test_named_in(result.command) for edit in self.edits))

    async def edited_into_passing(self) -> list[CheckResult]:
        """The failures of the user's commands that pass with the change's test edits and fail without them."""
        if not self.edits:
            return []
        work, found = self.work, []
        wanted = [
            each for each in work.progress.baseline if each.own and each.command in work.user_commands and not each.ok
        ]
        for on_base in wanted:
            if (await work.checker.verify_on(on_base.command, self.change.commit)).is_green:
                without = await work.checker.verify_on(on_base.command, (await self.restored()).commit)
                is_a_test = without.tests or any(edit.path in on_base.command for edit in self.edits)
                if is_a_test and self.fails_an_old_test(without) and not _fails_only_newly(without, on_base):
                    found.append(without)
        return found


def _fails_only_newly(result: CheckResult, on_base: CheckResult) -> bool:
    """Whether the tests that failed on the base now pass, and only other tests fail. A ruling may allow those."""
    now, before = result.tests, on_base.tests
    if not (now and before and now.failures and before.failures) or before.unloaded or now.unloaded:
        return False
    return set(now.failures).isdisjoint(before.failures)


def _inline_edits(change: Change) -> list[Edit]:
    """The change's edits to tests that live inside source files, as Rust's do."""
    found = []
    for path, before in change.before.items():
        if path not in change.tests and (after := change.after.get(path)):
            old, new = (
                {(each.names, each.code) for each in cases_in(one, is_test_file=False)} for one in (before, after)
            )
            if old - new:
                found.append(Edit(path, before.text, after.text, True, False, inline.with_tests_of(before, after)))
    return found
