"""What a cluster's worker does differently from the user's own machine when it drives a run."""

from collections.abc import Awaitable, Callable
from functools import partial

from depute.cluster.budget import ClusterBudget
from depute.config import Limits, Settings
from depute.errors import Cancelled, Parked, Paused
from depute.journal import lease
from depute.journal.changes import Change
from depute.journal.database import JournalError
from depute.journal.events import PartStopped
from depute.journal.lease import Lease, LeaseLost
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.runtime.budget import Budget
from depute.runtime.ending import Ending
from depute.runtime.host import Host, Part
from depute.runtime.slots import SharedSlots, Slots
from depute.runtime.startup import pinned
from depute.runtime.steps import Steps
from depute.workspace.branches.branch import Branch
from depute.workspace.location import Location


class WorkerHost(Host):
    """A worker, for one job that Temporal has given it. Limits are counted in the journal, across all workers."""

    is_worker = True

    interrupted = Ending("running")
    """An interrupted run is not paused, because Temporal gives it to another worker."""

    def __init__(self, run: str, queue_part: Callable[[str, Part], Awaitable[Ending]]) -> None:
        self._given_run = run
        """The run that Temporal gave this worker. If that is a batch, the worker drives the batch's works too."""
        self._queue_part = queue_part

    def take_lease(self, change: Change) -> Lease:
        """Seize the given run, or a work of the given batch, even from a live holder: Temporal has given up on that."""
        is_ours = self._given_run in (change.run, change.control().submission)
        held = (lease.seize if is_ours else lease.acquire)(change.connection, change.run)
        if change.run != self._given_run:
            change.update(ControlState, submission=self._given_run)
        return held

    def take_run(self, journal: Journal, change: Change) -> Lease:
        if journal.run(change.run).state == "running":
            # Change nothing: the run's parts may still be at work, and a `cancel` during a failover must stand.
            held = self.take_lease(change)
            change.update(ControlState, on_worker=True)
            return held
        if change.run == self._given_run:
            raise LeaseLost(f"{change.run} has stopped meanwhile.")
        return super().take_run(journal, change)

    def limits(self, journal: Journal, run: str, location: Location) -> Limits:
        """The limits with which the run, or its batch, was submitted. The worker's own settings don't count."""
        return Settings.model_validate(journal.pin(journal.run(run).driven_by, pinned.PIN)["settings"]).limits

    def budget(self, run: Steps, limits: Limits, parent: Budget | None) -> Budget:
        return ClusterBudget(run, limits, parent.owner if parent else run.journal.run(run.id).owner)

    def slots(self, run: Steps, name: str, size: int) -> Slots:
        return SharedSlots(run.journal, run.lease, f"{run.journal.run(run.id).owner} {name}", size)

    async def hand_out(self, run: Steps, location: Location, part: Part) -> None:
        await run.step("hand out", None, partial(self._wait_for_part, run, location, part), run.failures)

    def will_retry(self, error: BaseException) -> bool:
        """Temporal also retries a run whose journal is down."""
        return isinstance(error, LeaseLost | JournalError)

    async def _wait_for_part(self, run: Steps, location: Location, part: Part) -> None:
        """Queue a part until it ends. If it stopped early, raise here what stopped it there."""
        while (ending := await self._queue_part(run.id, part)).state == "running":
            await run.assert_lease()
        await Branch.of(location, run.id).fetch(only_saved=True)
        if ending.state == "waiting":
            for gate in run.journal.gates(run.id, "open"):
                run.on_gate(gate)
            raise Parked(ending.gates)
        if ending.state != "done":
            stops = run.journal.events(run.id, only=[PartStopped.type])
            reason = next(stop.data["reason"] for stop in reversed(stops) if stop.data["part"] == part.name)
            raise (Cancelled if ending.state == "cancelled" else Paused)(reason)
