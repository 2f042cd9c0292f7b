"""A check's result beside its result on the base: which of its failures are old."""

from dataclasses import replace

from depute.pipeline.check_result import CheckResult
from depute.pipeline.checking.tallies import Tally


def compared(now: CheckResult, before: CheckResult | None) -> CheckResult:
    """Test by test, as far as the runner tells."""
    if before is None or not before.ran:
        return now
    now = now.after(before)
    tests, tests_before = now.tests or Tally(), before.tests or Tally()
    if now.ok and tests_before.ran:
        return replace(now, tests=tests, lost=tests.lost_since(tests_before))
    if now.ok or before.ok:
        return now
    new_failures = tests.failures_beyond(tests_before)
    crashed = bool(tests_before.ran) and not tests.ran
    alike = _manner(now) == _manner(before) and not (new_failures or crashed)
    return replace(now, red_before=alike, new_failures=new_failures, lost=tests.lost_since(tests_before))


def _manner(result: CheckResult) -> str:
    """How a red check ended. A suite's exit status tells a failed test from a crash, and a linter's tells little."""
    if not result.ending.startswith("exit"):
        return "timed out"
    return result.ending.partition(",")[0] if result.tests else "failed"
