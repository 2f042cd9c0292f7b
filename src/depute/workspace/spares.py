"""Spare copies of a person's files that git does not hold. A copy stays only if its original changes or goes."""

import filecmp
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from depute.workspace.capturing import is_litter
from depute.workspace.location import Location
from depute.workspace.uncommitted import LARGEST_FILE, MOST_BYTES, MOST_FILES


@dataclass
class Gaps:
    """What has no full copy, by its path in the checkout."""

    linked: list[str] = field(default_factory=list)
    """Large files that have a hard link. That outlasts their deletion or replacement, but not a write in place."""
    missed: list[str] = field(default_factory=list)


def folder_of(location: Location) -> Path:
    """Beside the journal, so that agents can't see or delete it, and no secret in an ignored file enters git."""
    return location.journal_folder / "spares"


def make(root: Path, tops: Iterable[Path], is_wanted: Callable[[Path], bool], folder: Path) -> Gaps:
    """Copy the files at and below `tops` into `folder`, nearest first, as far as the bounds allow."""
    pending, gaps = deque(sorted(tops, key=Path.is_dir)), Gaps()
    files, room = 0, MOST_BYTES
    while pending and files < MOST_FILES:
        path = pending.popleft()
        if path.name == ".git" or not is_wanted(path):
            continue
        name = path.relative_to(root)
        # What can't be read can't be saved, and what has gone meanwhile need not be.
        with suppress(PermissionError, FileNotFoundError):
            if path.is_symlink() or (path != root and is_litter(path)):
                continue
            if path.is_dir():
                pending += sorted(path.iterdir(), key=lambda child: (os.path.isdir(child), child))  # noqa: PTH112
            elif path.is_file() and (size := path.stat().st_size):
                files += 1
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                if size <= min(LARGEST_FILE, room):
                    shutil.copy2(path, folder / name)
                    room -= size
                else:
                    (gaps.linked if _link(path, folder / name) else gaps.missed).append(str(name))
    gaps.missed += sorted({path.relative_to(root).parts[0] for path in pending if is_wanted(path)})
    return gaps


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


def _link(path: Path, link: Path) -> bool:
    try:
        link.hardlink_to(path)
    except OSError:  # Another file system, or one without links.
        return False
    return True


def _is_same(copy: Path, original: Path) -> bool:
    try:
        return copy.samefile(original) or filecmp.cmp(copy, original, shallow=False)
    except OSError:
        return False
