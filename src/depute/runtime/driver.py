"""Driving a run: hold its lease, carry its procedure as far as it goes, and record where it stopped."""

import asyncio
import os
import re
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from depute.concurrency import alongside, stop
from depute.errors import Cancelled, DeputeError, Parked, Paused
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.database import JournalError
from depute.journal.events import PartTaken, ThreadEnded
from depute.journal.lease import Lease, LeaseLost
from depute.journal.records import Gate, RunState
from depute.journal.scope import Scope
from depute.journal.store import Journal
from depute.journal.writer import Writer
from depute.runtime.ending import ON_REQUEST, Ending, pause_works_of, record_ending
from depute.runtime.host import Host, Part
from depute.runtime.parallel import POLL_SECONDS
from depute.runtime.reporting.notify import Notifier, Occasion
from depute.runtime.reporting.tracing import traced
from depute.runtime.run import OptionsChanged, Run, RunOptions
from depute.runtime.startup.resources import RunResources
from depute.workspace.location import Location
from depute.workspace.processes.keep_awake import keep_awake
from depute.workspace.processes.program import clear_leftovers

PART_POLL_SECONDS = 2
"""How often a part looks for a reason to stop. It polls less often than a run, because there may be thousands."""

# How the operating system and git report a full disk.
_NO_SPACE = re.compile("No space left|Out of diskspace|Disk quota exceeded|File too large|File size limit")

# A paused run needs a person just as a run at a gate does, so both notify as "waiting".
_OCCASIONS: dict[RunState, Occasion] = {"done": "done", "failed": "failed", "paused": "waiting"}

Procedure = Callable[[Run], Awaitable[Ending]]
"""What a run does, such as the pipeline or a user's script. It is called from the top each time the run is resumed."""


