"""Merges a work's branch into the user's current branch, after rehearsing the merge in a scratch worktree."""

import os
import shlex
from dataclasses import dataclass

from depute.errors import DeputeError
from depute.text import listed
from depute.workspace.branches.branch import Branch
from depute.workspace.branches.lineage import Foreign, Lineage, foreign
from depute.workspace.git import Git
from depute.workspace.worktrees.pool import Pool


@dataclass(frozen=True)
class Merge:
    """A merge that has been worked out elsewhere, and has not touched the user's checkout yet."""

    target: str
    """The name of the branch that is checked out, or `HEAD`."""
    head: str
    """The target's commit."""
    tip: str
    """The work's commit."""
    commit: str
    """A commit that has the merged files. In a fast-forward it is `tip`."""
    tree: str
    changes: dict[str, str]
    """Git's letter for what the merge does to each path of the target."""

    @property
    def is_forward(self) -> bool:
        return self.commit == self.tip


async def target_name(git: Git) -> str:
    return await git("branch", "--show-current") or "HEAD"


async def prepare(branch: Branch, lineage: Lineage, pool: Pool) -> Merge | None:
    """Work out the merge, or raise if it can't be made. None if the target has everything already."""
    git = branch.git
    tip = await git.resolve(f"refs/heads/{branch.name}")
    if tip is None:
        raise DeputeError(f"There is no branch {branch.name} to merge.")
    target, head = await target_name(git), await git("rev-parse", "HEAD")
    if await git.is_ancestor(tip, head):
        return None
    if found := await foreign(git, lineage, tip, head):
        raise DeputeError(_refusal_of(found, branch.name, target, head))
    commit = tip if await git.is_ancestor(head, tip) else await _rehearse(branch, target, head, tip, pool)
    merge = Merge(target, head, tip, commit, await branch.tree(commit), await branch.changes(head, commit))
    await _require_clear_way(branch, merge)
    return merge


async def complete(branch: Branch, merge: Merge) -> None:
    """Make the merge with exactly the files that were worked out, or raise and change nothing."""
    git = branch.git
    if (await target_name(git), await git.resolve("HEAD")) != (merge.target, merge.head):
        raise DeputeError(
            f"{merge.target} moved, or was left, while the merge was being checked. Nothing was changed. Merge again."
        )
    await _require_clear_way(branch, merge)
    options = ("--no-edit", "--no-autostash", "--no-overwrite-ignore", "--commit", "--no-squash")
    # Merge by commit id: a tag of the same name would win over the branch, and the branch may have moved.
    merged = await git.try_run("merge", *options, f"--message=Merge branch '{branch.name}'", merge.tip, hooks=True)
    if merged.code:
        if await git.resolve("MERGE_HEAD"):
            await git("merge", "--abort")
        raise DeputeError(
            f"git refused the merge, and nothing was changed:\n{(merged.stderr or merged.stdout).strip()}"
        )
    await _undo_if_altered(branch, merge)


def _refusal_of(found: Foreign, branch: str, target: str, head: str) -> str:
    onto, back = (head[:12], f"--detach {head[:12]}") if target == "HEAD" else (target, shlex.quote(target))
    command = f"{found.removal_command(branch, onto)} && git switch {back}"
    return (
        f"{branch} would bring {found.amount} into {target}. Nothing was changed.\n{found.listing}\n"
        f"The work stands on another branch, or on history that {target} no longer has. "
        f"To take only the work's commits, run `{command}`, and merge again. "
        f"To take the others too, run `git merge {branch}`."
    )


async def _rehearse(branch: Branch, target: str, head: str, tip: str, pool: Pool) -> str:
    """Merge in a scratch worktree and return the commit.

    In the checkout, `merge --abort` could lose uncommitted work.
    """
    try:
        async with pool.borrow("check", head) as scratch:
            merged = await scratch.git.try_run("merge", "--no-commit", "--no-ff", tip)
            if conflicts := await scratch.git.conflicts():
                raise DeputeError(
                    f"{branch.name} conflicts with {target} in {', '.join(conflicts)}. Nothing was changed. "
                    f"To resolve it yourself, run `git merge {branch.name}`."
                )
            if merged.code:
                raise DeputeError(f"git refused the merge, and nothing was changed:\n{merged.complaint}")
            tree = await scratch.git("write-tree")
    finally:
        await pool.remove(even_owned=False)
    return await branch.git("commit-tree", "--no-gpg-sign", "-p", head, "-p", tip, "-m", "For checks", tree)


async def _require_clear_way(branch: Branch, merge: Merge) -> None:
    """Refuse a merge that would overwrite the user's files. Git protects ignored ones only in a fast-forward."""
    git = branch.git
    if await git.resolve("MERGE_HEAD"):
        raise DeputeError("Another merge is under way here. Finish it, or run `git merge --abort`.")
    changes = merge.changes
    present = [path for path, status in changes.items() if status == "A" and os.path.lexists(git.folder / path)]
    if ignored := git.ignored(present):
        raise DeputeError(
            f"{branch.name} would overwrite {', '.join(ignored)}, which git ignores here. Nothing was changed. "
            "Move that aside, and merge again."
        )
    status = await git.paths("status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules")
    if unsaved := [line[3:] for line in status if line[3:] in changes and not line.startswith(" D")]:
        raise DeputeError(
            f"{branch.name} would overwrite what is not committed in {listed(unsaved, 10)}. Nothing was changed. "
            "Commit or stash that, and merge again."
        )


async def _undo_if_altered(branch: Branch, merge: Merge) -> None:
    """Undo the merge if its files differ from the rehearsal's, as a branch's `mergeOptions` can make them."""
    git = branch.git
    made = await git("rev-list", "--first-parent", "--merges", "--parents", f"{merge.head}..HEAD")
    for commit, first, second, *_ in map(str.split, made.splitlines()):
        if second == merge.tip and await branch.tree(commit) != merge.tree:
            await git("reset", "--quiet", "--keep", first)
            raise DeputeError(
                f"git's merge into {merge.target} gave other files than were checked, so it was undone. "
                f"Look at `git config branch.{merge.target}.mergeOptions`, and merge again."
            )
