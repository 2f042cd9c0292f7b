"""The state in which a driver leaves a run, and recording that state."""

from dataclasses import dataclass, field

from depute.journal.changes import Change, changing
from depute.journal.records import ENDED, RunState
from depute.journal.store import Journal
from depute.journal.summary import ControlState

ON_REQUEST = "It was cancelled on request."


@dataclass(frozen=True)
class Ending:
    """Where a run's procedure stopped, and why."""

    state: RunState
    """The run's new state. It stays `running` if a worker was interrupted, and another worker is to take it up."""
    reason: str = ""
    gates: set[str] = field(default_factory=set)
    """The gates that a `waiting` run waits at."""


def record_ending(change: Change, ending: Ending) -> None:
    """Set the state of the run, and of the threads and gates that stop with it."""
    change.set_state(ending.state, ending.reason)
    change.update(ControlState, on_worker=False)
    change.move_threads(["running", "queued"], "paused")
    if ending.state == "failed":
        change.update(ControlState, failures=change.control().failures + 1)
    if ending.state in ENDED:
        change.move_threads(["waiting", "paused"], "cancelled")
        change.keep_gates([])


def pause_works_of(journal: Journal, batch: str) -> None:
    """Pause the works that a stopped batch was driving. On a cluster, their parts go on until the works are paused."""
    for work in journal.run(batch).family[1:]:
        with changing(journal, work) as change:
            if (record := journal.run(work)).state == "running" and record.driven_by == batch:
                record_ending(change, Ending("paused", f"{batch} has stopped."))
