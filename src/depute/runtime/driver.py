"""Driving a run: hold its lease, carry its procedure as far as it goes, and record where it stopped."""

import asyncio
import os
import re
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from depute.concurrency import stop
from depute.errors import Cancelled, DeputeError, Parked, Paused
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.database import JournalError
from depute.journal.events import PartTaken
from depute.journal.lease import Lease, LeaseLost
from depute.journal.records import Gate, RunState
from depute.journal.scope import Scope
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.journal.writer import Writer
from depute.runtime import host
from depute.runtime.ending import ON_REQUEST, Ending, pause_works_of, settle
from depute.runtime.host import Part
from depute.runtime.parallel import POLL_SECONDS
from depute.runtime.reporting.notify import Notifier, Occasion
from depute.runtime.reporting.tracing import traced
from depute.runtime.run import Run
from depute.runtime.startup.engine_choice import Staff
from depute.workspace.processes.program import clear_leftovers

PART_POLL_SECONDS = 2
"""A part shows nothing, and only looks for a reason to stop. There may be thousands."""

# As the system words it, whether to depute or to git.
_NO_SPACE = re.compile("No space left|Out of diskspace|Disk quota exceeded|File too large|File size limit")

# A run that an obstacle has paused waits for a person as much as one at a gate does.
_OCCASIONS: dict[RunState, Occasion] = {"done": "done", "failed": "failed", "paused": "waiting"}


Procedure = Callable[[Run], Awaitable[Ending]]


@dataclass(frozen=True)
class Driver:
    journal: Journal
    run: str
    staff: Staff
    procedure: Procedure
    auto: bool = False
    refresh: Callable[[], None] = lambda: None
    """Brings the procedure's documents up to date with the journal."""
    do_part: Callable[[Run, Part], Awaitable[object]] | None = None

    async def drive(self, on_gate: Callable[[Gate], None] = lambda _: None) -> Ending:
        """Raises `Busy` if another process is driving. Cancelling this pauses the run."""
        notifier = Notifier(self.journal, self.run, self.staff.setup.settings, self.staff.location)

        def announce(gate: Gate) -> None:
            self.refresh()
            notifier.gate_opened(gate)
            on_gate(gate)

        with changing(self.journal, self.run) as change:
            held, worker = host.take_lease(change), host.worker.get()
            # On a worker, its parts may still be at work, and a `cancel` that came during a failover must stand.
            if not (worker and self.journal.run(self.run).state == "running"):
                if worker and worker.run == self.run:
                    raise LeaseLost(f"{self.run} has stopped meanwhile.")
                change.move_threads(["running", "queued"], "paused")
                change.set_state("running")
            change.update(ControlState, on_worker=worker is not None)
        try:
            async with traced(self.journal, self.run):
                ending = await self._until_it_stops(held, announce)
                if occasion := _OCCASIONS.get(ending.state):
                    notifier.run_stopped(occasion)
                return ending
        except Exception as error:
            if not _passes_to_another(error):
                notifier.run_stopped("waiting")
            raise
        finally:
            await notifier.finish()

    async def drive_part(self, part: Part, place: str) -> Ending:
        """On a worker, beside the run's own driver. `place` names the worktrees that it may use."""

        async def procedure(run: Run) -> Ending:
            assert self.do_part
            # Files that a killed worker left here may be older than what another has saved since.
            await run.pool.discard([each for each in run.pool.worktrees if each.owner])
            await self.do_part(run, part)
            return Ending("done")

        with changing(self.journal, self.run) as change:
            held = lease.seize(change.connection, f"{self.run}/{part.name}")
            change.add_event(PartTaken(part=part.name, worker=f"{socket.gethostname()}:{os.getpid()}"))
        writer = Writer(self.journal, self.run, held)
        try:
            run = Run(self.run, self.journal, writer, self.staff, self.auto, lambda _: None, place)
            ending = await replace(self, procedure=procedure, refresh=lambda: None)._carry(run)
        except Exception as error:
            if _passes_to_another(error):
                raise
            ending = Ending("paused", f"It stopped on an error: {error!r}")
        await writer.write(lambda change: held.release(change.connection))
        return ending

    async def _until_it_stops(self, held: Lease, announce: Callable[[Gate], None]) -> Ending:
        writer = Writer(self.journal, self.run, held)
        while True:
            ending = Ending("running") if host.worker.get() else Ending("paused", "It was interrupted.")
            try:
                ending = await self._carry(Run(self.run, self.journal, writer, self.staff, self.auto, announce))
            except Exception as error:
                if not _passes_to_another(error):
                    ending = Ending("paused", f"It stopped on an error: {error!r}")
                raise
            finally:
                writer.flush()
                if writer.failure and host.worker.get():
                    raise writer.failure
                if writer.failure:
                    ending = Ending("paused", str(writer.failure))
                if finished := self._finish(held, ending):
                    self.refresh()
            if finished:
                return ending

    async def _carry(self, run: Run) -> Ending:
        clear_leftovers(run.process_records)
        await run.outages.announce()
        with Scope().entered():
            work = asyncio.ensure_future(self.procedure(run))
        try:
            await self._watch(run, work)
            return work.result()
        except Parked as parked:
            return Ending("waiting", f"It waits for an answer to {parked}.", parked.gates)
        except Cancelled as why:
            return Ending("cancelled", str(why))
        except (Paused, DeputeError, OSError) as obstacle:
            if _passes_to_another(obstacle):
                raise
            return Ending("paused", _explained(obstacle))
        finally:
            await stop(work)

    async def _watch(self, run: Run, work: asyncio.Future[Ending]) -> None:
        renewed, seen = time.monotonic(), self.journal.last_seq(self.run)
        is_part = run.place != run.id
        while not (await asyncio.wait([work], timeout=PART_POLL_SECONDS if is_part else POLL_SECONDS))[0]:
            self.refresh()
            if (record := self.journal.run(self.run)).cancelling:
                raise Cancelled(ON_REQUEST)
            if record.state != "running" and is_part:
                raise LeaseLost(f"{self.run} has stopped, and its parts stop with it.")
            for event in self.journal.events(self.run, after=seen, only=["thread_ended"]):
                seen = event.seq
                cutoff = run.at_work.get(event.thread or "")
                if cutoff and event.data["state"] == "cancelled" and not cutoff.expired():
                    cutoff.reschedule(0)
            if time.monotonic() - renewed > lease.SECONDS / 4:
                await run.assert_lease()  # Every write renews the lease.
                renewed = time.monotonic()

    def _finish(self, held: Lease, ending: Ending) -> bool:
        """False if a gate was answered meanwhile, by someone who saw the lease held and left the run to us."""
        try:
            with changing(self.journal, self.run) as change:
                if ending.state == "waiting" and change.keep_gates(ending.gates) != ending.gates:
                    held.renew(change.connection)
                    return False
                held.release(change.connection)
                if ending.state != "running":
                    settle(change, ending)
            if ending.state != "running":
                pause_works_of(self.journal, self.run)
            return True
        except JournalError as error:
            raise JournalError(f"{error}\n{self.run} has stopped. `depute resume {self.run}` carries it on.") from None


def _passes_to_another(error: BaseException) -> bool:
    """Whether it is no end of the run: another process has it, or Temporal will find one once the journal is back."""
    return isinstance(error, LeaseLost) or (isinstance(error, JournalError) and host.worker.get() is not None)


def _explained(obstacle: BaseException) -> str:
    if _NO_SPACE.search(str(obstacle)):
        return f"{str(obstacle).rstrip('.')}. Free some disk space, with `depute gc` for one. Nothing saved is lost."
    return str(obstacle)
