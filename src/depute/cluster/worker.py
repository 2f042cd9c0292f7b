"""`depute worker`: drives whatever runs and parts Temporal gives it, in its own clone."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from depute.cluster.host import WorkerHost
from depute.cluster.queues import ACTIVITY, Carry, Job, Queues, identity
from depute.config import Settings
from depute.errors import DeputeError, Paused, UsageError, refusing
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.events import PartStopped
from depute.journal.store import Journal
from depute.pipeline import preflight
from depute.runtime.ending import Ending, pause_works_of, record_ending
from depute.runtime.host import LOCAL, Host, Part
from depute.runtime.reporting.notify import Notifier
from depute.runtime.startup import startup_notes
from depute.runtime.startup.cluster_preflight import require_cluster
from depute.runtime.startup.pinned import RunConfig
from depute.steering import dispatch
from depute.steering.run_ref import RunRef
from depute.text import count
from depute.workspace import consent, trusted_settings
from depute.workspace.branches.branch import Branch
from depute.workspace.location import Location
from depute.workspace.sandbox import sandbox_choice
from depute.workspace.worktrees.pool import Pool

TIDY_SECONDS = 10


async def serve(location: Location, slots: int, runs: int, tell: Callable[[str], None]) -> None:
    """Take runs and parts from Temporal until cancelled. Unfinished ones are saved, and go to another worker."""
    if location.cluster is None:
        raise UsageError("depute.toml has no [cluster]. Give it a `journal`, a `temporal` address and a git `remote`.")
    sandbox_choice.find(trusted_settings.load(location))
    consent.asker.set(None)  # Nobody is at a worker's terminal to give consent.
    with refusing():
        await preflight.check_repository(location)
        await require_cluster(location, LOCAL)
        queues = await Queues.connect(location.cluster)
    # Temporal's client would print a traceback for each failover.
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    worker = _Worker(location, queues, slots, tell)
    polling = partial(Worker, queues.client, activities=[worker.drive], max_heartbeat_throttle_interval=worker.pulse)
    async with (
        # With no workflow cache, a workflow is never tied to a worker that has died.
        polling(task_queue=queues.runs, max_concurrent_activities=runs, workflows=[Carry], max_cached_workflows=0),
        polling(task_queue=queues.parts, max_concurrent_activities=slots),
    ):
        tell(f"Ready. At once it takes {count(runs, 'run')}, and {slots} of their tasks or rows.")
        while True:
            with suppress(DeputeError, OSError):
                await worker.tidy()
            await asyncio.sleep(TIDY_SECONDS)


class _Worker:
    """One `depute worker` process: its Temporal activity, and the worktree slots that its parts use."""

    def __init__(self, location: Location, queues: Queues, slots: int, tell: Callable[[str], None]) -> None:
        self.pulse = timedelta(seconds=queues.settings.heartbeat / 4)
        self._location = location
        self._journal = Journal(location.journal)
        database = self._journal.database
        # No heartbeat is sent while the worker waits for the database.
        database.patience = min(database.patience, queues.settings.heartbeat / 2)
        self._queues = queues
        self._tell = tell
        self._free = list(range(slots, 0, -1))
        """The free slots. Parts of one run that get the same slot share its worktrees, and so its `setup`."""
        self._reported: dict[str, str] = {}
        """For each run, the submission for which this worker has recorded its startup notes."""

    @activity.defn(name=ACTIVITY)
    async def drive(self, job: Job) -> Ending:
        """The Temporal activity. Temporal retries it if it raises: on a journal outage, a lost lease or a shutdown."""
        name = f"{job.run} {job.part.name}" if job.part else job.run
        beating = asyncio.create_task(self._beat())
        self._tell(f"{name} taken")
        try:
            ending = await self._carry(job, WorkerHost(job.run, self._hand_out))
        except DeputeError as error:
            self._tell(f"{name} left: {error}")
            raise ApplicationError(type(error).__name__) from None
        except asyncio.CancelledError:
            self._tell(f"{name} left: it goes to another worker")
            raise
        finally:
            beating.cancel()
        fate = "left" if ending.state == "running" else ending.state
        self._tell(f"{name} {fate}: {ending.reason}".removesuffix(": "))
        if job.part and ending.state in ("paused", "cancelled"):
            with changing(self._journal, job.run) as change:
                change.add_event(PartStopped(part=job.part.name, reason=ending.reason))
        return replace(ending, reason="")  # The reason is left out, so that Temporal stores no text from the run.

    async def _hand_out(self, run: str, part: Part) -> Ending:
        return await self._queues.hand_out(identity(self._journal.run(run)), run, part)

    async def tidy(self) -> None:
        """Remove the worktrees of parts whose run has stopped. What they held is under refs/depute/."""
        for folder in self._location.worktrees_folder.glob("*-slot-*"):
            run, _, slot = folder.name.partition("-slot-")
            if int(slot) in self._free and self._journal.run(run).state != "running":
                await Pool(self._location, folder.name, Settings()).remove(even_owned=True)

    async def _beat(self) -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(self.pulse.total_seconds())

    async def _carry(self, job: Job, host: Host) -> Ending:
        record = self._journal.run(job.run)
        if not job.stamp.startswith(identity(record)):
            raise DeputeError("it is another project's. Give each project its own `queue` in [cluster].")
        if record.state != "running":
            return Ending("running", f"the run is {record.state}")
        if job.part is None and job.stamp != record.control.submission:
            return Ending("running", "it has been submitted again since")
        branch = Branch.of(self._location, job.run)
        try:
            await branch.fetch(only_saved=bool(job.part), force=True)
            driver = dispatch.driver(RunRef(self._location, self._journal, job.run), host=host)
        except (UsageError, Paused, OSError) as obstacle:
            return await self._refuse(job, host, f"A worker cannot take it on: {obstacle}")
        if self._reported.get(job.run) != record.control.submission:
            startup_notes.record_new_notes(driver.resources, self._journal, job.run)
            self._reported[job.run] = record.control.submission
        slot = self._free.pop() if job.part else 0
        try:
            return await (driver.drive_part(job.part, f"{job.run}-slot-{slot}") if job.part else driver.drive())
        finally:
            if job.part:
                self._free.append(slot)
            await driver.resources.close()

    async def _refuse(self, job: Job, host: Host, reason: str) -> Ending:
        ending = Ending("paused", reason)
        if job.part is None:
            with changing(self._journal, job.run) as change:
                lease.seize(change.connection, job.run).release(change.connection)
                record_ending(change, ending)
            pause_works_of(self._journal, job.run)
            settings = RunConfig.resumed(self._journal, job.run, self._location, host).settings
            notifier = Notifier(self._journal, job.run, settings, self._location)
            notifier.run_stopped("waiting")
            await notifier.finish()
        return ending
