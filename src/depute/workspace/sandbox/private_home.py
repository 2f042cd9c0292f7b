"""What the sandbox puts in place of the user's home, temporary folder, caches and checkouts."""

import hashlib
import os
import pwd
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from depute.config import Settings
from depute.workspace import known_paths
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.sandbox import caches, toolchains
from depute.workspace.sandbox.path_rules import Bounds, StandIn, named, real
from depute.workspace.secrets import credentials

_TOOLS_IN_A_CHECKOUT = (".venv/bin", "venv/bin", "node_modules/.bin")
_PARTS_OF_A_HOME = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_GIT_PATH_SETTINGS = ("core.excludesfile", "core.attributesfile", "commit.template", "http.sslcainfo")
_DEEPEST_ALTERNATE = 5  # git follows no more.
_GIT_FILES = "$XDG_CONFIG_HOME/git/ignore $XDG_CONFIG_HOME/git/attributes"
_CERTIFICATE = re.compile(r"(?im)^\s*(?:cert|ca-?file\w*|cainfo|ssl_verify)\W+?([~/][^\s\"']+)")


@dataclass(frozen=True)
class PrivateHome:
    """The home and temporary folder of one worktree, or of one run in the user's own checkout."""

    folder: Path
    """The folder that really holds the private home and temporary folder."""
    location: Location
    settings: Settings
    env: Mapping[str, str]

    def around(self, bounds: Bounds, working_folder: Path, *, for_setup: bool) -> Bounds:
        """`bounds` with the user's home and checkouts hidden, except for their toolchains and their tools' settings."""
        git = _GitSettings.of(self.location, self.env)
        checkouts = [path for path in checkouts_of(self.location) if not real(working_folder).is_relative_to(path)]
        bounds = bounds.granting("none", [path for path in checkouts if not bounds.is_opened(path)])
        bounds = bounds.granting("write", self._caches_in_settings())
        bounds = bounds.replacing({path: each for path, each in self._folders() if not bounds.is_opened(path)})
        if not bounds.is_opened(self.location.root) and real(self.location.root) not in bounds.rules:
            bounds = bounds.granting("read", [self.location.root])
        bounds = bounds.showing([*self._toolchains(checkouts), *git.needed])
        return self._with_settings(bounds, git.files, for_setup)

    def stand_in(self, text: str) -> StandIn:
        content = os.fsencode(text)
        return StandIn(self.folder / "settings" / hashlib.sha256(content).hexdigest()[:16], content)

    def _folders(self) -> Iterator[tuple[Path, StandIn]]:
        for path in known_paths.paths_of(known_paths.TEMPORARY, self.env):
            yield path, StandIn(self.folder / "tmp")
        for path in _homes(self.env):
            yield path, StandIn(self.folder / "home")
        for name in _PARTS_OF_A_HOME:
            for path in known_paths.paths_of(f"${name}", self.env):
                if not (self._is_in_a_home(path) or _is_the_systems(path)):
                    yield _made(path), StandIn(self.folder / name.lower())
        for path, name in caches.of_installed_tools(self.env):
            if not any(path.is_relative_to(each) for each in self._caches_in_settings()):
                place = path if self._is_in_a_home(path) else _made(path)
                yield place, StandIn(self.location.state_folder("caches") / name)

    def _is_in_a_home(self, path: Path) -> bool:
        return any(real(path).is_relative_to(real(home)) for home in _homes(self.env))

    def _caches_in_settings(self) -> list[Path]:
        """The caches that `[workspace] env` names. The user chose them, so they are not replaced."""
        names = caches.VARIABLES & self.settings.workspace.env.keys()
        return [_made(Path(self.env[name])) for name in names if self.env[name].startswith("/")]

    def _toolchains(self, checkouts: list[Path]) -> Iterator[Path]:
        workspace = self.settings.workspace
        commands = [workspace.setup or "", *(check.run for check in self.settings.checks.values())]
        yield from toolchains.needed(self.env, commands)
        yield from caches.installed_in_them(self.env)
        yield from (Path(self.env[name]) for name in workspace.env if self.env[name].startswith("/"))
        for checkout in checkouts:
            for folder in _installed_in(checkout):
                yield from toolchains.of_folder(folder)

    def _with_settings(self, bounds: Bounds, git_files: list[Path], for_setup: bool) -> Bounds:
        """Show the tools' settings files: whole to `setup`, and without their credentials to every other command."""
        of_registries = credentials.settings_files(self.env)
        texts = {path: credentials.read(path) for path in [*of_registries, *git_files]}
        certificates = named(_CERTIFICATE.findall("\n".join(texts.values())), self.location.root, self.env)
        opened = named([*self.settings.workspace.readable, *self.settings.workspace.writable], self.location.root, {})
        git_dir, cleaned = self.location.git_dir, {}
        for path, text in texts.items():
            is_the_repositorys = git_dir is not None and path.is_relative_to(git_dir)
            is_wanted_whole = path in opened or (for_setup and not is_the_repositorys)
            if not is_wanted_whole and (without := credentials.removed_from_file(text)) != text:
                cleaned[path] = self.stand_in(without)
        bounds = bounds.showing([*texts, *certificates]).replacing(cleaned)
        if not for_setup:
            return bounds.granting("none", (each for each in credentials.login_files(self.env) if each not in opened))
        bounds = bounds.granting("read", credentials.login_files(self.env))
        logins = credentials.netrc_for([*map(texts.__getitem__, of_registries), *self.env.values()])
        netrc = Path.home() / ".netrc"
        return bounds.replacing({netrc: self.stand_in(logins)}) if logins and netrc not in opened else bounds


