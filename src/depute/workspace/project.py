"""A project's folders: its checkout, its git directory, and the folders in which depute keeps its state."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from depute.errors import UsageError
from depute.workspace import identity, worktree_links
from depute.workspace.identity import Place


@dataclass(frozen=True)
class Project:
    """A git checkout, or a plain folder, that depute works on. Nothing here reads its settings."""

    root: Path
    """The top of the checkout, or outside a repository the folder itself."""
    git_dir: Path | None
    """The git directory that all of the repository's worktrees share."""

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
        """A name that follows the repository when it moves, and that no clone or copy shares. Made on first use."""
        return identity.claim(self._place, self.git_dir)

    @property
    def has_state(self) -> bool:
        """Whether depute may have kept anything for this repository in the state folders."""
        worktrees = identity.state_home() / "worktrees"
        return bool(self._place.name or (self.git_dir and worktree_links.links(self.git_dir, worktrees)))

    def state_folder(self, kind: str) -> Path:
        """This repository's folder for one kind of state, outside the user's tree. The folder is not made."""
        return identity.state_home() / kind / self.identity

    @property
    def worktrees_folder(self) -> Path:
        """The folder that holds each run's pool of worktrees."""
        return self.state_folder("worktrees")

    @property
    def output_folder(self) -> Path:
        """The folder for commands' output that is too long for a model."""
        return self.state_folder("output").resolve()

    def require_repository(self) -> None:
        if self.git_dir is None:
            raise UsageError(f"{self.root} is not in a git repository. Run `git init` and commit your files.")

    @property
    def _place(self) -> Place:
        if self.git_dir is None:
            return Place.at(self.root, self.journal_folder / "identity")
        # Not inside the journal's folder, because a damaged journal is moved aside.
        return Place.at(self.top, self.git_dir / "depute-identity")
