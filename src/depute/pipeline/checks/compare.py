"""Compares a check's result with its result on the base. A failure on the base excuses only that same failure."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.test_counts import Tally
from depute.text import count, listed


def compared(now: CheckResult, before: CheckResult | None) -> CheckResult:
    """`now` with its new failures and lost tests, and with `red_before` set if nothing shows it to be worse."""
    if before is None or not before.ran:
        return now
    now = now.after(before)
    tests, tests_before = now.tests or Tally(), before.tests or Tally()
    if now.ok and tests_before.ran:
        return replace(now, tests=tests, lost=tests.lost_since(tests_before))
    if now.ok or before.ok:
        return now
    if before.timed_out:
        return replace(now, red_before=True, unsure="it timed out on the base, so there is nothing to compare with")
    if now.failed_steps and set(now.failed_steps) <= set(before.unrun) and not now.timed_out:
        return replace(now, red_before=True, unsure="on the base it did not get this far")
    # A runner that gave up has not lost the tests that it did not reach.
    now = replace(now, lost=[] if tests.stopped_early else tests.lost_since(tests_before))
    new_failures = _new_failures(now, before)
    if new_failures or _has_crashed(now, before):
        return replace(now, new_failures=new_failures)
    return replace(now, red_before=True, unsure=_doubt(now, before))


def why_unsure(on_base: CheckResult) -> str:
    """Why a check that fails on the base would leave a change in doubt, even if it then failed in the same way."""
    return "" if on_base.ok or not on_base.ran else _doubt(on_base, on_base)


def without_old_rewrites(now: CheckResult, on_base: Collection[str], changed: Collection[str]) -> CheckResult:
    """`now` without the rewritten files that checks rewrite on the base too, and that the change leaves alone."""
    return replace(now, rewritten=[path for path in now.rewritten if path not in on_base or path in changed])


def _new_failures(now: CheckResult, before: CheckResult) -> list[str]:
    new = (now.tests or Tally()).failures_beyond(before.tests or Tally())
    if not _has_failed_tests(now) and _lists_all_diagnostics(before):
        new += Counter(now.diagnostics) - Counter(before.diagnostics)
    if not new and before.failed_steps:
        new = [step for step in now.failed_steps if step not in before.failed_steps + before.unrun]
    return new


def _has_crashed(now: CheckResult, before: CheckResult) -> bool:
    ran_tests = bool(before.tests and before.tests.ran)
    if now.timed_out or (ran_tests and not (now.tests and now.tests.ran)):
        return True
    return _was_killed(now) and not _was_killed(before)


def _doubt(now: CheckResult, before: CheckResult) -> str:
    """A clause that says why a failure that looks like the base's may hide another, or nothing if it can't."""
    if now.timed_out:
        return "it timed out, so not all of it ran"
    if now.unrun:
        return f"it stopped before {listed(now.unrun)}"
    if now.partial:
        return now.partial
    if now.is_empty and before.is_empty and not now.diagnostics and len(now.failed_steps) < 2:
        return ""
    if now.tests and now.tests.failed:
        return _doubt_of_tests(now, now.tests, before)
    if not now.diagnostics:
        return "its output names no failure that could be compared"
    if Counter(now.diagnostics) - Counter(before.diagnostics):
        return "on the base it did not list all of its failures"
    return ""


def _doubt_of_tests(now: CheckResult, tests: Tally, before: CheckResult) -> str:
    if tests.unloaded:
        files = listed(tests.load_failures) or count(tests.unloaded, "test file")
        return f"{files} did not load, so not all of the tests ran"
    if tests.stopped_early:
        return "the runner stopped at a failure, so not all of the tests ran"
    if not (tests.names_failures and before.tests and before.tests.names_failures):
        return "the runner counts its failures and does not name them"
    if len(now.failed_steps) > 1:
        return f"more than one of its steps fails ({listed(now.failed_steps)}), and their output is mixed"
    # Some runners exit with the number of failures.
    if before.exit_code is not None and now.exit_code not in (before.exit_code, tests.failed):
        return f"it ended with exit {now.exit_code}, and on the base with exit {before.exit_code}"
    return ""


def _has_failed_tests(result: CheckResult) -> bool:
    return bool(result.tests and result.tests.failed)


def _lists_all_diagnostics(result: CheckResult) -> bool:
    """Whether the result lists all of its diagnostics. One with no exit code was stored before diagnostics were."""
    return result.exit_code is not None and not (result.partial or _has_failed_tests(result))


def _was_killed(result: CheckResult) -> bool:
    """Whether a signal ended the command. Python reports that as a negative status, and bash adds 128."""
    code = result.exit_code or 0
    return (code < 0 or 128 < code < 160) and code != (result.tests or Tally()).failed
