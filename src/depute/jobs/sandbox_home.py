"""The sandbox's home and temporary folder for the agents that work in the user's own checkout."""

import os
import re
from pathlib import Path

from depute.concurrency import in_thread
from depute.journal.events import Noted
from depute.runtime.run import Run
from depute.text import listed
from depute.workspace.untracked import delete_folder

# Files that tools create by themselves, and that nobody would miss.
_LITTER = re.compile(r"\..*|claude-.*|opencode|pytest-of-.*|node-compile-cache|v8-compile-cache.*|hsperfdata_.*|go")


def folder_of(run: Run) -> Path:
    return run.location.state_folder("homes") / run.place


async def clear(run: Run) -> None:
    """Delete the sandbox's home, unless an agent saved files there, thinking it was the real home or /tmp."""
    folder = folder_of(run)
    if saved := saved_in(folder):
        where = f"The sandbox has its own home and /tmp. What agents wrote there is kept in {folder}"
        await run.record(Noted(text=f"{where}: {listed([str(path.relative_to(folder)) for path in saved])}."))
    else:
        await in_thread(delete_folder, folder)


def saved_in(folder: Path) -> list[Path]:
    return [name for top in ("home", "tmp") for name in _files_in(folder / top)]


def _files_in(top: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not _LITTER.fullmatch(name)]
        files = (Path(parent, name) for name in sorted(names) if not _LITTER.fullmatch(name))
        found += [path for path in files if not path.is_symlink() and path.lstat().st_size]
    return found
