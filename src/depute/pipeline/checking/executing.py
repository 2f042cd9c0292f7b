"""One run of one check, in a worktree."""

from dataclasses import replace
from pathlib import Path

from wcmatch import glob

from depute.concurrency import in_thread
from depute.config import Check
from depute.pipeline.check_result import CheckResult
from depute.pipeline.checking import junit, runner_output
from depute.pipeline.checking.tallies import Tally
from depute.text import count
from depute.workspace.shell import Completed
from depute.workspace.worktree import GLOB_FLAGS, Worktree


class SetupFailed(Exception):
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
    with worktree.shell() as shell:
        done = await shell.run(check.run, check.timeout)
    return await in_thread(_read, check, done, worktree.folder, tree)


def _read(check: Check, done: Completed, folder: Path, tree: str) -> CheckResult:
    """The result of a command that has ended, from its exit status, its output and its reports."""
    text = done.whole_output.replace(f"{folder}/", "")  # Each worktree has another path.
    printed = runner_output.from_output(text, check.run)
    if done.truncated and printed and not printed.ran:
        printed = None
    result = CheckResult("", check.run, tree, done.ok, done.ending, done.output, done.seconds, tests=printed)
    result = replace(result, exit_code=done.code, timed_out=done.code is None)
    try:
        reported = junit.from_reports(_reports(check, folder), folder)
    except junit.UnreadableReport as unreadable:
        return replace(result, ok=False, ending=f"{done.ending}, and {unreadable}")
    if reported:
        stops = bool(reported.failed) and runner_output.stops_at_failure(check.run, text)
        result = replace(result, tests=_combined(replace(reported, stopped_early=stops), printed or Tally()))
    if done.ok and result.tests and result.tests.failed:
        where = "report" if reported and reported.failed else "output"
        return replace(result, ok=False, ending=f"exit 0, and {count(result.tests.failed, 'failure')} in its {where}")
    return result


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
