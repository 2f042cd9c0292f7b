"""Making an attempt's change into a real commit, through the user's hooks. The branch is not moved yet."""

from depute.errors import Paused
from depute.journal.scope import Scope
from depute.pipeline.attempt import Attempt
from depute.pipeline.check_result import SHOWN_OUTPUT, Objection
from depute.pipeline.commit_message import message_for
from depute.pipeline.events import BaseConflicts
from depute.text import clip, fenced, one_line
from depute.workspace import committing
from depute.workspace.branch import Snapshot
from depute.workspace.git import readable
from depute.workspace.shell import Completed
from depute.workspace.worktree import Worktree


async def propose(attempt: Attempt, change: Snapshot, parent: str) -> Snapshot | Objection:
    branch, conflict = attempt.work.branch, attempt.history.resolves
    async with attempt.work.checker.runner.worktree(parent) as worktree:
        if objection := await (
            _stage_merge(worktree, change, parent, conflict) if conflict else _stage(worktree, change)
        ):
            return objection
        if not (conflict or attempt.must_commit) and await worktree.git.succeeds("diff", "--cached", "--quiet"):
            return Snapshot(parent, parent, await branch.tree(parent), patch="")
        committed = await _commit(worktree, message_for(attempt))
        if not committed.ok:
            await _pause_if_the_hook_is_broken(attempt, worktree, committed.output)
            return Objection("hook", "a commit hook refused it", fenced(clip(committed.output, SHOWN_OUTPUT)))
        commit, tree = (await worktree.git("rev-parse", "HEAD", "HEAD^{tree}")).split()
    return await branch.save(f"{attempt.name}-commit", commit, tree, conflict.base if conflict else parent)


async def _stage(worktree: Worktree, change: Snapshot) -> Objection | None:
    if change.patch and (conflicts := await worktree.apply(change.commit)):
        paths = ", ".join(map(readable, conflicts))
        return Objection("conflict", f"it conflicts with work that landed meanwhile, in {paths}")
    return None


async def _stage_merge(worktree: Worktree, change: Snapshot, parent: str, conflict: BaseConflicts) -> Objection | None:
    """The change is the whole work on the new base. It lands as a merge, so that nothing published is rewritten."""
    if parent != conflict.head:
        return Objection("stale", "the branch has moved since the conflict was found")
    await worktree.git("merge", "--no-commit", "--no-ff", "--no-verify-signatures", "--strategy=ours", conflict.base)
    await worktree.git("read-tree", "--reset", "-u", change.tree)
    return None


async def _commit(worktree: Worktree, message: str) -> Completed:
    committed = await committing.commit(worktree, message)
    if not committed.ok and (rewritten := await worktree.git.paths("diff", "--name-only")):
        await worktree.capture(only_to_compare=True)
        if found := [leak for leak in worktree.leaks if leak.path in rewritten]:
            return committing.refused_for(found)
        # A formatting hook rewrites files and then fails, so that its work is staged and committed again.
        await worktree.git("add", "--update")
        committed = await committing.commit(worktree, message)
    if not committed.ok and "failed to write commit object" in committed.output:
        raise Paused(f"git could not sign or write a commit: {one_line(committed.output, 300)}. The work is saved.")
    return committed


async def _pause_if_the_hook_is_broken(attempt: Attempt, worktree: Worktree, refusal: str) -> None:
    """It would spend every attempt of every task. Only once, because mending it may be what the work is for."""
    if not refusal.strip() or await committing.refusal_of_nothing(worktree) != refusal:
        return
    with Scope.fixed("broken hook", refusal).entered():
        if await attempt.work.run.once("pause"):
            raise Paused(
                f"Your pre-commit hook fails in the same words with no change at all: {one_line(refusal, 300)}\n"
                "Mend it, or have `setup` install what it needs. If you resume without, its words go to the builders."
            )
