"""What must be known of a worktree after a crash. It is kept beside the folder, out of an agent's reach."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from depute.atomic_write import save


@dataclass
class WorktreeState:
    """A worktree's owner, and the files in it that depute or `setup` put there."""

    git_dir: str = ""
    owner: str | None = None
    manifests: str | None = None
    """The fingerprint of a `setup` that succeeded."""
    installed: list[str] = field(default_factory=list)
    """The untracked paths that `setup` made."""
    sources: list[str] = field(default_factory=list)
    """The tracked paths that `setup` made copies of."""
    copied: list[str] = field(default_factory=list)
    reports: list[str] = field(default_factory=list)
    set_up_inside: dict[str, str] = field(default_factory=dict)
    """The files in submodules that differed from their commits before the agent began, each with its size and time."""
    is_watched: bool = False
    """Whether the worktree may hold an agent's files that a capture would not include, such as ignored ones."""
    assigned_at: float = 0
    """When the worktree was given to its owner. Files that have changed since then are the owner's."""
    pool: str = ""
    """The pool that the worktree belongs to, if that is no longer the one in whose folder it was made."""
    set_up_at: float = 0
    setup_seconds: float = 0
    is_setup_due: bool = False
    """Whether an agent has been given the worktree with `setup` put off until its first command."""
    before_setup: list[str] | None = None
    """While such a `setup` runs, the untracked paths that the agent had made by then."""
    megabytes: float = 0
    """The worktree's size when it was last put by for the next work."""

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            return cls(**json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError):
            return cls()

    def save(self, file: Path) -> None:
        save(file, json.dumps(asdict(self)).encode(), durable=True)
