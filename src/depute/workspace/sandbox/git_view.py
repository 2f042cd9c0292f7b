"""A worktree's private view of the repository, for what runs in the sandbox.

Builders commit and switch branches, and hooks stash. In the view all of that works, and none of it reaches the real
refs, objects, index or settings. It is a git directory of its own that borrows the real one's objects.
"""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.workspace.location import Location
from depute.workspace.secrets import credentials

_BORROWED = ("hooks", "info", "modules")
_NOT_KEYS = ("objects", "refs", "logs", "worktrees", "reftable", "lfs", "depute")
_COPIED = ("HEAD", "packed-refs", "shallow", "reftable", "refs/heads")


@dataclass(frozen=True)
class GitView:
    """The private git directory of one worktree."""

    common: Path
    """The real git directory."""
    own: Path
    """The worktree's folder in the real git directory. The view is kept there, and so is removed with the worktree."""

    @classmethod
    def of(cls, folder: Path, location: Location) -> Self | None:
        """None unless `folder` is a linked worktree, and not the one that the user works in."""
        if location.git_dir is None or folder.resolve() == location.root.resolve():
            return None
        try:
            own = (folder / os.fsdecode((folder / ".git").read_bytes()).removeprefix("gitdir: ").rstrip("\n")).resolve()
        except OSError:
            return None
        return cls(location.git_dir, own) if own.parent == location.git_dir / "worktrees" else None

    @property
    def folder(self) -> Path:
        return self.own / "depute-view"

    @property
    def pointer(self) -> Path:
        """What stands in for the worktree's `.git` file."""
        return self.own / "depute-view.git"

    @property
    def index(self) -> Path:
        """The index that commands in the sandbox change."""
        return self.folder / "worktrees" / self.own.name / "index"

    @property
    def _stamp(self) -> Path:
        return self.own / "depute-view.stamp"

    def bring_up_to_date(self) -> None:
        """Remake the view if depute has checked out or staged something since it was made. Otherwise it is kept."""
        state = self._real_state()
        if not (self._stamp.exists() and self._stamp.read_bytes() == state):
            self.make()
            self._stamp.write_bytes(state)

    def follow(self, old_common: Path) -> None:
        """Mend the view's paths after the repository has moved, so that a builder keeps its commits and stashes."""
        if not self._stamp.exists():
            return
        stamp, state = self._stamp.read_bytes(), self._real_state()
        self._stamp.unlink()
        # A move to another disk keeps the index's time of change and HEAD, but not the inode.
        if stamp.split(b" ")[1::2] != state.split(b" ")[1::2]:
            return
        alternates, settings = self.folder / "objects/info/alternates", self.folder / "config"
        # A sandboxed command may have put links here, and nothing is written through one.
        if not all(path.resolve() == path and path.is_file() for path in (alternates, settings, self.pointer)):
            return
        alternates.write_bytes(os.fsencode(f"{self.common / 'objects'}\n"))
        settings.write_bytes(
            settings.read_bytes().replace(quoted(old_common / "config"), quoted(self.common / "config"))
        )
        for link in [*self.folder.iterdir(), *self.folder.glob("refs/*")]:
            name = link.relative_to(self.folder)
            if link.is_symlink() and link.parent.resolve() == link.parent and link.readlink() == old_common / name:
                link.unlink()
                link.symlink_to(self.common / name)
        self.pointer.write_bytes(os.fsencode(f"gitdir: {self.index.parent}\n"))
        self._stamp.write_bytes(state)

    def _real_state(self) -> bytes:
        index = (self.own / "index").stat()
        return f"{index.st_ino} {index.st_mtime_ns} {index.st_ctime_ns} ".encode() + (self.own / "HEAD").read_bytes()

    def make(self) -> None:
        self._stamp.unlink(missing_ok=True)
        if self.folder.exists():
            shutil.rmtree(self.folder)
        worktree = self.index.parent
        for path in (worktree, self.folder / "objects" / "info", self.folder / "refs"):
            path.mkdir(parents=True)
        (self.folder / "objects/info/alternates").write_bytes(os.fsencode(f"{self.common / 'objects'}\n"))
        (self.folder / "config").write_bytes(self._settings())
        for name in _COPIED:
            _copy(self.common / name, self.folder / name)
        for path in self.own.iterdir():
            if path.name == "reftable" or (path.is_file() and not path.name.startswith(self.folder.name)):
                _copy(path, worktree / path.name)
        (worktree / "commondir").write_text("../..\n")
        other_refs = [path for path in (self.common / "refs").iterdir() if path.is_dir() and path.name != "heads"]
        keys = filter_folders(self.common)
        for path in [*other_refs, *(self.common / name for name in _BORROWED), *keys]:
            (self.folder / path.relative_to(self.common)).symlink_to(path)
        for path in keys:
            (worktree / path.name).symlink_to(f"../../{path.name}")
        self.pointer.write_bytes(os.fsencode(f"gitdir: {worktree}\n"))

    def _settings(self) -> bytes:
        """The view's git config. It is a copy, because husky and other tools install themselves with `git config`."""
        real = self.common / "config"
        settings = os.fsencode(credentials.removed_from_file(credentials.read(real)))
        # A relative include resolves only from the real file, so that file is included too.
        return b"[include]\n\tpath = %s\n" % quoted(real) + settings if b"[include" in settings else settings


def filter_folders(common: Path) -> list[Path]:
    """The folders in which filters such as git-crypt keep their keys. A filter looks for one in each git directory."""
    names = set(re.findall(r'(?im)^\s*\[filter "([\w-]+)"]', credentials.read(common / "config")))
    # git-crypt calls the filter of a named key git-crypt-NAME.
    folders = {common / ("git-crypt" if name.startswith("git-crypt") else name) for name in names}
    return [path for path in sorted(folders) if path.is_dir() and path.name not in (*_BORROWED, *_NOT_KEYS)]


def quoted(path: Path) -> bytes:
    """A path in quotes, as git reads it in a setting or in a list of paths."""
    return b'"%s"' % os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def _copy(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # It is optional, or git has just packed or replaced it.
        if source.is_dir():
            target.mkdir()
            for child in source.iterdir():
                _copy(child, target / child.name)
        elif source.suffix != ".lock":
            shutil.copy2(source, target)
