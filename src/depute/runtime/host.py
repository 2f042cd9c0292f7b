"""Parts of a run that another host may carry out: an attempt at a task, or a row of a map.

A part does its steps under the same scopes as the run would. The run then replays them, and finds them done. So a
procedure is the same with and without a cluster, but for the line that hands a part out.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass

from depute.journal import lease
from depute.journal.changes import Change
from depute.journal.summary import ControlState
from depute.runtime.ending import Ending


@dataclass(frozen=True)
class Part:
    task: str
    """Empty for a row."""
    number: int

    @property
    def name(self) -> str:
        return f"{self.task or 'row'}/{self.number}"


@dataclass(frozen=True)
class Worker:
    """What a driver can ask of the worker that it runs on."""

    run: str
    """The one that it was given. An `orchestrate` drives others too."""
    hand_out: Callable[[str, Part], Awaitable[Ending]]


worker: ContextVar[Worker | None] = ContextVar("worker", default=None)


def take_lease(change: Change) -> lease.Lease:
    """A worker seizes the run that Temporal gave it, and the works that the same `orchestrate` was driving."""
    taker = worker.get()
    is_its_own = taker is not None and taker.run in (change.run, change.control().submission)
    held = (lease.seize if is_its_own else lease.acquire)(change.connection, change.run)
    if taker and taker.run != change.run:
        change.update(ControlState, submission=taker.run)
    return held
