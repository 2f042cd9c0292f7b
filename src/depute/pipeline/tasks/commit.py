"""Turns an attempt's change into a commit, through the user's hooks. The branch is not moved here."""

import re

from depute.config import FILE_NAME
from depute.errors import Paused, ThreadFailed
from depute.journal.scope import Scope
from depute.pipeline import briefs
from depute.pipeline.attempt import Attempt
from depute.pipeline.state.check_result import SHOWN_OUTPUT, Objection
from depute.pipeline.state.events import BaseConflicts
from depute.pipeline.state.role_results import Handoff
from depute.pipeline.tasks import message
from depute.pipeline.tasks.message import Wording
from depute.runtime.threads.spec import Expected
from depute.text import clip, fenced, one_line
from depute.workspace.branches.branch import Snapshot
from depute.workspace.git import readable
from depute.workspace.processes.shell import Completed
from depute.workspace.worktrees.commit import LEAKED, commit_staged, refusal_of_change, refused_for
from depute.workspace.worktrees.worktree import Worktree

REWORDINGS = 2
"""How many times a builder is asked for another message."""


async def propose(attempt: Attempt, change: Snapshot, parent: str) -> Snapshot | Objection:
    branch, conflict = attempt.work.branch, attempt.task_state.resolves
    async with attempt.work.checker.runner.worktree(parent) as worktree:
        if objection := await (
            _stage_merge(worktree, change, parent, conflict) if conflict else _stage(worktree, change)
        ):
            return objection
        if not (conflict or attempt.must_commit) and await worktree.git.succeeds("diff", "--cached", "--quiet"):
            return Snapshot(parent, parent, await branch.tree(parent), patch="")
        if objection := await _commit_through_hooks(attempt, worktree, change):
            return objection
        commit, tree = (await worktree.git("rev-parse", "HEAD", "HEAD^{tree}")).split()
    return await branch.save(f"{attempt.name}-commit", commit, tree, conflict.base if conflict else parent)


async def _stage(worktree: Worktree, change: Snapshot) -> Objection | None:
    if change.patch and (conflicts := await worktree.apply(change.commit)):
        paths = ", ".join(map(readable, conflicts))
        return Objection("conflict", f"it conflicts with work that landed meanwhile, in {paths}")
    return None


async def _stage_merge(worktree: Worktree, change: Snapshot, parent: str, conflict: BaseConflicts) -> Objection | None:
    """Stage a change that holds the whole work on its new base. It lands as a merge, so no pushed commit changes."""
    if parent != conflict.head:
        return Objection("stale", "the branch has moved since the conflict was found")
    await worktree.git("merge", "--no-commit", "--no-ff", "--no-verify-signatures", "--strategy=ours", conflict.base)
    await worktree.git("read-tree", "--reset", "-u", change.tree)
    return None


async def _commit_through_hooks(attempt: Attempt, worktree: Worktree, change: Snapshot) -> Objection | None:
    """Commit what is staged. Only a hook that objects to the change itself costs the attempt."""
    assert attempt.state.handoff, "only an attempt with a result gets as far as a commit"
    branch, wording = attempt.work.branch.name, Wording.of(attempt.state.handoff, attempt.task.title)
    committed = await _commit(worktree, message.with_trailers(attempt, wording), branch)
    if committed.ok:
        return None
    if committed.code != LEAKED:
        if await refusal_of_change(worktree, branch) is None:
            committed = await _commit_in_other_words(attempt, worktree, change, wording, committed)
        else:
            await _pause_if_the_hook_is_broken(attempt, worktree, committed.output)
    refusal = fenced(clip(committed.output, SHOWN_OUTPUT))
    return None if committed.ok else Objection("hook", "a commit hook refused it", refusal)


