"""What `setup` made in a worktree, and whether that still fits the files there."""

import filecmp
import fnmatch
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from depute.config import WorkspaceSettings
from depute.workspace.capture import is_litter
from depute.workspace.git import Git, literally
from depute.workspace.worktrees import manifests

_TOOL_SETTINGS = (".python-version", ".nvmrc", ".npmrc", ".yarnrc.yml", "uv.toml", "poetry.toml", "*requirements*.txt")
_PATTERNS = (*manifests.PATTERNS, *_TOOL_SETTINGS)
_MANIFEST = re.compile("|".join(fnmatch.translate(f"*/{pattern}") for pattern in _PATTERNS))
_ENDINGS = tuple(pattern.rpartition("*")[2] for pattern in _PATTERNS)

# Where installers put packages. Names alone, because running the checks writes caches all over these folders.
_PACKAGES = (".venv/lib/*/site-packages/*-info", "venv/lib/*/site-packages/*-info", "node_modules/[!.]*")

_COMPILED = (".so", ".dylib", ".a", ".o", ".node")
_COMPILED_FROM = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".zig")


_INSTALLS_A_COPY = re.compile(
    r"pip3? install\b[^;&|\n]*(?<!-e)(?<!--editable) [\"']?\.(?![\w.])|cargo install|go install \.|gem install"
    r"|\b(?:make|mvnw?|setup\.py)\b[^;&|\n]*\binstall\b|npm (?:i|install)\b[^;&|\n]* (?:-g|--global)\b"
)


def may_copy_elsewhere(setup: str, installed: list[str]) -> bool:
    """Whether `setup` seems to have installed the project itself outside the worktree, where no copy can be found."""
    has_environment = any(Path(path).name in (".venv", "venv", "node_modules") for path in installed)
    return not has_environment and bool(_INSTALLS_A_COPY.search(setup))


def has_manifest(paths: Iterable[str]) -> bool:
    return any(_is_input(path, set()) for path in paths)


async def fingerprint(git: Git, workspace: WorkspaceSettings, installed: list[str], sources: list[str]) -> str:
    """A hash that changes when the files that `setup` reads do, or when something else adds or removes a package."""
    words = re.findall(r"[\w./-]+", workspace.setup or "")
    named = {os.path.normpath(word) for word in words}
    if "make" in words:
        named.add("Makefile")
    # A quick filter by suffix. Git's pathspecs, or the regular expression alone, take far longer on a large tree.
    sieve = (*_ENDINGS, *named)
    entries = (entry for entry in await git.paths("ls-files", "--stage") if entry.endswith(sieve))
    inputs = [entry for entry in entries if _is_input(entry.partition("\t")[2], named)]
    if sources:
        inputs += await git.paths("ls-files", "--stage", "--", *literally(sources))
    present = [path for path in installed if os.path.lexists(git.folder / path)]
    homes = {(git.folder / path).parent for path in present}
    packages = sorted(str(path) for home in homes for pattern in _PACKAGES for path in home.glob(pattern))
    return hashlib.sha256(ascii((workspace.setup, workspace.env, inputs, present, packages)).encode()).hexdigest()


async def sources_copied(git: Git, installed: list[str]) -> list[str]:
    """The project's files that `setup` copied, as `pip install .` does, or compiled.

    If they change, `setup` must rerun.
    """
    by_name = defaultdict(list)
    for path in await git.paths("ls-files"):
        by_name[path.rpartition("/")[2]].append(path)
    sources = set()
    for top in installed:
        for folder, _, names in os.walk(git.folder / top):
            for name in by_name.keys() & names:
                sources |= {_unit(path) for path in by_name[name] if _is_copy(Path(folder, name), git.folder, path)}
    if any(_holds_compiled_code(git.folder / top) for top in installed):
        sources |= {path for paths in by_name.values() for path in paths if path.endswith(_COMPILED_FROM)}
    return sorted(sources)


def _holds_compiled_code(made: Path) -> bool:
    """Whether a path holds the project's own compiled code, as an editable install builds. Packages don't count."""
    if is_litter(made) or made.is_symlink():
        return False
    return any(map(_holds_compiled_code, made.iterdir())) if made.is_dir() else made.name.endswith(_COMPILED)


def _is_input(path: str, named: set[str]) -> bool:
    return path in named or bool(_MANIFEST.match(f"/{path}"))


def _is_copy(made: Path, root: Path, tracked: str) -> bool:
    source = root / tracked
    same_place = tracked.count("/") == 0 or source.parent.name in (made.parent.name, "src")
    comparable = same_place and made.is_file() and source.is_file() and source.stat().st_size > 0
    return comparable and filecmp.cmp(made, source, shallow=False)


def _unit(path: str) -> str:
    """A file's whole folder, so that a new module beside it counts too."""
    return path.rpartition("/")[0] or path
