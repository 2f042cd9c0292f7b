"""The project's own instructions for agents: AGENTS.md or CLAUDE.md, what they import, and those of subfolders."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath

from depute import text
from depute.errors import UsageError
from depute.workspace.git import Git

NAMES = ("AGENTS.md", "CLAUDE.md")
LONGEST = 200_000
"""The most characters in one file with its imports, and in all the subfolders' files of one brief."""
DEEPEST_IMPORT = 5
LARGEST_IMPORT = 100_000
"""A larger file, such as a lock file that the text only mentions, is left for the agent to read."""

_CODE_OR_IMPORT = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1|`[^`\n]*`|(?<!\S)@(?P<path>[\w./-]*[\w/])")

Reader = Callable[[str], str | None]
"""Gives the text of a file by its path from the top of the project, or None if it may not be read."""


def with_imports(root: Path, name: str, source: str) -> str:
    """Text from a reference file of the checkout, with what it imports. Raises `UsageError` if that is too long."""

    def read(path: str) -> str | None:
        file = (root / path).resolve()
        if not (file.is_file() and file.is_relative_to(root.resolve())) or file.stat().st_size > LARGEST_IMPORT:
            return None
        inside = file.relative_to(root.resolve())
        # An ignored file, such as .env, is not the project's to hand to a model.
        is_private = ".git" in inside.parts or (file.suffix != ".md" and Git(root).ignored([str(inside)]))
        return None if is_private else _text(file.read_bytes())

    whole = _with_imports(name, source, read, {name})
    if len(whole) > LONGEST:
        subject = name if whole == source else f"{name}, with the files that it imports,"
        raise UsageError(f"{subject} has {len(whole):,} characters, and the limit is {LONGEST:,}. Shorten it.")
    return whole


def of_subfolders(git: Git, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """The instructions of each subfolder that holds one of these paths, outermost first.

    They are read from a commit that the work has not changed, so that a builder can't write its verifier's rules.
    """

    def read(path: str) -> str | None:
        found = git.run_sync("cat-file", "--batch", "--follow-symlinks", stdin=f"{commit}:{path}\n")
        header, _, content = found.stdout.partition("\n")
        is_small_file = header.split()[1:2] == ["blob"] and len(content) <= LARGEST_IMPORT
        return _text(os.fsencode(content.strip())) if is_small_file else None

    wanted = {str(folder) for path in paths for folder in (PurePosixPath(path), *PurePosixPath(path).parents)}
    found, room = dict[str, str](), LONGEST
    for path in subfolder_files(git.folder, commit):
        if posixpath.dirname(path) in wanted and (source := read(path)):
            found[path] = text.clip(_with_imports(path, source, read, {path}), max(room, 1000))
            room -= len(found[path])
    return found


@lru_cache(maxsize=32)
def subfolder_files(root: Path, commit: str) -> list[str]:
    """The path of each subfolder's file of instructions, outermost first."""
    listed = Git(root).run_sync("ls-tree", "-rz", "--full-tree", "--name-only", commit).stdout.split("\0")
    by_folder = {
        posixpath.dirname(path): path for name in reversed(NAMES) for path in listed if path.endswith(f"/{name}")
    }
    return [by_folder[folder] for folder in sorted(by_folder)]


def _with_imports(name: str, source: str, read: Reader, seen: set[str], depth: int = 0) -> str:
    """The text with each `@path` followed by that file. Each file is given once, and code is left as it is."""

    def imported(found: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), found["path"] or ""))
        if not found["path"] or path in seen or depth == DEEPEST_IMPORT:
            return found[0]
        seen.add(path)
        content = read(path)
        return found[0] if content is None else f"{found[0]}\n\n{_with_imports(path, content, read, seen, depth + 1)}\n"

    return _CODE_OR_IMPORT.sub(imported, source)


def _text(data: bytes) -> str | None:
    try:
        return text.decode(data, "")
    except UsageError:
        return None  # A picture, for one.
