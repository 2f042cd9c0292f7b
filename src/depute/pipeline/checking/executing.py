"""One run of one check, in a worktree."""

from dataclasses import replace
from pathlib import Path

from wcmatch import glob

from depute.config import Check
from depute.pipeline.check_result import CheckResult
from depute.pipeline.checking import tallies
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
    reported = tallies.from_reports(_reports(check, worktree.folder), worktree.folder)
    tests = reported or tallies.from_output(done.output)
    result = CheckResult("", check.run, tree, done.ok, done.ending, done.output, done.seconds, tests=tests)
    if done.ok and reported and reported.failed:
        return replace(result, ok=False, ending=f"exit 0, and {count(reported.failed, 'failure')} in its report")
    return result


def _reports(check: Check, folder: Path) -> list[Path]:
    found = (folder / name for name in glob.glob(check.junit or [], root_dir=folder, flags=GLOB_FLAGS | glob.NODIR))
    return [path for path in found if path.resolve().is_relative_to(folder.resolve())]
