"""Merges a work's branch into the user's current branch, after rehearsing the merge in a scratch worktree."""

import os
import shlex
from dataclasses import dataclass

from depute.errors import DeputeError
from depute.text import listed
from depute.workspace.branches.branch import Branch
from depute.workspace.branches.lineage import Foreign, Lineage, foreign
from depute.workspace.git import Git
from depute.workspace.worktrees.commit import commit_staged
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
    shared: str = ""
    """A commit of the work's branch whose changes the target has in another commit. The merge starts from it."""

    @property
    def is_forward(self) -> bool:
        return self.commit == self.tip


@dataclass(frozen=True)
class Copies:
    """Commits of a work's branch whose changes the target may have, although git sees no kinship."""

    squashed: str = ""
    """The tip that an earlier squash has put into the target."""
    uncommitted: str = ""
    """The commit of the user's uncommitted changes, which they may have committed since."""


async def target_name(git: Git) -> str:
    return await git("branch", "--show-current") or "HEAD"


async def prepare(branch: Branch, lineage: Lineage, pool: Pool, copies: Copies) -> Merge | None:
    """Work out the merge, or raise if it can't be made. None if the target has everything already."""
    git = branch.git
    tip = await git.resolve(f"refs/heads/{branch.name}")
    if tip is None:
        raise DeputeError(f"There is no branch {branch.name} to merge.")
    target, head = await target_name(git), await git("rev-parse", "HEAD")
    if tip == copies.squashed or await git.is_ancestor(tip, head):
        return None
    if found := await foreign(git, lineage, tip, head):
        raise DeputeError(_refusal_of(found, branch.name, target, head))
    commit, shared = (
        (tip, "") if await git.is_ancestor(head, tip) else await _rehearse(branch, target, head, tip, pool, copies)
    )
    merge = Merge(target, head, tip, commit, await branch.tree(commit), await branch.changes(head, commit), shared)
    await _require_clear_way(branch, merge)
    return merge


async def complete(branch: Branch, merge: Merge) -> None:
    """Make the merge with exactly the files that were worked out, or raise and change nothing."""
    git = branch.git
    await _require_as_it_was(branch, merge)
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


async def complete_as_one(branch: Branch, merge: Merge, pool: Pool, message: str, *, is_squash: bool) -> str:
    """Commit the merged files in a scratch worktree, through the user's hooks, and move the target to that commit."""
    try:
        async with pool.borrow("check", merge.head) as scratch:
            if not is_squash:
                await scratch.git("merge", "--no-commit", "--no-ff", "--strategy=ours", merge.tip)
            await scratch.git("read-tree", "--reset", "-u", merge.tree)
            committed = await commit_staged(scratch, message, merge.target if merge.target != "HEAD" else branch.name)
            if not committed.ok:
                raise DeputeError(f"git refused the commit, and nothing was changed:\n{committed.output.strip()}")
            commit = await scratch.git("rev-parse", "HEAD")
    finally:
        await pool.remove(even_owned=True)
    if await branch.tree(commit) != merge.tree:
        raise DeputeError("A commit hook rewrote files that had been checked, so nothing was changed.")

    await _require_as_it_was(branch, merge)
    options = ("--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    if (moved := await branch.git.try_run("merge", *options, commit, hooks=True)).code:
        raise DeputeError(f"git refused the merge, and nothing was changed:\n{moved.complaint}")
    return commit


async def _require_as_it_was(branch: Branch, merge: Merge) -> None:
    if (await target_name(branch.git), await branch.git.resolve("HEAD")) != (merge.target, merge.head):
        raise DeputeError(
            f"{merge.target} moved, or was left, while the merge was being checked. Nothing was changed. Merge again."
        )
    await _require_clear_way(branch, merge)


def _refusal_of(found: Foreign, branch: str, target: str, head: str) -> str:
    onto, back = (head[:12], f"--detach {head[:12]}") if target == "HEAD" else (target, shlex.quote(target))
    command = f"{found.removal_command(branch, onto)} && git switch {back}"
    return (
        f"{branch} would bring {found.amount} into {target}. Nothing was changed.\n{found.listing}\n"
        f"The work stands on another branch, or on history that {target} no longer has. "
        f"To take only the work's commits, run `{command}`, and merge again. "
        f"To take the others too, run `git merge {branch}`."
    )


async def _rehearse(branch: Branch, target: str, head: str, tip: str, pool: Pool, copies: Copies) -> tuple[str, str]:
    """Merge in a scratch worktree and return the commit, with the copy from which the merge started, if any.

    In the checkout, `merge --abort` could lose uncommitted work.
    """
    try:
        async with pool.borrow("check", head) as scratch:
            if shared := await _shared(scratch.git, tip, copies):
                parents = ("-p", head, "-p", shared)
                kin = await scratch.git(
                    "commit-tree", "--no-gpg-sign", *parents, "-m", "For checks", f"{head}^{{tree}}"
                )
                await scratch.git("reset", "--quiet", "--hard", kin)
            merged = await scratch.git.try_run("merge", "--no-commit", "--no-ff", tip)
            if conflicts := await scratch.git.conflicts():
                raise DeputeError(
                    f"{branch.name} conflicts with {target} in {', '.join(conflicts)}. Nothing was changed. "
                    f"`depute sync {branch.name.removeprefix('depute/')}` has a builder resolve that. "
                    f"To resolve it yourself, run `git merge {branch.name}`."
                )
            if merged.code:
                raise DeputeError(f"git refused the merge, and nothing was changed:\n{merged.complaint}")
            tree = await scratch.git("write-tree")
    finally:
        await pool.remove(even_owned=False)
    return await branch.git("commit-tree", "--no-gpg-sign", "-p", head, "-p", tip, "-m", "For checks", tree), shared


async def _shared(scratch: Git, tip: str, copies: Copies) -> str:
    """The copy that the target has, if any. Uncommitted changes count if merging them adds nothing, or conflicts."""
    if copies.squashed and await scratch.is_ancestor(copies.squashed, tip):
        return copies.squashed
    if not copies.uncommitted or await scratch.is_ancestor(copies.uncommitted, "HEAD"):
        return ""
    await scratch.try_run("merge", "--no-commit", "--no-ff", copies.uncommitted)
    adds = await scratch.paths("diff", "--cached", "--name-only", "--diff-filter=u")
    await scratch("reset", "--quiet", "--hard")
    return "" if adds else copies.uncommitted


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
