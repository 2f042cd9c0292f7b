"""Merges a work into the user's branch: works out the merge, checks its files, and only then makes it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

from depute.concurrency import to_its_end
from depute.config import Settings
from depute.errors import DeputeError, Paused
from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.pipeline import stored_work
from depute.pipeline.checks.merge_checks import Announce
from depute.pipeline.evidence import trailers
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.pipeline.work import lineage_of
from depute.runtime.reporting.status import Status
from depute.steering.run_ref import RunRef
from depute.text import count, one_line, strip_controls
from depute.workspace.branches import merge as git_merge
from depute.workspace.branches.branch import Branch
from depute.workspace.worktrees.pool import Pool

SHOWN_LINES = 20
LONGEST_LINE = 300


async def merge_work(work: RunRef, announce: Announce, *, squash: bool = False) -> str:
    """Merge the work's branch whole, and say what happened. Raises `DeputeError` if nothing was changed."""
    try:
        said = await _merge(work, announce, squash)
    except Paused as obstacle:
        raise DeputeError(f"{obstacle} Nothing was changed.") from None
    with changing(work.journal, work.id) as change:
        change.add_event(Noted(text=" ".join(said), is_routine=True))
    return " ".join([*said, *_on_work(work.status)])


@dataclass(frozen=True)
class Ends:
    """What a merge would join: the last commit of a work, and the branch that the user has checked out."""

    tip: str
    target: str

    @classmethod
    async def of(cls, work: RunRef) -> Self:
        branch = Branch.of(work.location, work.id)
        return cls(await branch.tip_if_any() or "", await git_merge.target_name(branch.git))

    @property
    def stamp(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]


async def _merge(work: RunRef, announce: Announce, squash: bool) -> list[str]:
    branch, progress = Branch.of(work.location, work.id), Progress.of(work.journal, work.id)
    asked = Request.of(work.journal, work.id)
    lineage, squashed = lineage_of(work.id, asked, progress), progress.delivery.squashed
    is_squashed = squashed is not None and await branch.git.is_ancestor(squashed.commit, "HEAD")
    copies = git_merge.Copies(
        squashed.tip if squashed and is_squashed else "", asked.base if asked.is_on_uncommitted else ""
    )
    merge = await git_merge.prepare(branch, lineage, Pool(work.location, f"{work.id}-merge", Settings()), copies)
    if merge is None:
        return [f"{await git_merge.target_name(branch.git)} already has everything on {branch.name}."]

    checks = partial(stored_work.merge_checks, work.journal, work.id, work.location)
    results = None if merge.is_forward and progress.was_checked(merge.tip) else await checks().run(merge, announce)
    if results and results[-1].blocks_landing:
        raise DeputeError(_refusal(results[-1], branch.name, merge.target))

    if squash:
        evidence = await trailers.of_range(branch.git, merge.head, merge.tip)
        message = f"{one_line(work.journal.run(work.id).title, trailers.WIDTH)}\n\n{evidence}\n"
        commit = await git_merge.complete_as_one(branch, merge, checks().pool, message, is_squash=True)
        with changing(work.journal, work.id) as change:
            progress.record(change, events.Squashed(tip=merge.tip, commit=commit))
    elif merge.shared:
        await git_merge.complete_as_one(
            branch, merge, checks().pool, f"Merge branch '{branch.name}'\n", is_squash=False
        )
    else:
        await to_its_end(git_merge.complete(branch, merge))
    done = f"{'Squashed' if squash else 'Merged'} {branch.name} into {merge.target}."
    return [done, *([] if results is None else _on_checks(results, merge.target))]


def _refusal(red: CheckResult, branch: str, target: str) -> str:
    fault = f'the check "{red.name}" {red.outcome}' if red.ran else f"no check could run ({red.ending})"
    # Drop Python's traceback heading, or the check's failure would read like a crash of depute's.
    output = strip_controls(red.output).replace("Traceback (most recent call last):\n", "")
    lines = [f"  {line[:LONGEST_LINE]}" for line in output.strip().splitlines()[-SHOWN_LINES:]]
    advice = (
        f"`depute sync {branch.removeprefix('depute/')}` has a builder mend that. "
        f"Or commit a fix to {target} or to {branch}, and merge again. "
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
