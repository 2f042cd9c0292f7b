"""Telling the ignored files that an agent meant to make from build products and caches."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from wcmatch import glob

from depute.workspace import capture
from depute.workspace.git import Git
from depute.workspace.sandbox.git_view import GitView
from depute.workspace.untracked import GLOB_FLAGS
from depute.workspace.worktrees.worktree import Worktree


def existing(folder: Path, names: Iterable[str]) -> set[str]:
    """Those of `names` that are files in `folder`, as git would name them."""
    top, found = folder.resolve(), set()
    for name in names:
        if "\0" not in name and os.path.lexists(path := top / name):
            path = Path(os.path.realpath(path.parent), path.name)
            if path.is_relative_to(top) and (path.is_symlink() or path.is_file()):
                found.add(path.relative_to(top))
    return {str(path) for path in found if ".git" not in path.parts}


def planned(worktree: Worktree, names: Iterable[str], written: set[str]) -> Iterator[str]:
    """The files that a plan's list stands for. A folder stands for its files only if git ignores it whole.

    A pattern that starts with `**` reaches every build product, so it stands only for files that are `written`.
    """
    for name in map(os.path.normpath, names):
        if "\0" in name or name.partition("/")[0] in ("", ".", ".."):
            continue
        if not os.path.lexists(path := worktree.folder / name):
            if not name.endswith("*"):
                found = glob.glob(name, root_dir=worktree.folder, flags=GLOB_FLAGS)
                yield from _without_litter(worktree, written.intersection(found) if name.startswith("**") else found)
        elif not path.is_dir():
            yield name
        elif worktree.git.ignored([f"./{name}/"]):
            yield from _without_litter(worktree, [str(each.relative_to(worktree.folder)) for each in path.rglob("*")])


async def staged(worktree: Worktree, tree: str, repositories: dict[str, Path]) -> list[str]:
    """The files that were given to `git add`, in the worktree or in a repository inside it, and that `tree` lacks."""
    found = []
    for index in (worktree.git_dir / "index", GitView(worktree.git_dir.parent.parent, worktree.git_dir).index):
        found += await _read(worktree.git, index, "diff-index", "--cached", "--name-only", "--diff-filter=A", tree)
    for folder, store in repositories.items():
        found += [f"{folder}/{name}" for name in await _read(worktree.git, store / "index", "ls-files")]
    return _without_litter(worktree, found)


async def unexplained(worktree: Worktree) -> list[str]:
    """The ignored files and folders that are neither caches nor put there by depute."""
    found = await worktree.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    # Git also lists a folder that is not ignored itself but holds only ignored files. Drop those.
    own = [path.removeprefix("./") for path in worktree.git.ignored(f"./{path}" for path in found)]
    return [path for path in _without_litter(worktree, own) if not is_within(path, worktree.extras)]


def is_within(path: str, tops: Iterable[str]) -> bool:
    return any(map(Path(path).is_relative_to, tops))


async def _read(git: Git, index: Path, command: str, *args: str) -> list[str]:
    """Run a git command on another index. The result is empty if an agent has deleted or damaged that index."""
    if not index.is_file():
        return []
    done = await Git(git.folder, {**git.env, "GIT_INDEX_FILE": str(index)}).try_run(command, "-z", *args)
    return list(filter(None, done.stdout.split("\0")))


def _without_litter(worktree: Worktree, paths: Iterable[str]) -> list[str]:
    def is_litter(path: Path) -> bool:
        return any(capture.is_litter(worktree.folder / each) for each in [path, *path.parents[:-1]])

    return [path for path in paths if not is_litter(Path(path))]
