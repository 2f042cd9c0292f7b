"""Bringing a work's branch into the user's own: the only change that depute makes to their checkout."""

import os

from depute.errors import DeputeError
from depute.workspace.branch import Branch
from depute.workspace.pool import Pool


async def merge(branch: Branch, pool: Pool) -> str:
    """Merge it whole or change nothing, and say what happened."""
    git = branch.git
    tip = await git.resolve(f"refs/heads/{branch.name}")
    if tip is None:
        raise DeputeError(f"There is no branch {branch.name} to merge.")
    target = await git("branch", "--show-current") or "HEAD"
    if await git.is_ancestor(tip, "HEAD"):
        return f"{target} already has everything on {branch.name}."
    if await git.resolve("MERGE_HEAD"):
        raise DeputeError("Another merge is under way here. Finish it, or run `git merge --abort`.")
    forward = await git.is_ancestor("HEAD", tip)
    if not forward and (conflicts := await _rehearse(branch, tip, pool)):
        raise DeputeError(
            f"{branch.name} conflicts with {target} in {', '.join(conflicts)}. Nothing was changed. "
            f"To resolve it yourself, run `git merge {branch.name}`."
        )
    if ignored := await _ignored_in_the_way(branch, tip):
        raise DeputeError(
            f"{branch.name} would overwrite {', '.join(ignored)}, which git ignores here. Nothing was changed. "
            "Move that aside, and merge again."
        )
    options = ("--no-edit", "--no-autostash", "--no-overwrite-ignore", "--commit", "--no-squash")
    # By its commit, because a tag of the same name would win over the branch.
    merged = await git.attempt("merge", *options, f"--message=Merge branch '{branch.name}'", tip, hooks=True)
    if merged.code:
        if await git.resolve("MERGE_HEAD"):
            await git("merge", "--abort")
        raise DeputeError(
            f"git refused the merge, and nothing was changed:\n{(merged.stderr or merged.stdout).strip()}"
        )
    unchecked = "" if forward else f" {target} had moved on, so the checks have not run on the merged files."
    return f"Merged {branch.name} into {target}.{unchecked}"


async def _ignored_in_the_way(branch: Branch, tip: str) -> list[str]:
    """Git honours `--no-overwrite-ignore` only in a fast-forward."""
    added = await branch.git.paths("diff", "--name-only", "--no-renames", "--diff-filter=A", f"HEAD...{tip}")
    return branch.git.ignored(path for path in added if os.path.lexists(branch.git.folder / path))


async def _rehearse(branch: Branch, tip: str, pool: Pool) -> list[str]:
    """The paths that would conflict. `merge --abort` can lose uncommitted work, so this is found out elsewhere."""
    try:
        async with pool.borrow("check", await branch.git("rev-parse", "HEAD")) as scratch:
            await scratch.git.attempt("merge", "--no-commit", "--no-ff", tip)
            return await scratch.git.conflicts()
    finally:
        await pool.remove(even_owned=False)
