"""The untracked files, such as `.env`, that a worktree is given from the user's checkout."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from wcmatch import glob

from depute.concurrency import in_thread
from depute.config import Settings
from depute.workspace.capture import CACHES
from depute.workspace.git import Git, GitError

GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE

INCLUDE_FILE = ".worktreeinclude"
"""Claude Code's list of the same, in the syntax of .gitignore."""


async def listed(checkout: Path, settings: Settings) -> list[str]:
    """The files to copy from the checkout. Tracked ones are excluded, or a file that a task deleted would come back."""
    return await untracked(Git(checkout), await in_thread(named, checkout, settings), checkout)


def named(checkout: Path, settings: Settings) -> list[str]:
    """The files and folders that `copy` and the include file name, tracked or not."""
    matched = glob.glob(settings.workspace.copied, root_dir=checkout, flags=GLOB_FLAGS)
    return [name for name in [*map(os.path.normpath, matched), *_included(checkout)] if _is_within(name)]


async def untracked(git: Git, names: list[str], checkout: Path) -> list[str]:
    """The `names` that `git` doesn't track.

    A partly tracked folder is replaced by its untracked entries in `checkout`.
    """
    if not names:
        return []
    tracked = set(await git.paths("ls-files"))
    folders = {str(folder) for each in {path.rpartition("/")[0] for path in tracked} for folder in _down_to(each)}
    pending, found = list(names), set()
    while pending:
        if (name := pending.pop()) in folders and (checkout / name).is_dir():
            pending += (f"{name}/{child.name}" for child in (checkout / name).iterdir())
        elif name not in tracked and name not in folders:
            found.add(name)
    return sorted(found)


def copy(names: Iterable[str], checkout: Path, folder: Path) -> None:
    for name in names:
        source, target = checkout / name, folder / name
        if not (source.exists() and target.parent.resolve().is_relative_to(folder.resolve())):
            continue
        discard([name], folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy2(source, target)


def discard(names: Iterable[str], folder: Path) -> None:
    """Delete these paths, but never through a link that leads out of `folder`."""
    for path in (folder / name for name in names):
        if not path.parent.resolve().is_relative_to(folder.resolve()):
            continue
        if path.is_dir() and not path.is_symlink():
            delete_folder(path)
        elif os.path.lexists(path):
            path.unlink()


def delete_folder(folder: Path) -> None:
    """Delete a folder, even one with read-only folders inside, as Go's module cache has."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        folder.chmod(0o700)
        for parent, children, _ in os.walk(folder):
            for child in (Path(parent, name) for name in children):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(folder)


def _included(checkout: Path) -> list[str]:
    """The files that the include file names. As in Claude Code, a file must be both listed there and ignored."""
    if not (checkout / INCLUDE_FILE).is_file():
        return []
    git = Git(checkout)
    found = git.run_sync("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    if found.code:
        raise GitError(f"git cannot use {checkout / INCLUDE_FILE}: {found.complaint}")
    matched = found.stdout.split("\0")[:-1]
    own = [f"./{path}" for path in matched if not path.endswith("/") and set(CACHES).isdisjoint(path.split("/"))]
    return [path.removeprefix("./") for path in git.ignored(own)]


def _is_within(name: str) -> bool:
    return name.partition("/")[0] not in ("", ".", "..", ".git")


def _down_to(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents]
