"""Every toolchain of a project, joined into one set of checks and one setup command."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from depute.config import Check, Settings
from depute.detection import automation, build_tools, make, node, python, rust, unattended
from depute.detection.folder import Folder, Toolchain
from depute.workspace.git import Git

_LANGUAGES: dict[str, tuple[tuple[str, ...], Callable[[Folder], Toolchain | None]]] = {
    "python": (python.MANIFESTS, python.detect),
    "node": (node.MANIFESTS, node.detect),
    "rust": (rust.MANIFESTS, rust.detect),
} | {
    language: (
        tuple(name for tool in build_tools.BUILD_TOOLS if tool.language == language for name in tool.manifests),
        partial(build_tools.detect, language),
    )
    for language in dict.fromkeys(tool.language for tool in build_tools.BUILD_TOOLS)
}

# A manifest in one of these belongs to something other than the project's own code.
_ASIDE = re.compile(
    r"(^|/)(\.|_|(docs?|examples?|samples?|tests?|testdata|fixtures|vendor|third.party|templates?)(/|$))"
)
_DEEPEST = 2
_INTERPRETERS = ("sh", "bash", "python", "python3", "perl", "ruby", "node", "php", "lua", "pwsh")
_ANYWHERE = ("python", "node", "rust", "go")
"""The languages whose projects in subfolders get checks beside those at the top."""

# Not the likes of `.env.production`, which tests don't need and agents should not see.
_LOCAL_FILES = (".env", ".env.local", ".env.test", ".env.test.local")


@dataclass(frozen=True)
class Survey:
    """All that was detected in a project."""

    toolchains: list[str]
    checks: dict[str, Check]
    setup: str | None
    copied: list[str]

    def added_to(self, settings: Settings) -> Settings:
        """The settings with what was detected filled in where they are unset.

        Settings that have checks are left as they are.
        """
        if settings.checks or not self.checks:
            return settings
        found = {"setup": self.setup, "copied": self.copied}
        unset = {name: value for name, value in found.items() if name not in settings.workspace.model_fields_set}
        workspace = settings.workspace.model_copy(update=unset)
        return settings.model_copy(update={"checks": self.checks, "workspace": workspace})


def complete(settings: Settings, root: Path) -> Settings:
    """Settings with no checks are given those detected, and `setup` if it is unset. Only `init` proposes `copy`."""
    if settings.checks:
        return settings
    return replace(survey(root), copied=settings.workspace.copied).added_to(settings)


def survey(root: Path) -> Survey:
    parts = list(_parts(tracked(root)))
    checks: dict[str, Check] = {}
    for part in parts:
        shares_folder = sum(other.place == part.place for other in parts) > 1
        label = re.sub(r"[^A-Za-z0-9]+", "-", f"{part.place} {part.language}" if shares_folder else part.place).strip(
            "-"
        )
        for name, check in part.toolchain.checks.items():
            checks[f"{label}-{name}".strip("-")] = part.placed(check)
    names = [part.toolchain.name + (f" in {part.place}" if part.place else "") for part in parts]
    setup = " && ".join(part.setup for part in parts if part.setup)
    return Survey(names, checks, setup or None, _local_files(root, {"", *(part.place for part in parts)}))


def tracked(root: Path) -> Folder:
    """The project's tracked files or, before the first `git add`, those that it would add."""
    git = Git(root)
    listed = (
        git.run_sync("ls-files", "-z").stdout or git.run_sync("ls-files", "-z", "--others", "--exclude-standard").stdout
    )
    return Folder(root, frozenset(filter(None, listed.split("\0"))))


@dataclass(frozen=True)
class _Part:
    """A toolchain, and the folder in which its commands run."""

    place: str
    language: str
    toolchain: Toolchain

    @property
    def has_tests(self) -> bool:
        return "test" in self.toolchain.checks

    @property
    def setup(self) -> str | None:
        command = self.toolchain.setup
        return f"({self._entering}{command})" if command and self.place else command

    def placed(self, check: Check) -> Check:
        if not self.place:
            return check
        return Check(run=self._entering + check.run, junit=check.junit and f"{self.place}/{check.junit}")

    @property
    def _entering(self) -> str:
        return f"cd {shlex.quote(f'./{self.place}')} && "


def _parts(top: Folder) -> Iterator[_Part]:
    """A language's own runner comes before make, because depute can have it write a report."""
    parts = [part for language in _LANGUAGES for part in _parts_in(top, language)]
    if any(part.has_tests and not part.place for part in parts):
        parts = [part for part in parts if not part.place or part.language in _ANYWHERE]
    if any(part.has_tests and part.language not in _ANYWHERE for part in parts) and not top.has(*python.MANIFESTS):
        parts = [part for part in parts if part.place or part.language != "python"]  # Those are only its scripts.
    for language, detect in (("make", make.detect), ("ci", _script_of_ci)):
        if not any(part.has_tests for part in parts) and (found := detect(top)):
            parts.append(_Part("", language, found))
    yield from parts


def _script_of_ci(top: Folder) -> Toolchain | None:
    """A script of the project's own with which its CI runs the tests."""
    for words in automation.commands(top):
        program = words[1] if words[0] in _INTERPRETERS and words[1:] else words[0]
        script = program if top.has(program.removeprefix("./")) else ""
        if (
            "test" in script
            and "$" not in "".join(words)
            and unattended.can_run(f"{words} {top.text(script.removeprefix('./'))}")
        ):
            return Toolchain("its CI's script", {"test": Check(run=shlex.join(words))})
    return None


def _parts_in(top: Folder, language: str) -> Iterator[_Part]:
    """The toolchains of one language. The top folder's covers all below it, unless it has no tests."""
    manifests, detect = _LANGUAGES[language]
    near = replace(top, files=frozenset(path for path in top.files if path.count("/") <= _DEEPEST))
    below = (path.rpartition("/")[0] for path in near.matching(*(f"*/**/{name}" for name in manifests)))
    places = {place for place in below if not _ASIDE.search(place)}
    if near.matching(*manifests) or not places:
        own = replace(top, files=frozenset(path for path in top.files if not _is_foreign(path)))
        if toolchain := detect(own):
            yield _Part("", language, toolchain)
            if "test" in toolchain.checks:
                return
    for place in sorted(places):
        if place.rpartition("/")[0] not in places and (toolchain := detect(top.below(place))):
            yield _Part(place, language, toolchain)


def _is_foreign(path: str) -> bool:
    return bool(re.search(r"(^|/)(node_modules|vendor|third.party|testdata|site-packages)/", path))


def _local_files(root: Path, places: set[str]) -> list[str]:
    present = [str(Path(place, name)) for place in places for name in _LOCAL_FILES if (root / place / name).is_file()]
    return sorted(Git(root).ignored(present))
