"""The files of a checkout in which a person has worked: their own, or a worktree that depute lent them."""

from pathlib import Path

from depute.config import Settings
from depute.errors import UsageError
from depute.workspace import capture, git, leaks, untracked
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.worktrees.worktree import Worktree


async def capture_checkout(folder: Path, location: Location, settings: Settings, base: str = "HEAD") -> str:
    """The tree of the checkout that holds `folder`, as it now is. Its index is not touched."""
    found = git.discover(folder) if folder.is_dir() else None
    if found is None or found[1] != location.git_dir:
        raise UsageError(f"{folder} is not a checkout of this repository. Give the path of one, or of a worktree.")
    root = found[0]
    checkout = Git(root)
    reports = [check.junit for check in settings.checks.values() if check.junit]
    copied = await untracked.listed(location.root, settings)
    unwanted = [*reports, *copied]
    if root.is_relative_to(location.worktrees_folder.resolve()):
        unwanted += Worktree(root, location, settings).extras
    index = root / await checkout("rev-parse", "--git-path", "index")
    captured = await capture.capture(checkout, index, unwanted, banned=copied, base=base)
    if captured.refused:
        raise UsageError(f"git cannot add {git.readable(', '.join(captured.refused))} in {root}. Mend or remove that.")
    if captured.leaks:
        raise UsageError(
            f"The change in {root} holds a secret, or the note that depute left in place of one, in "
            f"{leaks.described(captured.leaks)}. Take that out."
        )
    return captured.tree
