"""Telling a person's own files, in a folder that `depute open` gave them, from those that tools made there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from wcmatch import glob

from depute.workspace import untracked
from depute.workspace.capture import is_litter
from depute.workspace.worktrees.worktree import Worktree

POOL_SUFFIX = "-open"

_INNER_CACHES = (".cache", ".vite", ".vite-temp")
"""Where test runners and bundlers write, inside node_modules."""


@dataclass(frozen=True)
class UnsavedFiles:
    """What is in an opened folder and in no commit."""

    own: list[Path]
    """The files that were made, changed or moved in after the folder was set up, but for caches and reports."""
    rebuildable: list[Path]
    """Caches, and what `setup` made, where none of `own` is inside."""

    @classmethod
    async def of(cls, worktree: Worktree) -> Self:
        """Sort the unsaved files of an opened folder. Its tracked files must have been saved already."""
        tree = await worktree.capture(only_to_compare=True)
        saved = set(map(Path, await worktree.git.paths("ls-tree", "-r", "--name-only", tree)))
        installed = set(map(Path, worktree.installed))
        given = {*saved, *map(Path, worktree.extras)}
        own, caches = [], []

        @cache
        def was_moved_in(folder: Path) -> bool:
            """Whether a folder was moved here. `mv` changes the folder's ctime, and no time of the files inside."""
            status = (worktree.folder / folder).lstat()
            return status.st_mtime < worktree.assigned_at < status.st_ctime

        def is_own(path: Path) -> bool:
            if given.isdisjoint([path, *path.parents]) or _changed_at(worktree.folder / path) > worktree.assigned_at:
                return True
            return any(map(was_moved_in, path.parents[:-1]))

        for path, is_cache in _entries(worktree.folder, Path(), installed):
            if is_cache or glob.globmatch(path, worktree.reports, flags=untracked.GLOB_FLAGS):
                caches.append(path)
            elif path not in saved and is_own(path):
                own.append(path)
        needed = {each for path in (*own, *saved) for each in (path, *path.parents)}
        return cls(sorted(own), sorted({*caches, *installed} - needed))

    def free(self, folder: Path) -> None:
        untracked.discard(map(str, self.rebuildable), folder)


def _changed_at(path: Path) -> float:
    """When a file arrived or changed.

    That is its ctime, since `mv` keeps the mtime, unless uv or pnpm hard-links it.
    """
    status = path.lstat()
    return status.st_mtime if status.st_nlink > 1 else status.st_ctime


def _entries(root: Path, folder: Path, installed: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file and cache folder, and whether it is a cache.

    Installed packages are listed too, since people patch them.
    """
    for entry in list(os.scandir(root / folder)):
        path = folder / entry.name
        if entry.name == ".git" and not entry.is_dir():
            continue
        is_installation = path in installed and (entry.name == "node_modules" or (root / path / "pyvenv.cfg").exists())
        is_inner_cache = folder.name == "node_modules" and entry.name in _INNER_CACHES
        if is_inner_cache or (is_litter(root / path) and not is_installation):
            yield path, True
        elif entry.is_dir(follow_symlinks=False):
            yield from _entries(root, path, installed)
        else:
            yield path, False
