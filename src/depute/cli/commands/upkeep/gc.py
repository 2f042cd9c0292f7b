"""`depute gc`: removing the worktrees whose work is saved, and what repositories that are gone have left."""

import asyncio
import json
from pathlib import Path

from depute.cli.options import AsJson
from depute.cli.terminal import echo
from depute.jobs import gone_repositories
from depute.journal import lease
from depute.journal.database import JournalError
from depute.journal.store import Journal
from depute.text import count, strip_controls
from depute.workspace.location import locate
from depute.workspace.worktrees.gc import sweep


def gc(as_json: AsJson = False) -> None:
    """Remove saved worktrees, and what deleted repositories left. Branches and saved attempts are never removed."""

    location = locate(Path.cwd())

    def is_driven(run: str) -> bool:
        try:
            journal = Journal.existing(location.journal)
            return journal is not None and lease.is_held(journal, run)
        except JournalError:
            # The journal fails on a full disk, where gc is needed most. A worktree in use is locked anyway.
            return False

    # This repository comes first: if it has moved, it would otherwise be taken for one that is gone.
    ours = asyncio.run(sweep(location, is_driven)) if location.has_state else []
    others = gone_repositories.sweep()
    fates = [*ours, *others]
    removed, kept = [fate for fate in fates if fate.removed], [fate for fate in fates if not fate.removed]
    if as_json:
        groups = {"removed": removed, "kept": kept}
        echo(json.dumps({name: [fate.as_json() for fate in group] for name, group in groups.items()}))
        return
    for fate in (*removed, *kept):
        echo(strip_controls(f"{'Removed' if fate.removed else 'Kept'} {fate.folder}: {fate.reason}"))
    if others:
        echo(f"Of repositories that are gone: {_tally([fate.removed for fate in others], 'folder')}")
    echo(_tally([fate.removed for fate in ours], "worktree"))


def _tally(removed: list[bool], noun: str) -> str:
    return f"{count(removed.count(True), noun)} removed, {removed.count(False)} kept."