@dataclass(frozen=True)
class Driver:
    """Drives one run in this process, until the run ends, pauses or waits at a gate."""

    journal: Journal
    run: str
    resources: RunResources
    procedure: Procedure
    options: Callable[[], RunOptions]
    """Gives the run's options as the journal now has them."""
    refresh: Callable[[], None] = lambda: None
    """Brings the run's documents up to date with the journal."""
    do_part: Callable[[Run, Part], Awaitable[object]] | None = None
    """Does one part of the run, on a cluster's worker."""
    parent: Run | None = None
    """The batch that drives this run."""

    @property
    def location(self) -> Location:
        return self.resources.location

    @property
    def host(self) -> Host:
        return self.resources.host

    async def drive(self, on_gate: Callable[[Gate], None] = lambda _: None) -> Ending:
        """Carry the run as far as it goes. Raises `Busy` if another process is driving.

        If this asyncio task is cancelled, as by Ctrl-C, the run is left paused.
        """
        notifier = Notifier(self.journal, self.run, self.resources.config.settings, self.location)

        def announce(gate: Gate) -> None:
            self.refresh()
            notifier.gate_opened(gate)
            on_gate(gate)

        with changing(self.journal, self.run) as change:
            held = self.host.take_run(self.journal, change)
        try:
            async with traced(self.journal, self.run), keep_awake(), alongside(notifier.watch_for_outages()):
                ending = await self._until_it_stops(held, announce)
                if occasion := _OCCASIONS.get(ending.state):
                    notifier.run_stopped(occasion)
                return ending
        except Exception as error:
            if not self.host.will_retry(error):
                notifier.run_stopped("waiting")
            raise
        finally:
            await notifier.finish()

    async def drive_part(self, part: Part, place: str) -> Ending:
        """Do one part on a worker, while another driver holds the run. `place` names the worktrees that it may use."""

        async def procedure(run: Run) -> Ending:
            assert self.do_part
            # Files that a killed worker left here may be older than what another worker has saved since.
            await run.pool.discard([each for each in run.pool.worktrees if each.owner])
            await self.do_part(run, part)
            return Ending("done")

        with changing(self.journal, self.run) as change:
            held = lease.seize(change.connection, f"{self.run}/{part.name}")
            change.add_event(PartTaken(part=part.name, worker=f"{socket.gethostname()}:{os.getpid()}"))
        writer = Writer(self.journal, self.run, held)
        try:
            ending = await replace(self, procedure=procedure, refresh=lambda: None)._call(writer, lambda _: None, place)
        except Exception as error:
            if self.host.will_retry(error):
                raise
            ending = Ending("paused", f"It stopped on an error: {error!r}")
        await writer.write(lambda change: held.release(change.connection))
        return ending

    async def _until_it_stops(self, held: Lease, on_gate: Callable[[Gate], None]) -> Ending:
        """Call the procedure and record its ending, whatever it raises. Call it again if a gate was just answered."""
        writer = Writer(self.journal, self.run, held)
        while True:
            ending = self.host.interrupted
            try:
                ending = await self._call(writer, on_gate)
            except Exception as error:
                if not self.host.will_retry(error):
                    ending = Ending("paused", f"It stopped on an error: {error!r}")
                raise
            finally:
                writer.flush()
                if writer.failure and self.host.is_worker:
                    raise writer.failure
                if writer.failure:
                    ending = Ending("paused", str(writer.failure))
                if finished := self._finish(held, ending):
                    self.refresh()
            if finished:
                return ending

    async def _call(self, writer: Writer, on_gate: Callable[[Gate], None], place: str = "") -> Ending:
        while True:
            options = self.options()
            run = Run(self.run, self.journal, writer, self.resources, options, on_gate, parent=self.parent, place=place)
            with suppress(OptionsChanged):
                return await self._call_with(run)

    async def _call_with(self, run: Run) -> Ending:
        """Call the procedure once, and turn whatever interrupts it into an ending."""
        clear_leftovers(run.process_records)
        with Scope().entered():
            procedure = asyncio.ensure_future(self.procedure(run))
        try:
            await self._watch(run, procedure)
            return procedure.result()
        except Parked as parked:
            return Ending("waiting", f"It waits for an answer to {parked}.", parked.gates)
        except Cancelled as why:
            return Ending("cancelled", str(why))
        except (Paused, DeputeError, OSError) as obstacle:
            if self.host.will_retry(obstacle):
                raise
            return Ending("paused", _explained(obstacle))
        finally:
            await stop(procedure)
            await run.pool.stop_warming()

    async def _watch(self, run: Run, procedure: asyncio.Future[Ending]) -> None:
        """Until the procedure ends, renew the lease, refresh the documents, and obey a `cancel`."""
        renewed, seen = time.monotonic(), self.journal.last_seq(self.run)
        is_part = run.place != run.id
        while not (await asyncio.wait([procedure], timeout=PART_POLL_SECONDS if is_part else POLL_SECONDS))[0]:
            self.refresh()
            if (record := self.journal.run(self.run)).cancelling:
                raise Cancelled(ON_REQUEST)
            if record.state != "running" and is_part:
                raise LeaseLost(f"{self.run} has stopped, and its parts stop with it.")
            for event in self.journal.events(self.run, after=seen, only=[ThreadEnded.type]):
                seen = event.seq
                cutoff = run.thread_cutoffs.get(event.thread or "")
                if cutoff and event.data["state"] == "cancelled" and not cutoff.expired():
                    cutoff.reschedule(0)
            if time.monotonic() - renewed > lease.SECONDS / 4:
                await run.assert_lease()  # Every write renews the lease.
                renewed = time.monotonic()

    def _finish(self, held: Lease, ending: Ending) -> bool:
        """Record the ending and release the lease.

        Returns False, and keeps the lease, if a gate has just been answered. Whoever answered it saw that the lease
        was held, and so left the run for this driver to carry on.
        """
        try:
            with changing(self.journal, self.run) as change:
                if ending.state == "waiting" and change.keep_gates(ending.gates) != ending.gates:
                    held.renew(change.connection)
                    return False
                held.release(change.connection)
                if ending.state != "running":
                    record_ending(change, ending)
            if ending.state != "running":
                pause_works_of(self.journal, self.run)
            return True
        except JournalError as error:
            raise JournalError(f"{error}\n{self.run} has stopped. `depute resume {self.run}` carries it on.") from None


def _explained(obstacle: BaseException) -> str:
    if _NO_SPACE.search(str(obstacle)):
        return f"{str(obstacle).rstrip('.')}. Free some disk space, with `depute gc` for one. Nothing saved is lost."
    return str(obstacle)
