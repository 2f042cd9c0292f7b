"""Runs one check once in a worktree, and reads its result from its exit status, output and reports."""

from dataclasses import replace
from pathlib import Path

from wcmatch import glob

from depute.concurrency import explained, in_thread
from depute.config import Check
from depute.pipeline.checks import diagnostics, junit, nested_steps, rewrites, test_output
from depute.pipeline.checks.step_markers import Trace, Traced
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.test_counts import Tally
from depute.text import count, one_line
from depute.workspace.processes.shell import Completed, Shell
from depute.workspace.untracked import GLOB_FLAGS
from depute.workspace.worktrees.worktree import Worktree

PARSING_SECONDS = 60
SLOW_SECONDS = 30
"""The user is told of a command that takes longer. The stage that it belongs to is shown anyway."""
MOST_DIAGNOSTICS = 10_000
"""The most distinct diagnostics that are kept, since they are stored with the result."""


class SetupFailed(Exception):
    """The worktree's `setup` failed, so the check could not run."""

    def __init__(self, setup: Completed) -> None:
        self.setup = setup

    def result(self, check: Check, tree: str) -> CheckResult:
        return CheckResult("", check.run, tree, False, f"setup: {self.setup.ending}", self.setup.output, 0, ran=False)


async def execute(check: Check, worktree: Worktree, tree: str) -> CheckResult:
    await worktree.prepare()
    if failed := worktree.setup_failure:
        raise SetupFailed(failed)
    for stale in _reports(check, worktree.folder):
        stale.unlink()
    edits = await rewrites.edits(worktree)
    async with explained(worktree.explain, f"`{one_line(check.run, 80)}` in {worktree.folder.name}", SLOW_SECONDS):
        with worktree.shell() as shell:
            done, trace = await run_traced(check, shell)
    rewritten = rewrites.between(edits, await rewrites.edits(worktree))
    reports = glob.globfilter(rewritten, check.junit or [], flags=GLOB_FLAGS)
    result = await in_thread(_read, check, done, trace, worktree.folder, tree)
    return replace(result, rewritten=[path for path in rewritten if path not in reports])


async def run_traced(check: Check, shell: Shell) -> tuple[Completed, Trace]:
    """Run a check's command, and find out how each of its steps ended."""
    traced = Traced.of(check.run, check.timeout)
    # The parser is not bash's own, so have bash confirm the syntax of the rewritten script.
    if traced.steps and not (await shell.execute(["bash", "-nc", traced.script], PARSING_SECONDS)).ok:
        traced = Traced.roughly(check.run)
    done = await shell.run(traced.script, check.timeout, notes=traced.script != check.run)
    return done, traced.read(done.notes)


def _read(check: Check, done: Completed, trace: Trace, folder: Path, tree: str) -> CheckResult:
    """The result of a command that has ended, from its exit status, its steps, its output and its reports."""
    # Remove the worktree's path, which differs from run to run.
    text = done.whole_output.replace(f"{folder.resolve()}/", "").replace(f"{folder}/", "")
    result = CheckResult("", check.run, tree, done.ok, done.ending, done.output, done.seconds)
    result = replace(result, exit_code=done.code, timed_out=done.code is None)
    result = _with_tally(result, check, text, folder, done.truncated)
    if done.ok and trace.failure:
        step, status = trace.failure
        ending = f"exit 0, though {step} failed with exit {status}" if result.ok else result.ending
        result = replace(result, ok=False, ending=ending, exit_code=status)
    if result.ok:
        return result
    if done.truncated:
        result = replace(result, partial=result.partial or "its output is too long to read in full")
    return _with_failures(result, trace, text, folder)


def _with_tally(result: CheckResult, check: Check, text: str, folder: Path, is_truncated: bool) -> CheckResult:
    tests = test_output.from_output(text, check.run)
    if is_truncated and tests and not tests.ran:
        tests = None
    try:
        reported = junit.from_reports(_reports(check, folder), folder)
    except junit.UnreadableReport as fault:
        return replace(result, ok=False, ending=f"{result.ending}, and {fault}", tests=tests, partial=str(fault))
    if reported:
        stops = bool(reported.failed) and test_output.stops_at_failure(check.run, text)
        tests = _combined(replace(reported, stopped_early=stops), tests or Tally())
    result = replace(result, tests=tests, missing_report="" if reported else check.junit or "")
    if result.ok and tests and tests.failed:
        where = "report" if reported and reported.failed else "output"
        return replace(result, ok=False, ending=f"exit 0, and {count(tests.failed, 'failure')} in its {where}")
    return result


def _with_failures(result: CheckResult, trace: Trace, text: str, folder: Path) -> CheckResult:
    """Add to a failed result what a comparison with the base needs: its steps and its diagnostics."""
    tests_failed = bool(result.tests and result.tests.failed)
    nested = nested_steps.unrun(result.command, text, folder, tests_failed=tests_failed)
    result = replace(result, failed_steps=trace.failed, unrun=[nested, *trace.unrun] if nested else trace.unrun)
    if tests_failed:
        return result
    found = diagnostics.diagnostics_in(text)
    if len(found) > MOST_DIAGNOSTICS:
        return replace(result, partial=f"it has more than {MOST_DIAGNOSTICS:,} different complaints")
    return replace(result, diagnostics=found, partial=result.partial or diagnostics.why_partial(text))


def _combined(reported: Tally, printed: Tally) -> Tally:
    """A report's tally, with what only the output tells: some reports leave out the files that did not load."""
    tally = replace(reported, stopped_early=reported.stopped_early or printed.stopped_early)
    if printed.unloaded > tally.unloaded:
        tally = replace(tally, unloaded=printed.unloaded, load_failures=printed.load_failures)
        if printed.failed > tally.failed:
            tally = replace(
                tally, failed=tally.failed + printed.unloaded, failures=tally.failures + printed.load_failures
            )
    if printed.failed > tally.failed or not tally.names_failures:
        return replace(tally, failed=max(printed.failed, tally.failed), failures=[])
    return replace(tally, details=printed.details)


def _reports(check: Check, folder: Path) -> list[Path]:
    found = (folder / name for name in glob.glob(check.junit or [], root_dir=folder, flags=GLOB_FLAGS | glob.NODIR))
    return [path for path in found if path.resolve().is_relative_to(folder.resolve())]
