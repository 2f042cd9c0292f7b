"""Whether a check that failed and then passed was flaky already, or the change made it so."""

from dataclasses import replace

from depute.config import Check
from depute.pipeline.checks.compare import compared
from depute.pipeline.checks.runner import Runner
from depute.pipeline.state.check_result import CheckResult
from depute.workspace.branches.branch import Snapshot

FURTHER_RUNS = (2, 3, 4)


async def failure_made_by(
    change: Snapshot, check: Check, runner: Runner, before: CheckResult | None
) -> CheckResult | None:
    """Rerun a flaky check. Return a second failure if it fails again with the change and never without it."""
    if before and before.flaky:
        return None
    for number in FURTHER_RUNS:
        result = compared(await runner.repeat(check, change.commit, change.tree, number), before)
        if not result.ran:
            return result
        if result.fails_anew:
            is_old = before is not None and await _varies(check, change.base, runner, before)
            return None if is_old else replace(result, made_flaky=True)
    return None


async def _varies(check: Check, base: str, runner: Runner, first: CheckResult) -> bool:
    for number in FURTHER_RUNS:
        result = compared(await runner.repeat(check, base, first.tree, number), first)
        if result.ran and (result.ok != first.ok or result.fails_anew):
            return True
    return False