async def _commit(worktree: Worktree, text: str, branch: str) -> Completed:
    committed = await commit_staged(worktree, text, branch)
    if not committed.ok and committed.code != LEAKED and (rewritten := await worktree.git.paths("diff", "--name-only")):
        await worktree.capture(only_to_compare=True)
        if found := [leak for leak in worktree.leaks if leak.path in rewritten]:
            return refused_for(found)
        # A formatting hook rewrites files and then fails. Stage what it wrote, and commit again.
        await worktree.git("add", "--update")
        committed = await commit_staged(worktree, text, branch)
    if not committed.ok and "failed to write commit object" in committed.output:
        raise Paused(f"git could not sign or write a commit: {one_line(committed.output, 300)}. The work is saved.")
    return committed


async def _commit_in_other_words(
    attempt: Attempt, worktree: Worktree, change: Snapshot, wording: Wording, refused: Completed
) -> Completed:
    """Reword a message until the hooks take it. Raises `Paused` if no wording is going to do."""
    branch, said = attempt.work.branch.name, one_line(refused.output, 300)
    if "signed-off-by" in refused.output.lower() and not attempt.work.settings.commits.sign_off:
        raise Paused(
            f"Your commit hook wants a sign-off: {said}\nTo give yours, set `sign_off = true` under [commits] in "
            f"{FILE_NAME}, and resume with --reload."
        )
    conventional = wording.as_conventional(attempt.task.kind)
    if (committed := await _commit(worktree, message.with_trailers(attempt, conventional), branch)).ok:
        return committed
    # The worktree is reset after a pause, so this commit is thrown away.
    if (await _commit(worktree, message.text_of(attempt, wording), branch)).ok:
        raise Paused(
            f"Your commit hook takes the message, but not with depute's trailers: {said}\n"
            "Have it allow lines that start with `Depute-`, and resume."
        )
    for number in range(REWORDINGS):
        with Scope.fixed("rewording", attempt.scope.key, number, attempt.work.restart_count).entered():
            wording = await _reworded(attempt, change, wording, refused.output)
        refused = await _commit(worktree, message.with_trailers(attempt, wording), branch)
        if refused.ok or refused.code == LEAKED:
            return refused
    raise Paused(
        f"Your commit hook refused every message that was tried for {attempt.task.id}: {one_line(refused.output, 300)}"
        "\nThe change is saved and verified. Mend the hook, and resume."
    )


async def _reworded(attempt: Attempt, change: Snapshot, wording: Wording, refusal: str) -> Wording:
    brief = briefs.for_rewording(attempt, message.text_of(attempt, wording), refusal)
    try:
        handoff = await attempt.work.run_role(
            "builder", brief, Expected(Handoff), change.commit, attempt.task.id, "commit message"
        )
    except ThreadFailed:
        return wording
    return Wording.of(handoff, wording.subject)


async def _pause_if_the_hook_is_broken(attempt: Attempt, worktree: Worktree, refusal: str) -> None:
    """Pause if the hook would refuse any change, since it would use up every attempt of every task.

    The work pauses only once for this, because mending the hook may be what the work is for.
    """
    await worktree.git("reset", "--quiet", "--hard")
    of_nothing = await refusal_of_change(worktree, attempt.work.branch.name)
    lacks_a_program = re.search(r"(?m)[^\s:]+: (command )?not found$|Executable `.*` not found", refusal)
    if not (lacks_a_program or (of_nothing is not None and _gist(of_nothing) == _gist(refusal))):
        return
    with Scope.fixed("broken hook", lacks_a_program[0] if lacks_a_program else _gist(refusal)).entered():
        if await attempt.work.once("pause"):
            raise Paused(
                f"Your pre-commit hook fails whatever the change is: {one_line(refusal, 300)}\n"
                "Mend it, or have `setup` install what it needs. If you resume without, its words go to the builders."
            )


def _gist(output: str) -> str:
    """A hook's output without its numbers, which may be times, and without the steps that went well."""
    return re.sub(r"(?m)^.*(Passed|Skipped)\n|\d+", "", output)
