"""The merge queue. The tree that becomes the branch's tip is a tree on which the checks passed."""

from dataclasses import replace
from functools import partial

from depute.errors import Paused
from depute.pipeline import events
from depute.pipeline.attempt import Attempt
from depute.pipeline.commit_message import message_for
from depute.pipeline.evidence import SHOWN_OUTPUT, Objection
from depute.pipeline.judging import run_checks, verify
from depute.text import clip, fenced, one_line
from depute.workspace import committing
from depute.workspace.branch import Snapshot
from depute.workspace.git import readable
from depute.workspace.shell import Completed
from depute.workspace.worktree import Worktree


async def land(attempt: Attempt, change: Snapshot) -> Objection | None:
    work = attempt.work
    async with attempt.stage("commit"), work.merge_queue:
        while True:
            proposal = await work.run.step("propose", Snapshot | Objection, partial(_propose, attempt, change))
            if isinstance(proposal, Objection):
                return proposal
            if objection := await _judge(attempt, change, proposal):
                return objection
            if await work.run.step("advance", bool, partial(work.branch.advance, proposal)):
                break
    verified = any(result.ok for result in attempt.progress.checks)
    commit = proposal.commit if proposal.patch else ""
    await work.record(events.TaskLanded(task=attempt.task.id, commit=commit, verified=verified))
    return None


async def _judge(attempt: Attempt, change: Snapshot, proposal: Snapshot) -> Objection | None:
    """A check holds for a tree and a verdict for a patch, so each is repeated only if that has changed."""
    if objection := await run_checks(attempt, proposal, landing=True):
        # If it is red even without the other tasks' work, the fault is its own.
        if proposal.base == change.base or await _fails_alone(attempt, change):
            return objection
        return replace(
            objection, kind="conflict", summary=f"beside the work that landed meanwhile, {objection.summary}"
        )
    return await verify(attempt, proposal) if proposal.patch != change.patch else None


async def _fails_alone(attempt: Attempt, change: Snapshot) -> bool:
    return any(result.objects for result in await attempt.work.checker.examine(change, [], landing=True))


async def _propose(attempt: Attempt, change: Snapshot) -> Snapshot | Objection:
    """The change as a real commit on today's tip. The branch is not moved yet."""
    branch = attempt.work.branch
    tip = await branch.tip()
    async with attempt.work.checker.worktree(tip) as worktree:
        if conflicts := await worktree.apply(change.commit):
            paths = ", ".join(map(readable, conflicts))
            return Objection("conflict", f"it conflicts with work that landed meanwhile, in {paths}")
        if await worktree.git.succeeds("diff", "--cached", "--quiet"):
            return Snapshot(tip, tip, await branch.tree(tip), patch="")
        await worktree.prepare()
        committed = await _commit(worktree, message_for(attempt))
        if not committed.ok:
            return Objection("hook", "a commit hook refused it", fenced(clip(committed.output, SHOWN_OUTPUT)))
        commit, tree = (await worktree.git("rev-parse", "HEAD", "HEAD^{tree}")).split()
    return await branch.save(f"{attempt.name}-commit", commit, tree, tip)


async def _commit(worktree: Worktree, message: str) -> Completed:
    committed = await committing.commit(worktree, message)
    if not committed.ok and not await worktree.git.succeeds("diff", "--quiet"):
        # A formatting hook rewrites files and then fails, so that its work is staged and committed again.
        await worktree.git("add", "--update")
        committed = await committing.commit(worktree, message)
    if not committed.ok and "failed to write commit object" in committed.output:
        raise Paused(f"git could not sign or write a commit: {one_line(committed.output, 300)}. The work is saved.")
    return committed
