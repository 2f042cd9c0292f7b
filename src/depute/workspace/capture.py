"""Captures the files in a checkout as a git tree, whatever an agent has done to them or to the index."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from depute.workspace.git import Git, GitError, literally
from depute.workspace.leaks import Leak, Screen

CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", "node_modules", ".venv")
"""Folders that the project's tools leave. They are never wanted in a commit, even where .gitignore forgets them."""

_LITTER = (
    *(f"{name}/" for name in CACHES),
    "*.egg-info/",
    ".tox/",
    ".nox/",
    ".nyc_output/",
    ".coverage",
    ".DS_Store",
    ".depute-build/",
)
WITHOUT_LITTER = tuple(f"--exclude={pattern}" for pattern in _LITTER)

# Git's errors about one file. Any other error, such as a full disk, must stop the capture instead.
_REFUSAL = re.compile(r"(open|lstat)\(.*Permission denied|unsupported file type|[Ii]nvalid path|not have a commit")


@dataclass(frozen=True)
class Captured:
    """A captured tree, with the files and the secrets that were kept out of it."""

    tree: str
    refused: list[str]
    """The paths that git would not take, such as an unreadable file. The tree has them as they were before."""
    leaks: list[Leak]
    """The secrets that the files add to the base. The tree has a note in place of each."""


async def capture(git: Git, index: Path, unwanted: list[str], banned: Iterable[str] = (), *, base: str) -> Captured:
    """Store the files that `index` tracks, as they are now, and the new files that are neither ignored nor `unwanted`.

    `banned` paths are left out even if `index` has them. No secret is stored unless the commit `base` already has it.
    """
    with with_new_index(git) as private:
        if index.exists():
            shutil.copy2(index, private.env["GIT_INDEX_FILE"])
        if literal := literally(banned):
            await private("rm", "-rfq", "--cached", "--ignore-unmatch", "--", *literal)
        # Tracked paths first: a file may have become a folder, or a folder a file or a link.
        screen = Screen(private, base)
        # Submodules are skipped, because git would obey their settings, which an agent may have written.
        await screen.passed(await private.paths("diff-index", "--name-only", "--ignore-submodules", base, "--"))
        refused = await update(private)
        refused += await add(private, await screen.passed(await new_files(private, unwanted)))
        return Captured(await private("write-tree"), refused, screen.leaks)


@contextmanager
def with_new_index(git: Git) -> Iterator[Git]:
    """The same git, with an empty index that is thrown away afterwards."""
    with tempfile.TemporaryDirectory(prefix="depute-") as scratch:
        yield Git(git.folder, {**git.env, "GIT_INDEX_FILE": str(Path(scratch, "index"))})


async def new_files(private: Git, unwanted: list[str]) -> list[str]:
    """The untracked paths that are not ignored, litter or `unwanted`, with the stand-ins that `_untracked` adds."""
    return await _untracked(private, [*_LITTER, *map(anchored, unwanted)])


def is_litter(path: Path) -> bool:
    """Whether a path is litter: something that tools made and would make again, such as a cache."""
    is_named = any(fnmatchcase(path.name, pattern.removesuffix("/")) for pattern in (*_LITTER, "*.pyc"))
    return is_named or any(os.path.lexists(path / mark) for mark in ("CACHEDIR.TAG", "pyvenv.cfg"))


def anchored(path: str) -> str:
    """An ignore pattern for this path and nothing else."""
    return "/" + "".join(f"\\{char}" if char in "\\*?[ " else char for char in os.path.normpath(path))


async def update(private: Git) -> list[str]:
    """Stage the tracked files as they now are. Returns the paths that git refuses."""
    # Not `git add --update`, which runs git inside each submodule, with settings that an agent may have written.
    listed = await private.paths("diff-files", "--name-status", "--ignore-submodules=dirty")
    changes = dict(zip(listed[1::2], listed[::2], strict=True))
    if gone := [path for path, letter in changes.items() if letter == "D"]:
        await private("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(gone))
    return await add(private, [path for path, letter in changes.items() if letter != "D"])


async def add(private: Git, paths: list[str]) -> list[str]:
    """Stage these paths, and return those that git refuses. Git takes all or none, so a failed list is split in two."""
    if not paths:
        return []
    command = ("-c", "core.safecrlf=false", "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    added = await private.try_run(*command, stdin="\0".join(paths))
    if added.code == 0:
        return re.findall(r"(?m)^Ignoring path (.+)$", added.stderr)
    if not _REFUSAL.search(added.stderr):
        raise GitError(f"Cannot save the files in {private.folder}: {added.complaint}")
    half = len(paths) // 2
    return [*await add(private, paths[:half]), *await add(private, paths[half:])] if half else paths


async def _untracked(private: Git, ignored: list[str]) -> list[str]:
    """The new files and submodules. Any other repository, such as a scaffolding tool starts, counts as plain files."""
    found = await private.paths("ls-files", "--others", "--exclude-standard", *(f"--exclude={p}" for p in ignored))
    repositories = {path.removesuffix("/") for path in found if path.endswith("/")}
    nested = repositories and repositories - await declared_submodules(private)
    if not nested:
        return [path.removesuffix("/") for path in found]
    # Git looks inside a nested repository only if the index has a path there. A stand-in has no file, so staging drops
    # it.
    blob = await private("hash-object", "-w", "--stdin")
    stand_ins = [f"{folder}/.depute-stand-in" for folder in nested]
    await private("update-index", "-z", "--index-info", stdin="".join(f"100644 {blob}\t{p}\0" for p in stand_ins))
    return [*await _untracked(private, ignored), *stand_ins]


async def declared_submodules(git: Git, tree: str | None = None) -> set[str]:
    """The paths that .gitmodules names, in `tree` or else in the checkout."""
    source = f"--blob={tree}:.gitmodules" if tree else "--file=.gitmodules"
    declared = await git.try_run("config", "-z", source, "--get-regexp", r"^submodule\..*\.path$")
    return {entry.partition("\n")[2] for entry in declared.stdout.split("\0") if entry}
