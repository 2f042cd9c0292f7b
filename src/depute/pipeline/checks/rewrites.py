"""Which tracked files a command changed."""

import hashlib
from pathlib import Path

from depute.workspace.worktrees.worktree import Worktree


async def edits(worktree: Worktree) -> dict[str, str]:
    """The tracked files that differ from the commit, each with a digest of what it holds now."""
    paths = await worktree.git.paths("diff", "--name-only", "--no-renames", "--ignore-submodules", "HEAD")
    return {path: _digest(worktree.folder / path) for path in paths}


def between(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """The paths that differ between two results of `edits`."""
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def _digest(file: Path) -> str:
    try:
        if file.is_symlink():
            return str(file.readlink())
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""
    except OSError:
        return ""
