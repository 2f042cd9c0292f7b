"""Which project a folder belongs to, and where depute keeps things for it."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from depute.errors import UsageError
from depute.workspace import consent, git, identity, worktree_links
from depute.workspace.identity import Seat

if TYPE_CHECKING:
    from depute.config import ClusterSettings


@dataclass(frozen=True)
class Location:
    root: Path
    """The top of the checkout, or outside a repository the folder itself."""
    git_dir: Path | None
    """The git directory that all of the repository's worktrees share."""

    @cached_property
    def cluster(self) -> "ClusterSettings | None":
        """`status` has no time to load the settings, unless they mention one."""
        settings = self.root / "depute.toml"
        if not (settings.is_file() and b"cluster" in settings.read_bytes()):
            return None
        from depute.workspace import trusted_settings

        return trusted_settings.load(self, "cluster").cluster

    @property
    def journal(self) -> Path | str:
        if self.cluster:
            return self.cluster.journal_url
        if self.foreign_journal():
            _ = self.identity  # It needs consent, and from then on the journal is the user's own.
        return self.journal_folder

    def foreign_journal(self) -> list[consent.Permission]:
        """The permission for a journal that came with a plain folder. Its runs have pinned what nobody here saw."""
        file = self.journal_folder / "journal.db"
        if self.git_dir or not file.exists() or ((name := self._seat.name) and identity.last_seen(name)):
            return []
        effect = "holds runs that were not started here. Taking one up obeys its own settings, scripts and paths"
        # No archive can set this time, so another download at the same path asks again.
        value = {"arrived": time.ctime(file.stat().st_ctime)}
        return [consent.Permission(".depute/journal", value, "", effect)]

    @property
    def journal_folder(self) -> Path:
        # Inside the git directory, `git clean` can't reach it.
        return self.git_dir / "depute" if self.git_dir else self.root / ".depute" / "journal"

    @property
    def top(self) -> Path:
        """The folder that holds the repository itself, and that a person would rename or copy."""
        if self.git_dir is None:
            return self.root
        return self.git_dir.parent if self.git_dir.name == ".git" else self.git_dir

    @cached_property
    def identity(self) -> str:
        """The name that follows this repository when it moves, and that no clone or copy shares. Asking may make it."""
        consent.require(self, self.foreign_journal())
        return identity.claim(self._seat, self.git_dir)

    @property
    def has_state(self) -> bool:
        """Whether depute may have kept anything for this repository in the state folders."""
        worktrees = identity.state_home() / "worktrees"
        return bool(self._seat.name or (self.git_dir and worktree_links.links(self.git_dir, worktrees)))

    def state_folder(self, kind: str) -> Path:
        """This repository's folder for one kind of state, outside the user's tree. The folder is not made."""
        return identity.state_home() / kind / self.identity

    @property
    def worktrees_folder(self) -> Path:
        """Outside the user's tree, with a folder for each run."""
        return self.state_folder("worktrees")

    @property
    def output_folder(self) -> Path:
        """For commands' output that is too long for a model."""
        return self.state_folder("output").resolve()

    def checkout(self, known: Path) -> Path:
        """One that a run has recorded. This one, if that is gone, is another repository's or may be another host's."""
        if known == self.root or self.cluster or self.git_dir is None or not known.is_dir():
            return self.root
        return known if locate(known) == Location(known, self.git_dir) else self.root

    def require_repository(self) -> None:
        if self.git_dir is None:
            raise UsageError(f"{self.root} is not in a git repository. Run `git init` and commit your files.")

    @property
    def _seat(self) -> Seat:
        if self.git_dir is None:
            return Seat.at(self.root, self.journal_folder / "identity")
        # Beside the journal's folder, because a damaged journal is moved aside.
        return Seat.at(self.top, self.git_dir / "depute-identity")


def locate(folder: Path) -> Location:
    found = git.discover(folder)
    return Location(*found) if found else Location(folder.resolve(), None)
