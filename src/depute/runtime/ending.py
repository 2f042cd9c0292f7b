"""Where a drive leaves a run."""

from dataclasses import dataclass, field

from depute.journal.changes import Change
from depute.journal.records import RunState

ON_REQUEST = "It was cancelled: by `depute cancel`."


@dataclass(frozen=True)
class Ending:
    state: RunState
    """`running` if it was only interrupted, and is to be taken up by another worker."""
    reason: str = ""
    gates: set[str] = field(default_factory=set)


def settle(change: Change, ending: Ending) -> None:
    change.set_state(ending.state, ending.reason)
    change.move_threads(["running"], "paused")
    if ending.state == "failed":
        change.summarise(failures=change.summary().get("failures", 0) + 1)
    if ending.state in ("done", "failed", "cancelled"):
        change.move_threads(["waiting", "paused"], "cancelled")
        change.keep_gates([])
