"""`depute merge`: work out the merge, check its files, and only then make it."""

import asyncio
from collections.abc import Iterator

from depute.cli import report
from depute.cli.options import AsJson, RunId
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.config import Settings
from depute.errors import DeputeError, Paused
from depute.pipeline import stored_work
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.pipeline.work import lineage_of
from depute.runtime.reporting.status import Status
from depute.steering import dispatch
from depute.steering.run_ref import RunRef
from depute.text import count, strip_controls
from depute.workspace.branches import merge as git_merge
from depute.workspace.branches.branch import Branch
from depute.workspace.branches.merge import Merge
from depute.workspace.worktrees.pool import Pool

SHOWN_LINES = 20
LONGEST_LINE = 300


def merge(run: RunId, as_json: AsJson = False) -> None:
    """Bring a work's branch into the current one, whole or not at all, unless the merged files fail a check."""

    target = RunRef.named(run)
    target.require_work()
    target.require_idle()
    dispatch.catch_up(target)
    echo(_merge_work(target), err=as_json)
    if as_json:
        report.show(target, as_json)


def _merge_work(work: RunRef) -> str:
    """Merge the work's branch whole, and say what happened. Raises `DeputeError` if nothing was changed."""
    branch = Branch.of(work.location, work.id)
    try:
        merge, results = asyncio.run(_prepare_and_check(work, branch))
    except asyncio.CancelledError:
        raise DeputeError("\nStopped. Nothing was changed.") from None
    except Paused as obstacle:
        raise DeputeError(f"{obstacle} Nothing was changed.") from None
    if merge is None:
        said = [f"{asyncio.run(git_merge.target_name(branch.git))} already has everything on {branch.name}."]
    elif results and results[-1].blocks_landing:
        raise DeputeError(_refusal(results[-1], branch.name, merge.target))
    else:
        asyncio.run(git_merge.complete(branch, merge))
        said = [f"Merged {branch.name} into {merge.target}."]
        if results is not None:
            said += _on_checks(results, merge.target)
    return " ".join([*said, *_on_work(work.status)])


async def _prepare_and_check(work: RunRef, branch: Branch) -> tuple[Merge | None, list[CheckResult] | None]:
    """Work out the merge and run the checks on it. The results are None if the final checks covered that commit."""
    stop_on_signals()
    progress = Progress.of(work.journal, work.id)
    lineage = lineage_of(work.id, Request.of(work.journal, work.id), progress)
    merge = await git_merge.prepare(branch, lineage, Pool(work.location, f"{work.id}-merge", Settings()))
    if merge is None or (merge.is_forward and progress.was_checked(merge.tip)):
        return merge, None
    checks = stored_work.merge_checks(work.journal, work.id, work.location)
    return merge, await checks.run(merge, lambda name, files: echo(dim(f'Running "{name}" on {files}.'), err=True))


def _refusal(red: CheckResult, branch: str, target: str) -> str:
    fault = f'the check "{red.name}" {red.outcome}' if red.ran else f"no check could run ({red.ending})"
    # Drop Python's traceback heading, or the check's failure would read like a crash of depute's.
    output = strip_controls(red.output).replace("Traceback (most recent call last):\n", "")
    lines = [f"  {line[:LONGEST_LINE]}" for line in output.strip().splitlines()[-SHOWN_LINES:]]
    advice = (
        f"Commit a fix to {target} or to {branch}, and merge again. "
        f"To merge as it is and mend it afterwards, run `git merge {branch}`."
    )
    return "\n".join(
        [f"With {branch} merged into {target}, {fault}. Nothing was changed.", f"  $ {red.command}", *lines, advice]
    )


def _on_checks(results: list[CheckResult], target: str) -> Iterator[str]:
    if not results:
        yield "There are no checks, so nothing has run on the merged files."
    if passed := sum(result.is_green for result in results):
        yield f"{count(passed, 'check')} passed on the merged files."
    for result in results:
        check = f'The check "{result.name}"'
        if result.unsure:
            yield f"{check} fails, on {target} too. Whether the merge adds a failure is not known: {result.unsure}."
        elif result.is_empty:
            yield f"{check} ran no test."
        elif result.red_before:
            yield f"{check} fails, as it did on {target} before."
        elif result.flaky:
            yield f"{check} is flaky: it failed, and then passed on the same files."


def _on_work(status: Status) -> Iterator[str]:
    run = status.run
    if run.state != "done":
        yield f"{run.id} is {run.state}, so that is only the tasks that have landed."
    elif not run.summary.verified:
        yield f"{run.id} is not verified: `depute status {run.id}` says why."
