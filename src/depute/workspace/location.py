"""Finds the project that a folder belongs to, and the journal that the project's runs use."""

import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from depute.workspace import consent, git, identity
from depute.workspace.project import Project

if TYPE_CHECKING:
    from depute.config import ClusterSettings


class Location(Project):
    """A project together with its journal, which is local or a cluster's. Using either may need the user's consent."""

    @cached_property
    def cluster(self) -> "ClusterSettings | None":
        """The `[cluster]` settings. Without them depute.toml is not parsed, which keeps `status` quick."""
        settings = self.root / "depute.toml"
        if not (settings.is_file() and b"cluster" in settings.read_bytes()):
            return None
        from depute.workspace import trusted_settings

        return trusted_settings.load(self, "cluster").cluster

    @property
    def journal(self) -> Path | str:
        """The journal's folder, or on a cluster its database's URL."""
        if self.cluster:
            return self.cluster.journal_url
        if self.foreign_journal():
            _ = self.identity  # This asks for consent, and from then on the journal is the user's own.
        return self.journal_folder

    def foreign_journal(self) -> list[consent.Permission]:
        """The permission needed for a journal that came with a plain folder, whose runs pin settings unseen here."""
        file = self.journal_folder / "journal.db"
        if self.git_dir or not file.exists() or ((name := self._place.name) and identity.last_seen(name)):
            return []
        effect = "holds runs that were not started here. Taking one up obeys its own settings, scripts and paths"
        # No archive can set this time, so another download at the same path asks again.
        value = {"arrived": time.ctime(file.stat().st_ctime)}
        return [consent.Permission(".depute/journal", value, "", effect)]

    @cached_property
    def identity(self) -> str:
        consent.require(self, self.foreign_journal())
        return super().identity

    def checkout(self, recorded: Path) -> Path:
        """The checkout that a run recorded, if that is still one of this repository's here. Otherwise this one."""
        if recorded == self.root or self.cluster or self.git_dir is None or not recorded.is_dir():
            return self.root
        return recorded if locate(recorded) == Location(recorded, self.git_dir) else self.root


def locate(folder: Path) -> Location:
    found = git.discover(folder)
    return Location(*found) if found else Location(folder.resolve(), None)
