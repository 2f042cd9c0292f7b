"""Running commands on variants of a change, one after another in one worktree."""

import re
from collections import defaultdict
from dataclasses import dataclass

from depute.config import Check
from depute.pipeline.checks.execute import SetupFailed, execute
from depute.pipeline.proof import inline
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.syntax import Edit, Source, edited, parse
from depute.pipeline.state.check_result import CheckResult
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.worktrees.worktree import Worktree

_COMPILER_ERROR = re.compile(
    r"(?m)^\S+:\d+(?::\d+)?: (?:fatal )?error|error TS\d+|could not compile|COMPILATION ERROR|\[build failed\]"
    r"|undefined reference|^\W*(?:E +)?(?:Syntax|Indentation)Error"
)
_STACK_TRACE = re.compile(r"(?m)^ +at .*:\d+")


@dataclass(frozen=True)
class Variant:
    """How a tree differs from the change as it was written. Variants add up."""

    edits: tuple[tuple[Source, Edit], ...] = ()
    removed: frozenset[str] = frozenset()
    reverted: frozenset[str] = frozenset()
    is_control: bool = False
    """Whether the change's code is taken out, and its tests are left."""

    def __add__(self, other: "Variant") -> "Variant":
        return Variant(
            self.edits + other.edits,
            self.removed | other.removed,
            self.reverted | other.reverted,
            self.is_control or other.is_control,
        )


CONTROL = Variant(is_control=True)


class Lab:
    """Runs a command on a variant of one change, and remembers the result."""

    def __init__(self, branch: Branch, worktree: Worktree, change: Change) -> None:
        self._branch = branch
        self._worktree = worktree
        self._change = change
        self._snapshots: dict[Variant, Snapshot] = {}
        self._results: dict[tuple[str, str], CheckResult] = {}

    def remember(self, result: CheckResult) -> None:
        """Take a result from elsewhere, so that the command is not run on that tree again."""
        self._results[result.command, result.tree] = result

    async def run(self, check: Check, variant: Variant, timeout: float | None = None) -> CheckResult:
        if variant not in self._snapshots:
            self._snapshots[variant] = await self._saved(variant)
        snapshot = self._snapshots[variant]
        if (check.run, snapshot.tree) not in self._results:
            limited = check.model_copy(update={"timeout": min(check.timeout, timeout or check.timeout)})
            await self._worktree.reset(snapshot.commit, keep_builds=True)
            try:
                self.remember(await execute(limited, self._worktree, snapshot.tree))
            except SetupFailed as failed:
                self.remember(failed.result(check, snapshot.tree))
        result = self._results[check.run, snapshot.tree]
        settings = frozenset(self._change.settings)
        if variant.is_control and not result.ran and not settings <= variant.reverted:
            # `setup` may fail on a new manifest whose sources are missing.
            return await self.run(check, variant + Variant(reverted=settings), timeout)
        return result

    async def _saved(self, variant: Variant) -> Snapshot:
        edits = defaultdict(list)
        for source, edit in variant.edits:
            edits[source].append(edit)
        written: dict[str, str | None] = {source.path: edited(source.text, edits[source]) for source in edits}
        written |= dict.fromkeys(variant.removed)
        reverted, grafted = set(variant.reverted), {}
        if variant.is_control:
            reverted.update(self._change.withheld)
            grafted = {path: text for path in self._change.withheld if (text := self._grafted(path, written.get(path)))}
        written = {path: text for path, text in written.items() if path not in reverted} | grafted
        if not (written or reverted):
            return self._change.snapshot
        return await self._branch.amended(self._change.snapshot, sorted(reverted - grafted.keys()), written)

    def _grafted(self, path: str, edited_text: str | None) -> str | None:
        """The old code of a file with its new inline tests. None if the old file, as it was, will do."""
        before, after = self._change.before.get(path), parse(path, edited_text) or self._change.after.get(path)
        if not (before and after):
            return None
        text = inline.with_tests_of(after, before)
        return None if text == inline.with_tests_of(before, before) else text


def is_worse(result: CheckResult, than: CheckResult) -> bool:
    """Whether a run has a failure that the first lacked. One that is red only for its coverage is no worse."""
    tests, before = result.tests, than.tests
    if tests and before and tests.ran and before.ran:
        has_crashed = not result.ok and not tests.failed and tests.passed < before.passed
        return bool(tests.failures_beyond(before)) or tests.unloaded > before.unloaded or has_crashed
    if result.ok or result.exit_code == 0:
        return False
    if tests and not (tests.ran or tests.unloaded) and not _COMPILER_ERROR.search(result.output):
        return False  # Some runners are red when they find no test.
    return than.ok or than.exit_code == 0 or bool(before and before.ran)


def is_void(result: CheckResult, than: CheckResult) -> bool:
    """Whether a worse run says nothing of the tests, because the code did not compile or load, or did not end."""
    if result.timed_out or not result.ran:
        return True
    if than.tests:
        if result.tests is None:  # Some runners die of an error in a test. A linter that runs first leaves no trace.
            return not _STACK_TRACE.search(result.output) or bool(_COMPILER_ERROR.search(result.output))
        return not result.tests.failed or result.tests.unloaded > than.tests.unloaded
    return bool(_COMPILER_ERROR.search(result.output))


def new_failures(result: CheckResult, than: CheckResult) -> list[str]:
    """The names of a run's failed tests, as far as the runner gives them."""
    old = set(than.tests.failures if than.tests else ())
    return [name for name in (result.tests.failures if result.tests else ()) if name not in old]
