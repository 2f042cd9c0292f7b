"""Decides which worktrees are kept, set up, for a project's next work, and deletes the others without a wait."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from depute.workspace.worktrees.worktree import Worktree

POOL = "warm"
"""The name of the pool that holds them."""
MOST = 4
LONGEST_SECONDS = 7 * 24 * 3600
"""An older install is made again, since the versions that it did not pin have moved on."""

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".tmp"}


def is_recent(worktree: Worktree) -> bool:
    return time.time() - worktree.set_up_at < LONGEST_SECONDS


def megabytes_if_untouched(worktree: Worktree) -> float | None:
    """The worktree's size, or None if an agent or a check has changed what `setup` made."""
    installed = [str(worktree.folder / path) for path in worktree.installed]
    size = 0
    for top in (worktree.folder, worktree.home):
        for folder, _, names in os.walk(top):
            is_cache = not _CACHES.isdisjoint(Path(folder).relative_to(top).parts)
            for path in (f"{folder}/{name}" for name in names):
                status = os.lstat(path)
                size += status.st_blocks * 512
                # A new hard link, as uv and pnpm make, changes the ctime of the file that it shares.
                changed = status.st_mtime if status.st_nlink > 1 else status.st_ctime
                is_installed = not is_cache and changed > worktree.set_up_at and _is_among(path, installed)
                if is_installed:
                    return None
    return size / 1e6


def delete_soon(trash: Path) -> None:
    """Delete a folder in a process that may outlive this one. What it fails to delete is left for `depute gc`."""
    if trash.exists():
        script = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
        quiet = subprocess.DEVNULL
        deleting = subprocess.Popen(
            ["/bin/sh", "-c", script, trash], stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
        )
        with suppress(subprocess.TimeoutExpired):
            deleting.wait(1)


def _is_among(path: str, tops: list[str]) -> bool:
    return any(path == top or path.startswith(f"{top}/") for top in tops)
