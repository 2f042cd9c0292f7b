"""The rules for which paths may be written, only read, or not seen. The sandbox and the file tools both obey them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from depute.config import WorkspaceSettings
from depute.workspace import known_paths
from depute.workspace.identity import state_home
from depute.workspace.location import Location

Access = Literal["write", "read", "none"]

# In the user's own checkout, an agent may commit and tag, but not change these: they run code, or are depute's.
_KEPT_IN_GIT = ("config", "config.worktree", "hooks", "refs/depute", "refs/heads/depute", "depute-identity")

_MOST_LINKS = 40


@dataclass(frozen=True)
class StandIn:
    """A folder or file of depute's that a command finds in place of the real one. Only a folder can be written."""

    source: Path
    content: bytes | None = field(default=None, repr=False)
    """The file's content, or None if the stand-in is a folder."""


Rule = Access | StandIn


@dataclass(frozen=True)
class Bounds:
    """Access rules by real path.

    A path follows the rule of its nearest ancestor that has one, and is readable otherwise.
    """

    rules: Mapping[Path, Rule] = field(default_factory=dict)
    links: Mapping[Path, str] = field(default_factory=dict)
    """The symbolic links that lead to what is granted. Where one is hidden, the sandbox makes it again."""

    @classmethod
    def of(cls, folder: Path, location: Location, settings: WorkspaceSettings, env: Mapping[str, str]) -> Self:
        """The rules for commands in `folder` that hold with or without a sandbox."""
        secrets = " ".join([known_paths.CREDENTIALS, known_paths.SOCKETS, known_paths.PROGRAM_STATE])
        return (
            cls()
            .granting("none", [*known_paths.paths_of(secrets, env), *_terminal_sockets(env)])
            .granting("none", [state_home(), known_paths.private_folder(), *named(settings.hidden, location.root, env)])
            .granting("read", [*filter(None, [location.git_dir]), *named(settings.readable, location.root, env)])
            .granting("write", [folder, *named(settings.writable, location.root, env)])
            .granting("none", [location.journal_folder])
        )

    def granting(self, access: Access, paths: Iterable[Path]) -> Self:
        given = list(paths)
        return self._with(dict.fromkeys(map(real, given), access), given if access != "none" else ())

    def showing(self, paths: Iterable[Path]) -> Self:
        """Make these paths readable if a hidden folder contains them. A path with its own rule keeps that rule."""
        present = [path for path in dict.fromkeys(paths) if os.path.lexists(path)]
        hidden = [path for path in map(real, present) if path not in self.rules and self.access(path) == "none"]
        return self._with(dict.fromkeys(hidden, "read"), present)

    def replacing(self, stand_ins: Mapping[Path, StandIn]) -> Self:
        return self._with({real(path): stand_in for path, stand_in in stand_ins.items()}, stand_ins)

    def committing_in(self, git_dir: Path) -> Self:
        """Let an agent that works in the user's own checkout write to the git directory, except to `_KEPT_IN_GIT`."""
        kept = [folder / name for folder in _with_submodules(git_dir) for name in _KEPT_IN_GIT]
        return self.granting("write", [git_dir]).granting("read", kept)

    def is_opened(self, path: Path) -> bool:
        """Whether a path must not be hidden or replaced, because the settings name it or it is in a writable folder."""
        return self.rules.get(real(path)) == "read" or self.access(real(path)) == "write"

    def access(self, path: Path) -> Access:
        """The access to the real file at a real path. A path that has a stand-in counts as hidden."""
        rule = self.nearest(path)[1]
        return "none" if isinstance(rule, StandIn) else rule

    def nearest(self, path: Path) -> tuple[str, Rule]:
        """The nearest ancestor of a real path that has a rule, and that rule."""
        name, by_name = str(path), self._by_name
        while name not in by_name and name not in ("/", ""):
            name = os.path.dirname(name)  # noqa: PTH120
        return name, by_name.get(name, "read")

    def hidden_in(self, folder: Path) -> list[Path]:
        return [path for path in self.rules if folder in path.parents and self.access(path) == "none"]

    @cached_property
    def _by_name(self) -> dict[str, Rule]:
        return {str(path): rule for path, rule in self.rules.items()}

    def _with(self, rules: Mapping[Path, Rule], reached_by: Iterable[Path]) -> Self:
        links = dict(link for path in reached_by for link in _links_to(path))
        return replace(self, rules={**self.rules, **rules}, links={**self.links, **links})


def named(templates: Iterable[str], root: Path, env: Mapping[str, str]) -> list[Path]:
    """Paths from the settings. A relative one starts at the top of the checkout."""
    return [root / path for template in templates if (path := known_paths.path_of(template, env))]


def real(path: Path) -> Path:
    return known_paths.as_path(os.path.realpath(path))


def _links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each symbolic link on the way to a path, with its target."""
    for _ in range(_MOST_LINKS):
        link = None if real(path) == path else next(filter(os.path.islink, [*reversed(path.parents), path]), None)
        if link is None:
            return
        target = link.readlink()
        yield real(link.parent) / link.name, str(target)
        path = real(link.parent) / target / path.relative_to(link)


def _with_submodules(git_dir: Path) -> Iterator[Path]:
    yield git_dir
    for parent, folders, names in os.walk(git_dir / "modules"):
        if "HEAD" in names:
            folders.clear()
            yield from _with_submodules(Path(parent))


def _terminal_sockets(env: Mapping[str, str]) -> list[Path]:
    """The socket of the user's tmux, through which a command could type into their shell."""
    return [Path(env["TMUX"].partition(",")[0])] if env.get("TMUX") else []