@dataclass(frozen=True)
class _GitSettings:
    """The files that git needs from outside the worktree: its config files, and what they refer to."""

    files: list[Path]
    needed: list[Path]
    """The other paths that git and its hooks read."""

    @classmethod
    def of(cls, location: Location, env: Mapping[str, str]) -> "_GitSettings":
        listed = Git(location.root).run_sync("config", "--list", "--show-origin", "-z", hooks=True).stdout.split("\0")
        files = [location.root / origin.removeprefix("file:") for origin in listed[::2] if origin.startswith("file:")]
        values = dict(entry.partition("\n")[::2] for entry in listed[1::2])
        paths = [values[name] for name in _GIT_PATH_SETTINGS if values.get(name)]
        needed = [*known_paths.paths_of(_GIT_FILES, env), *named(paths, location.root, env)]
        if location.git_dir:
            hooks = known_paths.path_of(values.get("core.hookspath", ""), env)
            hooks = hooks if hooks and hooks.is_absolute() else location.git_dir / "hooks"
            # A hook that is a link may use the files beside its target.
            needed += [*toolchains.of_folder(hooks), *(real(hook).parent for hook in hooks.glob("*"))]
            # husky's hooks run the scripts in the folder above them, and silently pass if those are missing.
            if hooks.name == "_":
                needed.append(hooks.parent)
            needed += _borrowed_by(location.git_dir / "objects")
        return cls(list(dict.fromkeys(files)), needed)


def _borrowed_by(objects: Path, depth: int = _DEEPEST_ALTERNATE) -> Iterator[Path]:
    """The object folders that this one borrows from through git's alternates, at any depth."""
    for line in credentials.read(objects / "info/alternates").splitlines():
        if line and not line.startswith("#"):
            yield objects / line
            if depth:
                yield from _borrowed_by(objects / line, depth - 1)


def _installed_in(checkout: Path) -> Iterator[Path]:
    """The folders of programs that are installed in a checkout. A tracked one is skipped: it could link to any file."""
    for folder in map(Path, _TOOLS_IN_A_CHECKOUT):
        if os.path.isdir(checkout / folder):  # noqa: PTH112
            tracked = Git(checkout).run_sync("ls-files", "--", str(folder.parent))
            if not (tracked.code or tracked.stdout):
                yield checkout / folder


def _homes(env: Mapping[str, str]) -> set[Path]:
    """The user's home folders. Some programs, such as Java and ssh, ask the system for the home and ignore HOME."""
    homes = {Path.home(), *known_paths.paths_of("~", env)}
    with suppress(KeyError):
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    return {home for home in homes if not _is_the_systems(home)}


def _is_the_systems(folder: Path) -> bool:
    """Whether a folder must not be hidden.

    A service account's home may be / or /usr/sbin, and settings may be in /etc.
    """
    return folder in (Path("/"), Path("/etc")) or folder.is_relative_to("/usr")


def _made(folder: Path) -> Path:
    """Create a folder so that a mount can cover it. Its tool would have created it anyway."""
    with suppress(OSError):  # The tool would not have been able to either.
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def checkouts_of(location: Location) -> list[Path]:
    """The user's own checkouts of the repository. They are hidden because they hold ignored files, such as `.env`."""
    if location.git_dir is None:
        return []
    found = [location.root, *([location.git_dir.parent] if location.git_dir.name == ".git" else [])]
    for record in location.git_dir.glob("worktrees/*/gitdir"):
        if pointer := credentials.read(record).strip():
            found.append((record.parent / pointer).parent)
    ours = real(location.worktrees_folder)
    return [path for path in dict.fromkeys(map(real, found)) if not path.is_relative_to(ours)]
