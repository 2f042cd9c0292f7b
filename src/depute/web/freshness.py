"""Whether an open page is out of date. Pages poll, so that many tabs can share a browser's six connections."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from depute.journal import lease
from depute.journal.store import Journal
from depute.pipeline.documents.paths import REQUIREMENT
from depute.steering.run_ref import documents_of
from depute.workspace.location import Location

TICK_SECONDS = 2
"""How often a running run's page is refreshed, so that its times move on."""


@dataclass(frozen=True)
class Freshness:
    """What an open page needs in order to tell whether it is out of date."""

    stamp: str
    """A value that changes whenever the page may have changed."""
    open_gates: int


def take(journal: Journal | None, location: Location, run: str | None) -> Freshness:
    """The freshness of one run's pages, or with no run of the list of all runs."""
    if journal is None:
        return Freshness("nothing", 0)
    runs = [journal.run(run)] if run else journal.runs()
    # A driver that dies writes nothing, so its lease is looked at too.
    driven = [each.id for each in runs if each.state == "running" and lease.is_held(journal, each.id)]
    gates = journal.count_open_gates()
    folders = [documents_of(each, location) for each in runs if each.state in ("waiting", "running")]
    edited = [path.stat().st_mtime_ns for folder in filter(None, folders) for path in folder.glob(REQUIREMENT)]
    # A person may merge a work, or switch branch, with git itself.
    moved = [path.stat().st_mtime_ns for path in _head_files(location) if path.exists()]
    facts = ([each.updated for each in runs], driven, gates, edited, moved, driven and time.time() // TICK_SECONDS)
    return Freshness(hashlib.sha256(repr(facts).encode()).hexdigest()[:16], gates)


def _head_files(location: Location) -> list[Path]:
    return [location.git_dir / "HEAD", location.git_dir / "logs/HEAD"] if location.git_dir else []
