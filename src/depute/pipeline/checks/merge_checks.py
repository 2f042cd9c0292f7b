"""A work's checks on the files that `depute merge` would give, before the user's branch is touched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from depute.config import Check, Settings
from depute.pipeline.checks.compare import compared, without_old_rewrites
from depute.pipeline.checks.execute import SetupFailed, execute
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.text import one_line
from depute.workspace.branches.merge import Merge
from depute.workspace.worktrees.pool import Pool

Announce = Callable[[str, str], None]
"""Called before each run with the check's name and a description of the files that it runs on."""


def settings_for(pinned: Settings, today: Settings) -> Settings:
    """The work's settings, but with the checks that depute.toml has today, which the target must pass."""
    if not today.checks:
        return pinned
    # What was detected when the work began still applies where the file is silent.
    workspace = pinned.workspace.model_copy(update=today.workspace.model_dump(exclude_unset=True))
    return pinned.model_copy(update={"checks": today.checks, "workspace": workspace})


def commands_for(request: Request, progress: Progress) -> list[str]:
    """The landed tasks' commands, plus the user's own if every planned task has landed."""
    is_whole = all(each.state in ("done", "removed") for each in progress.tasks.values() if each.origin == "plan")
    users = progress.revisions.in_force(request.verify) if is_whole else []
    return list(dict.fromkeys([*progress.commands, *users]))


@dataclass(frozen=True)
class MergeChecks:
    """Runs the checks on a rehearsed merge, and compares failures with the target branch."""

    pool: Pool
    settings: Settings
    commands: Sequence[str]
    """The task's and the user's commands, which must pass even if they fail on the target."""
    _on_target: dict[str, CheckResult] = field(default_factory=dict)

    async def run(self, merge: Merge, announce: Announce) -> list[CheckResult]:
        """Run the checks on the merged files until one blocks the merge. No worktree is left behind."""
        results: list[CheckResult] = []
        try:
            for name, check in self._in_order():
                result = replace(await self._judged(name, check, merge, announce), name=name)
                results.append(await self._excusing_old_rewrites(result, check, merge, announce))
                if results[-1].blocks_landing:
                    break
        finally:
            await self.pool.remove(even_owned=True)
        return results

    def _in_order(self) -> list[tuple[str, Check]]:
        """Every check once, with the slow ones last."""
        declared = {check.run for check in self.settings.checks.values()}
        own = [(one_line(command, 80), Check(run=command)) for command in self.commands if command not in declared]
        return own + sorted(self.settings.checks.items(), key=lambda named: named[1].when == "land")

    async def _judged(self, name: str, check: Check, merge: Merge, announce: Announce) -> CheckResult:
        """A check's result on the merged files. One of the project's that fails is compared with the target."""
        announce(name, "the merged files")
        now = replace(await self._once(check, merge.commit), own=check.run in self.commands)
        if now.ok or not now.ran or check not in self.settings.checks.values():
            return now
        before = None
        if not now.own:
            before = await self._before(name, check, merge, announce)
            if not (alike := compared(now, before)).fails_anew:
                return alike
        announce(name, "the merged files again")
        again = compared(replace(await self._once(check, merge.commit), own=now.own), before)
        return replace(again, flaky=not again.fails_anew)

    async def _excusing_old_rewrites(
        self, result: CheckResult, check: Check, merge: Merge, announce: Announce
    ) -> CheckResult:
        """Forgive the files, such as a lock file, that this command or a project's check rewrites on the target too."""
        for name, each in [(result.name, check), *self.settings.checks.items()]:
            if set(result.rewritten) <= merge.changes.keys():
                break
            before = await self._before(name, each, merge, announce)
            result = without_old_rewrites(result, before.rewritten, merge.changes)
        return result

    async def _before(self, name: str, check: Check, merge: Merge, announce: Announce) -> CheckResult:
        """A check's result on the target, with a second run if the first is red."""
        if name not in self._on_target:
            announce(name, f"{merge.target}, for comparison")
            first = await self._once(check, merge.head)
            self._on_target[name] = first if first.ok or not first.ran else await self._once(check, merge.head)
        return self._on_target[name]

    async def _once(self, check: Check, commit: str) -> CheckResult:
        async with self.pool.borrow("check", commit) as worktree:
            tree = await worktree.git("rev-parse", "HEAD^{tree}")
            try:
                result = await execute(check, worktree, tree)
            except SetupFailed as failed:
                result = failed.result(check, tree)
        # The worktree will be gone when a person reads these paths.
        return replace(result, output=result.output.replace(f"{worktree.folder}/", ""))
