"""A repository's identity: the name of its state folders, which follows it when it moves, and which no copy shares.

The name is in a file inside the repository, so a fresh clone has none. A copy has that file too, so the user's state
folder also keeps a record of where the repository with that name was last seen.
"""

import fcntl
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs.unix import Unix

from depute.atomic_write import save
from depute.workspace import worktree_links

NAME = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class Place:
    """Where a repository is on disk."""

    top: Path
    """The repository's top folder, which is what a person would rename or copy."""
    file: Path
    """The file that holds the repository's identity."""
    inode: int
    """The inode of that file's folder. A rename keeps it, and a copy does not."""

    @classmethod
    def at(cls, top: Path, file: Path) -> Self:
        with suppress(OSError):
            return cls(top, file, file.parent.stat().st_ino)
        return cls(top, file, 0)

    @property
    def name(self) -> str | None:
        with suppress(OSError):
            found = NAME.fullmatch(self.file.read_text(errors="replace").strip())
            return found[0] if found else None
        return None


def state_home() -> Path:
    """The folder of depute's own state: `$XDG_STATE_HOME/depute`, or `~/.local/state/depute`.

    That holds on macOS too. Its usual folder has a space in its path, which breaks many Makefiles in a worktree.
    """
    home = Unix("depute").user_state_path
    if sys.platform == "darwin" and not home.exists():
        _move_in(Path.home() / "Library/Application Support/depute", home)
    return home


def _move_in(old: Path, new: Path) -> None:
    """Move the state that format 1 kept on macOS. A link stays behind, because git's records hold the old path."""
    if old.is_dir() and not old.is_symlink():
        new.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Another process has just moved it.
            old.rename(new)
            old.symlink_to(new)


def claim(place: Place, git_dir: Path | None) -> str:
    """The identity of the repository here. One that has none, or that is a copy of another, is given a new one."""
    if (name := place.name) and last_seen(name) == place:
        return name
    with locked():
        place.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        place = Place.at(place.top, place.file)
        name = place.name if place.name and holder(place.name, place) in (place, None) else None
        strays = _own_worktrees(git_dir, name) if git_dir else []
        if name is None:
            name = _inherited_name(strays) or uuid.uuid4().hex[:12]
            save(place.file, f"{name}\n".encode(), durable=True)
        for stray in strays:
            stray.move_to(state_home() / "worktrees" / name)
        save(_record(name), json.dumps([str(place.top), str(place.file), place.inode]).encode(), durable=True)
    return name


def last_seen(name: str) -> Place | None:
    with suppress(OSError, ValueError):
        top, file, inode = json.loads(_record(name).read_bytes())
        return Place(Path(top), Path(file), inode)
    return None


def holder(name: str, claimant: Place | None = None) -> Place | None:
    """Where the repository with this identity now is: the original if it can be found, or else its best successor.

    A successor is a repository restored at the same path, or the `claimant`, which may have been moved from another
    disk.
    """
    if (last := last_seen(name)) is None:
        return None
    nearest = [place for place in (Place.at(last.top, last.file), claimant) if place and place.name == name]
    if claimant and nearest and nearest[0].file.parent.samefile(claimant.file.parent):
        nearest = [claimant]  # One folder, reached by two paths.
    originals = (place for place in _with_neighbours(nearest, last) if place.inode == last.inode and place.name == name)
    return next(originals, None) or next(iter(nearest), None)


def recorded() -> set[str]:
    return {path.stem for path in _records().glob("*.json") if NAME.fullmatch(path.stem)}


def forget(name: str) -> None:
    _record(name).unlink(missing_ok=True)


@contextmanager
def locked() -> Iterator[None]:
    """Keeps other processes from giving out, moving or forgetting an identity."""
    _records().mkdir(parents=True, exist_ok=True)
    descriptor = os.open(_records(), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _with_neighbours(places: list[Place], last: Place) -> Iterator[Place]:
    """These places, and then each sibling folder, to which the repository may have been renamed."""
    yield from places
    with suppress(OSError):
        for top in last.top.parent.iterdir():
            with suppress(OSError):
                yield Place.at(top, top / last.file.relative_to(last.top))


def _own_worktrees(git_dir: Path, name: str | None) -> list[worktree_links.Link]:
    """This repository's worktrees that are filed under another identity.

    Its records of other repositories' are dropped.
    """
    own = []
    for link in worktree_links.links(git_dir, state_home() / "worktrees"):
        if link.project == name:
            continue
        if holder(link.project) or link.leads_elsewhere:
            # The record came with a copy. If it stayed, `git worktree repair` would take the worktree from the
            # original.
            link.drop()
        elif link.folder.is_dir():
            own.append(link)
    return own


def _inherited_name(own: list[worktree_links.Link]) -> str | None:
    """The name of a state folder that holds only this repository's worktrees. Adopting that name saves moving them."""
    folders = {link.folder for link in own}
    projects = sorted({folder.parent.parent for folder in folders})
    tracked = {each.name: {path.with_suffix("") for path in each.glob("*/*-*/")} for each in projects}
    return next((name for name, found in tracked.items() if NAME.fullmatch(name) and found <= folders), None)


def _records() -> Path:
    return state_home() / "repositories"


def _record(name: str) -> Path:
    return _records() / f"{name}.json"
