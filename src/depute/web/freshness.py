"""Whether an open page is out of date. Pages poll, so that many tabs can share a browser's six connections."""

import hashlib
import time
from dataclasses import dataclass

from depute.journal import lease
from depute.journal.store import Journal
from depute.pipeline.documents.paths import REQUIREMENT
from depute.steering.run_ref import documents_of
from depute.workspace.location import Location

TICK_SECONDS = 2
"""How often the times on the page of a run at work move on."""


@dataclass(frozen=True)
class Pulse:
    stamp: str
    """It changes whenever the page may have."""
    open_gates: int


def take(journal: Journal | None, location: Location, run: str | None) -> Pulse:
    """For one run's pages, or for the list of all."""
    if journal is None:
        return Pulse("nothing", 0)
    runs = [journal.run(run)] if run else journal.runs()
    # A driver that dies writes nothing, and only its lease tells.
    driven = [each.id for each in runs if each.state == "running" and lease.is_held(journal, each.id)]
    gates = journal.count_open_gates()
    folders = [documents_of(each, location) for each in runs if each.state in ("waiting", "running")]
    edited = [path.stat().st_mtime_ns for folder in filter(None, folders) for path in folder.glob(REQUIREMENT)]
    facts = ([each.updated for each in runs], driven, gates, edited, driven and time.time() // TICK_SECONDS)
    return Pulse(hashlib.sha256(repr(facts).encode()).hexdigest()[:16], gates)
