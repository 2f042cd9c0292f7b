"""Where a drive leaves a run."""

from dataclasses import dataclass, field

from depute.journal.changes import Change, changing
from depute.journal.records import ENDED, RunState
from depute.journal.store import Journal
from depute.journal.summary import ControlState

ON_REQUEST = "It was cancelled on request."


@dataclass(frozen=True)
class Ending:
    state: RunState
    """`running` if it was only interrupted, and is to be taken up by another worker."""
    reason: str = ""
    gates: set[str] = field(default_factory=set)


def settle(change: Change, ending: Ending) -> None:
    change.set_state(ending.state, ending.reason)
    change.update(ControlState, on_worker=False)
    change.move_threads(["running", "queued"], "paused")
    if ending.state == "failed":
        change.update(ControlState, failures=change.control().failures + 1)
    if ending.state in ENDED:
        change.move_threads(["waiting", "paused"], "cancelled")
        change.keep_gates([])


def pause_works_of(journal: Journal, conductor: str) -> None:
    """Those that a stopped `orchestrate` drove on a worker. Their tasks go on for as long as they count as running."""
    for work in journal.run(conductor).family[1:]:
        with changing(journal, work) as change:
            if (record := journal.run(work)).state == "running" and record.driven_by == conductor:
                settle(change, Ending("paused", f"{conductor} has stopped."))
