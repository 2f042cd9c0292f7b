"""The paths by which a worktree and git's record of it find each other, and mending them after either has moved."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from depute.workspace.git import Git
from depute.workspace.worktree_state import WorktreeState


@dataclass(frozen=True)
class Link:
    """A worktree, paired with git's record of it."""

    record: Path
    """The worktree's folder in the repository's git directory."""
    folder: Path
    """The worktree, as in `worktrees/PROJECT/WORK-01/agent-1`."""

    @property
    def project(self) -> str:
        return self.folder.parent.parent.name

    @property
    def leads_elsewhere(self) -> bool:
        """Whether the worktree belongs to another repository, of which this one is a copy."""
        known = WorktreeState.load(self.folder.with_suffix(".json")).git_dir
        return bool(known) and folder_of(Path(known)) == self.folder and not self.record.samefile(known)

    def drop(self) -> None:
        # Git takes a record without this file for no worktree at all, and so never reads half of one.
        (self.record / "gitdir").unlink()
        shutil.rmtree(self.record, ignore_errors=True)

    def move_to(self, project: Path) -> None:
        """File the worktree under another project's folder, unless its place there is taken."""
        target = project.resolve() / self.folder.parent.name / self.folder.name
        if target.exists():
            return
        state = WorktreeState.load(self.folder.with_suffix(".json"))
        state.manifests = None  # What `setup` installed may hold the old path.
        state.save(target.with_suffix(".json"))
        with suppress(FileNotFoundError):
            shutil.copy2(self.folder.with_suffix(".index"), target.with_suffix(".index"))
        self.folder.rename(target)
        Link(self.record, target).mend(Link(Path(state.git_dir), self.folder))
        for suffix in (".json", ".index"):
            self.folder.with_suffix(suffix).unlink(missing_ok=True)

    def mend(self, was: "Link") -> None:
        """Point the worktree and its record at each other, and likewise each of its submodules."""
        _point(self.record / "gitdir", "", self.folder / ".git")
        _point(self.folder / ".git", "gitdir: ", self.record)
        for module in _modules(self.record):
            setting = ("config", f"--file={module / 'config'}", "core.worktree")
            named = Git(Path("/")).run_sync(*setting).stdout.removesuffix("\n")
            inner = Path(os.path.normpath(was.record / module.relative_to(self.record) / named))
            if named and inner.is_relative_to(was.folder):
                inner = self.folder / inner.relative_to(was.folder)
                if inner.resolve() == inner:
                    _point(inner / ".git", "gitdir: ", module)
                    Git(Path("/")).run_sync(*setting, str(inner))


def folder_of(record: Path, was_at: Path | None = None) -> Path | None:
    """The worktree that one of git's records names. A relative path starts where the record `was_at`, if it moved."""
    with suppress(OSError):
        if pointer := os.fsdecode((record / "gitdir").read_bytes()).removesuffix("\n"):
            return ((was_at or record) / pointer).parent.resolve()
    return None


def links(git_dir: Path, worktrees: Path) -> list[Link]:
    """The repository's records of the worktrees that are filed in depute's folder `worktrees`."""
    found = ((record, folder_of(record)) for record in git_dir.glob("worktrees/*"))
    return [
        Link(record, folder) for record, folder in found if folder and folder.parents[2:3] == (worktrees.resolve(),)
    ]


def _modules(git_dir: Path) -> Iterator[Path]:
    """The git directories of its submodules, at any depth."""
    for parent, children, files in os.walk(git_dir / "modules"):
        if "HEAD" in files:
            yield Path(parent)
            children[:] = [name for name in children if name == "modules"]


def _point(file: Path, lead: str, target: Path) -> None:
    """An agent may have deleted the file, or put something else in its place, and that is left alone."""
    if file.is_file() and not file.is_symlink():
        file.write_bytes(os.fsencode(f"{lead}{target}\n"))
