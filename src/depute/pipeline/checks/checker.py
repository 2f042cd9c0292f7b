"""Which checks a change must pass, in which order, and which of their failures are its own."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial

from wcmatch import glob

from depute.config import Check
from depute.journal.scope import Scope
from depute.pipeline.checks.compare import compared, why_unsure, without_old_rewrites
from depute.pipeline.checks.flakiness import failure_made_by
from depute.pipeline.checks.runner import Runner
from depute.pipeline.state.check_result import Before, CheckResult
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.runtime.parallel import parallel
from depute.runtime.run import Run
from depute.text import one_line
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.untracked import GLOB_FLAGS

_Job = Callable[[], Awaitable[CheckResult]]


class Checker:
    """Runs a task's commands and the project's checks on a change, and compares failures with the base."""

    def __init__(self, run: Run, branch: Branch, request: Request, progress: Progress) -> None:
        self.runner = Runner(run, progress)
        self._run = run
        self._branch = branch
        self._request = request
        self._progress = progress
        self._taking_baseline = asyncio.Lock()

    async def run_until_failure(self, change: Snapshot, verify: Iterable[str]) -> list[CheckResult]:
        """Run the `verify` commands and then the project's quick checks, cheapest first, until one fails."""
        results: list[CheckResult] = []
        for job in self._own(change, verify) + await self._projects(change, "attempt"):
            results += await self._together(change, [job])
            if results[-1].blocks_landing:
                break
        return results

    async def run_before_landing(self, change: Snapshot, verify: Iterable[str]) -> list[CheckResult]:
        """Run the quick checks in parallel, since they mostly pass and other tasks are waiting.

        Then run the slow ones.
        """
        results = await self.run_all(change, verify, slow=False)
        if any(result.blocks_landing for result in results):
            return results
        return results + await self._together(change, await self._projects(change, "land"))

    async def run_all(self, change: Snapshot, verify: Iterable[str], *, slow: bool) -> list[CheckResult]:
        """Run all the checks, without stopping at a failure."""
        jobs = self._own(change, verify) + await self._projects(change, "attempt")
        return await self._together(change, jobs + (await self._projects(change, "land") if slow else []))

    async def bearing_on(self, change: Snapshot, batch: list[CheckResult], *, is_alone: bool) -> list[CheckResult]:
        """The batch's slow results that apply to one commit.

        Unless it landed alone, they don't show that commit's change.
        """
        checks = self._run.settings.checks
        slow = [each for each in batch if self.is_slow(each) and await self._applies(checks[each.name], change)]
        return slow if is_alone else [replace(each, before=Before()) for each in slow]

    def is_slow(self, result: CheckResult) -> bool:
        """Whether the result is that of a `when = "land"` check, which a batch of commits shares."""
        check = self._run.settings.checks.get(result.name)
        return not result.own and check is not None and check.when == "land"

    async def baseline(self, base: str) -> list[CheckResult]:
        """The project's checks on the commit that the work starts from."""
        checks = {} if self._request.is_bare(base) else self._run.settings.checks
        async with self._taking_baseline:
            tree = await self._branch.tree(base)
            results = {name: await self.runner.twice_if_red(check, base, tree) for name, check in checks.items()}
        return [_named(name, replace(result, unsure=why_unsure(result))) for name, result in results.items()]

    async def verify_on(self, command: str, commit: str) -> CheckResult:
        """Run a `verify` command on a commit. Files that it rewrites are ignored, since there is no change to blame."""
        return replace(await self._as_own(command, commit, await self._branch.tree(commit)), rewritten=[])

    def declared(self, command: str) -> Check | None:
        """The project's check that has this command."""
        return next((check for check in self._run.settings.checks.values() if check.run == command), None)

    def seconds(self, when: str) -> float:
        """The seconds that the checks with this `when` took on the base."""
        return sum(self._seconds(name) for name, check in self._run.settings.checks.items() if check.when == when)

    def _seconds(self, name: str) -> float:
        return next((result.seconds for result in self._progress.baseline if result.name == name), 0)

    def _own(self, change: Snapshot, verify: Iterable[str]) -> list[_Job]:
        return [partial(self._own_on, command, change) for command in dict.fromkeys(verify)]

    async def _projects(self, change: Snapshot, when: str) -> list[_Job]:
        checks = {name: check for name, check in self._run.settings.checks.items() if check.when == when}
        # Whole seconds, so that checks of about the same speed stay in the user's order.
        names = sorted(checks, key=lambda name: int(self._seconds(name)))
        return [
            partial(self._against_base, n, checks[n], change) for n in names if await self._applies(checks[n], change)
        ]

    async def _together(self, change: Snapshot, jobs: list[_Job]) -> list[CheckResult]:
        results = await parallel(self._run, [(Scope.current(), job) for job in jobs], max(self.runner.ready, 1))
        if not all(result.ran for result in results) and not self._request.is_bare(change.base):
            await self.runner.require_setup(change.base)
        return [await self._excusing_old_rewrites(result, change) for result in results]

    async def _excusing_old_rewrites(self, result: CheckResult, change: Snapshot) -> CheckResult:
        """Forgive the files, such as a lock file, that this command or a project's check rewrites on the base too."""
        if not result.rewritten or self._request.is_bare(change.base):
            return result
        tree = await self._branch.tree(change.base)
        changed = await self._branch.changed_paths(change.base, change.commit)
        same = self.declared(result.command) or Check(run=result.command)
        for check in [same, *self._run.settings.checks.values()]:
            if set(result.rewritten) <= set(changed):
                break
            on_base = await self.runner.once(check, change.base, tree)
            result = without_old_rewrites(result, on_base.rewritten, changed)
        return result

    async def _applies(self, check: Check, change: Snapshot) -> bool:
        if not check.paths:
            return True
        changed = await self._branch.changed_paths(change.base, change.commit)
        folders = [f"{pattern.rstrip('/')}/**" for pattern in check.paths]
        return bool(glob.globfilter(changed, [*check.paths, *folders], flags=GLOB_FLAGS))

    async def _as_own(self, command: str, commit: str, tree: str) -> CheckResult:
        if same := self.declared(command):
            result = await self.runner.twice_if_red(same, commit, tree)
        else:
            result = await self.runner.once(Check(run=command), commit, tree)
        return replace(_named(one_line(command, 80), result), own=True)

    async def _own_on(self, command: str, change: Snapshot) -> CheckResult:
        result = await self._as_own(command, change.commit, change.tree)
        if result.flaky and (check := self.declared(command)):
            return replace(_named(result.name, await self._unless_made_flaky(result, check, change)), own=True)
        return result

    async def _against_base(self, name: str, check: Check, change: Snapshot) -> CheckResult:
        result = await self.runner.once(check, change.commit, change.tree)
        if self._request.is_bare(change.base) or not result.ran:
            result = await self.runner.twice_if_red(check, change.commit, change.tree)
        elif result.ok:
            result = compared(result, await self._last_known(check, change.base))
        else:
            before = await self._on_base(check, change)
            if (result := compared(result, before)).fails_anew:
                result = compared(await self.runner.twice_if_red(check, change.commit, change.tree), before)
                result = replace(result, flaky=not result.fails_anew)
        return _named(name, await self._unless_made_flaky(result, check, change) if result.flaky else result)

    async def _unless_made_flaky(self, flaky: CheckResult, check: Check, change: Snapshot) -> CheckResult:
        """The result of a check that failed and then passed, or a failure if the change is why it varies."""
        if any(result.flaky and result.command == check.run for result in self._progress.baseline):
            return flaky
        return await failure_made_by(change, check, self.runner, await self._on_base(check, change)) or flaky

    async def _on_base(self, check: Check, change: Snapshot) -> CheckResult | None:
        if self._request.is_bare(change.base):
            return None
        return await self.runner.twice_if_red(check, change.base, await self._branch.tree(change.base))

    async def _last_known(self, check: Check, commit: str) -> CheckResult | None:
        """The check's stored result on this commit, or else on the nearest earlier commit that has one."""
        known = (self.runner.known(check, tree) for tree in await self._branch.trees_up_to(commit))
        return next(filter(None, known), None)


def _named(name: str, result: CheckResult) -> CheckResult:
    """A result as events store it: named, and without the long lists of passed tests and diagnostics."""
    return replace(result, name=name, tests=result.tests and replace(result.tests, passes=[]), diagnostics={})
