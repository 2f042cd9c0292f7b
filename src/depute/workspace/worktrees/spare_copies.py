"""Spare copies of a person's files that git does not hold. A copy stays only if its original changes or goes."""

import filecmp
import os
import shutil
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from depute.workspace.capture import is_litter
from depute.workspace.location import Location
from depute.workspace.worktrees.uncommitted import LARGEST_FILE, MOST_BYTES, MOST_FILES


def folder_of(location: Location) -> Path:
    """The folder of spare copies. It is beside the journal, where agents can't reach it, and outside git's objects."""
    return location.journal_folder / "spares"


class Spares:
    """Copies the wanted files at and below `tops` into `folder`, under the same paths that they have in `root`."""

    def __init__(self, root: Path, tops: Iterable[Path], is_wanted: Callable[[Path], bool], folder: Path) -> None:
        self.linked: list[str] = []
        """Large files that got a hard link instead of a copy.

        That survives deletion or replacement, but not an edit in place.
        """
        self.missed: list[str] = []
        """The files, or their top folders, that got neither a copy nor a link."""
        self._root = root
        self._tops = set(tops)
        self._is_wanted = is_wanted
        self._folder = folder
        self._room = MOST_BYTES
        self._started = time.time()

    def make(self) -> None:
        """Make the copies, shallowest first, up to the limits. Caches and installed packages are skipped."""
        pending, files = deque(_files_first(self._tops)), 0
        while pending and files < MOST_FILES:
            path = pending.popleft()
            # What can't be read can't be saved, and what has gone meanwhile need not be.
            with suppress(PermissionError, FileNotFoundError):
                if self._is_passed_over(path):
                    continue
                if path.is_dir():
                    pending += _files_first(path.iterdir())
                elif path.is_file() and path.stat().st_size:
                    files += 1
                    self._add(path)
        rest = filter(self._is_wanted, pending)
        self.missed += sorted({path.relative_to(self._root).parts[0] for path in rest})

    def add_if_lacking(self, path: Path) -> None:
        """Copy a file that is about to be replaced, if `make` skipped it or had no room for it."""
        if self._tops.isdisjoint([path, *path.parents]) or not (self._is_wanted(path) and path.is_file()):
            return
        copy = self._folder / path.relative_to(self._root)
        if path.stat().st_mtime < self._started and not copy.exists():
            self._make_folders_for(path.relative_to(self._root))
            shutil.copy2(path, copy)

    def _is_passed_over(self, path: Path) -> bool:
        is_made_by_tools = path.name == ".git" or (path != self._root and is_litter(path))
        return is_made_by_tools or path.is_symlink() or not self._is_wanted(path)

    def _add(self, path: Path) -> None:
        name, size = path.relative_to(self._root), path.stat().st_size
        self._make_folders_for(name)
        if size <= min(LARGEST_FILE, self._room):
            shutil.copy2(path, self._folder / name)
            self._room -= size
            return
        try:
            (self._folder / name).hardlink_to(path)
        except OSError:  # Another file system, or one without links.
            self.missed.append(str(name))
        else:
            self.linked.append(str(name))

    def _make_folders_for(self, name: Path) -> None:
        """Create a copy's folders with the originals' modes, which `cp -p` applies when the user copies them back."""
        for folder in reversed(name.parents):
            if not (made := self._folder / folder).exists():
                made.mkdir(parents=True, exist_ok=True)
                made.chmod(stat.S_IMODE((self._root / folder).stat().st_mode) | stat.S_IRWXU)


def drop_unneeded(root: Path, folder: Path) -> list[str]:
    """Delete the copies whose originals are as they were. Returns the names of the others."""
    needed = []
    for parent, _, names in os.walk(folder, topdown=False):
        for copy in (Path(parent, name) for name in names):
            name = copy.relative_to(folder)
            if _is_same(copy, root / name):
                copy.unlink()
            else:
                needed.append(str(name))
        with suppress(OSError):
            Path(parent).rmdir()
    return sorted(needed)


def _files_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (os.path.isdir(path), path))  # noqa: PTH112  # It never raises.


def _is_same(copy: Path, original: Path) -> bool:
    try:
        return copy.samefile(original) or filecmp.cmp(copy, original, shallow=False)
    except OSError:
        return False
