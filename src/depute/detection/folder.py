"""The input and the output of a toolchain's detector: a project's folder, and the commands found for it."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from wcmatch import glob

from depute import toml_file, yaml_limits
from depute.config import Check
from depute.errors import UsageError
from depute.workspace.untracked import GLOB_FLAGS

REPORT = "depute-junit.xml"


@dataclass(frozen=True)
class Toolchain:
    """The checks and the setup command that were detected for one language."""

    name: str
    checks: dict[str, Check]
    setup: str | None = None


@dataclass(frozen=True)
class Folder:
    """A folder of the project, with its tracked files."""

    path: Path
    files: frozenset[str]
    """The files that git tracks. A worktree has no others."""

    def below(self, name: str) -> "Folder":
        prefix = f"{name}/"
        inside = (file.removeprefix(prefix) for file in self.files if file.startswith(prefix))
        return Folder(self.path / name, frozenset(inside))

    def matching(self, *patterns: str) -> list[str]:
        return sorted(glob.globfilter(list(self.files), patterns, flags=GLOB_FLAGS))

    def has(self, *names: str) -> bool:
        return not self.files.isdisjoint(names)

    def holds(self, path: str) -> bool:
        """Whether a path is a tracked file, or a folder that has one."""
        return path in self.files or any(file.startswith(f"{path}/") for file in self.files)

    def text(self, *names: str) -> str:
        """The joined text of those of these files that exist, to search for a word."""
        paths = (self.path / name for name in names if name in self.files)
        return "\n".join(path.read_text("utf-8-sig", errors="replace") for path in paths if path.is_file())

    def toml(self, name: str) -> dict[str, Any]:
        try:
            return toml_file.loads(self.text(name), str(self.path / name))
        except tomllib.TOMLDecodeError as error:
            raise self.unreadable(name, str(error)) from None

    def yaml(self, name: str) -> dict[str, Any]:
        """A YAML file's table, with every value as text. Empty if it can't be read, since it only gives hints."""
        with suppress(yaml.YAMLError, UsageError):
            yaml_limits.check(source := self.text(name))
            if isinstance(found := yaml.load(source, yaml.BaseLoader), dict):
                return found
        return {}

    def unreadable(self, name: str, reason: str) -> UsageError:
        return UsageError(f"Cannot detect the checks from {self.path / name}: {reason}. Mend it, or set [checks].")
