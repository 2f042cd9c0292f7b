"""What may be written, only read, or not seen from one folder. The sandbox and the file tools both keep to it."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import platformdirs

from depute.config import WorkspaceSettings
from depute.workspace import places
from depute.workspace.location import Location

Access = Literal["write", "read", "none"]

# In the user's own checkout an agent may commit and tag. These would run outside the sandbox, or are depute's.
_KEPT_IN_GIT = ("config", "config.worktree", "hooks", "refs/depute", "refs/heads/depute")


@dataclass(frozen=True)
class Bounds:
    rules: Mapping[Path, Access] = field(default_factory=dict)
    """By real path. The rule nearest to a path holds for it, and with none it can be read."""

    @classmethod
    def of(cls, folder: Path, location: Location, settings: WorkspaceSettings, env: Mapping[str, str]) -> Self:
        folder = folder.resolve()
        secrets = " ".join([places.CREDENTIALS, places.SOCKETS, *places.LOGINS.values(), "~/.claude.json"])
        state = platformdirs.user_state_path("depute")
        # Any of these may lie in the temporary folder.
        guarded = [Path.home(), Path(sys.prefix), Path(__file__).parent.parent, *_checkouts(location)]
        outside = [path for path in map(_real, guarded) if not path.is_relative_to(folder)]
        return (
            cls()
            .granting("read", (path for path in outside if not path.is_relative_to(_real(state))))
            .granting("write", [*places.paths_of(places.TEMPORARY, env), *places.caches(env)])
            .granting("none", [*places.paths_of(secrets, env), *_terminal_sockets(env)])
            .granting("none", [state, places.private_folder()])
            .granting("read", [*filter(None, [location.git_dir]), *places.paths_of(places.SKILLS, env)])
            .granting("read", [location.root, *named(settings.readable, location.root, env)])
            .granting("write", [folder, *named(settings.writable, location.root, env)])
            .granting("none", [location.journal_folder])
        )

    def granting(self, access: Access, paths: Iterable[Path]) -> Self:
        return type(self)({**self.rules, **dict.fromkeys(map(_real, paths), access)})

    def committing_in(self, git_dir: Path) -> Self:
        """For a thread that works in the user's own checkout."""
        return self.granting("write", [git_dir]).granting("read", (git_dir / name for name in _KEPT_IN_GIT))

    def access(self, path: Path) -> Access:
        """For a real path."""
        name, by_name = str(path), self._by_name
        while name not in by_name and name not in ("/", ""):
            name = os.path.dirname(name)  # noqa: PTH120
        return by_name.get(name, "read")

    @cached_property
    def _by_name(self) -> dict[str, Access]:
        return {str(path): access for path, access in self.rules.items()}

    def hidden_in(self, folder: Path) -> list[Path]:
        return [path for path, access in self.rules.items() if access == "none" and folder in path.parents]


def named(templates: Iterable[str], root: Path, env: Mapping[str, str]) -> list[Path]:
    """Paths from the settings. A relative one starts at the top of the checkout."""
    return [root / path for template in templates if (path := places.path_of(template, env))]


def _checkouts(location: Location) -> Iterator[Path]:
    if location.git_dir is None:
        return
    if location.git_dir.name == ".git":
        yield location.git_dir.parent
    for record in location.git_dir.glob("worktrees/*/gitdir"):
        with suppress(OSError):  # It is being added or removed.
            if pointer := os.fsdecode(record.read_bytes()):
                yield (record.parent / pointer).parent


def _terminal_sockets(env: Mapping[str, str]) -> list[Path]:
    """Whoever reaches the user's tmux can type into their shell."""
    return [Path(env["TMUX"].partition(",")[0])] if env.get("TMUX") else []


def _real(path: Path) -> Path:
    return places.as_path(os.path.realpath(path))
