"""The host that drives a run: the user's own machine, or a worker of a cluster."""

import asyncio
from dataclasses import dataclass

from depute.config import Limits
from depute.journal import lease
from depute.journal.changes import Change
from depute.journal.lease import Lease, LeaseLost
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.runtime.budget import Budget, ChildBudget
from depute.runtime.ending import Ending
from depute.runtime.slots import Slots
from depute.runtime.steps import Steps
from depute.workspace import trusted_settings
from depute.workspace.location import Location


@dataclass(frozen=True)
class Part:
    """A piece of a run that a cluster can give to another worker: an attempt at a task, or a row of a map.

    A part stores its steps under the same keys as the run would. The run then replays them and finds them done, so a
    procedure is the same with and without a cluster, except for the line that hands the part out.
    """

    task: str
    """The task's id. Empty for a row of a map."""
    number: int
    """The number of the attempt or the row."""

    @property
    def name(self) -> str:
        return f"{self.task or 'row'}/{self.number}"


class Host:
    """The user's own machine. `cluster.host.WorkerHost` overrides what a cluster's worker does differently."""

    is_worker = False

    interrupted = Ending("paused", "It was interrupted.")
    """How a run is left when its driver is stopped from outside."""

    def take_lease(self, change: Change) -> Lease:
        """Take the run's lease. Raises `Busy` if another process holds it."""
        return lease.acquire(change.connection, change.run)

    def take_run(self, journal: Journal, change: Change) -> Lease:
        """Take the run's lease, and mark the run as running."""
        held = self.take_lease(change)
        change.move_threads(["running", "queued"], "paused")
        change.set_state("running")
        change.update(ControlState, on_worker=self.is_worker)
        return held

    def limits(self, journal: Journal, run: str, location: Location) -> Limits:
        """The limits of a run that is resumed. Here they are read again from the settings, so a user can raise one."""
        return trusted_settings.load(location, "limits").limits

    def budget(self, run: Steps, limits: Limits, parent: Budget | None) -> Budget:
        """The run's budget. `parent` is the budget of the batch that drives the run."""
        return ChildBudget(run, limits, parent) if parent else Budget(run, limits)

    def slots(self, run: Steps, name: str, size: int) -> Slots:
        """A limit on how many threads or checks run at once."""
        return asyncio.Semaphore(size)

    async def hand_out(self, run: Steps, location: Location, part: Part) -> None:
        """Have another worker do a part. Without a cluster there is none, so this does nothing."""

    def will_retry(self, error: BaseException) -> bool:
        """Whether another process will carry the run on after this error, so that the run has not stopped."""
        return isinstance(error, LeaseLost)


LOCAL = Host()
