"""Submits a run to the cluster's queue, and watches the journal until the run stops."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from depute.cluster.queues import Queues, identity
from depute.errors import Paused
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.database import JournalError
from depute.journal.records import Gate
from depute.journal.summary import ControlState
from depute.runtime.driver import Driver
from depute.runtime.ending import Ending
from depute.runtime.parallel import POLL_SECONDS
from depute.runtime.startup import pinned
from depute.workspace.branches.branch import Branch


@dataclass(frozen=True)
class Submission(Driver):
    """A `Driver` that has a worker do the driving."""

    @classmethod
    def of(cls, driver: Driver) -> "Submission":
        return cls(**vars(driver))

    async def drive(self, on_gate: Callable[[Gate], None] = lambda _: None) -> Ending:
        """Submit the run and wait until it stops. Cancelling this call stops only the waiting."""
        await self._submit()
        while True:
            with suppress(JournalError):  # If the journal is down, keep waiting, as the workers do.
                run, gates = self.journal.run(self.run), self.journal.gates(self.run, "open")
                self.refresh()
                for gate in gates:
                    on_gate(gate)
                if run.state != "running":
                    break
            await asyncio.sleep(POLL_SECONDS)
        with suppress(Paused):  # `depute merge` fetches again, and reports a failure then.
            await Branch.of(self.location, self.run).fetch()
        return Ending(run.state, run.reason, {gate.id for gate in gates})

    async def _submit(self) -> None:
        assert self.location.cluster
        with changing(self.journal, self.run) as change:
            held = lease.acquire(change.connection, self.run)
            # This pins today's limits, which then hold on every worker.
            change.set_pin(pinned.PIN, self.resources.config.as_pin())
            change.set_state("running")
            stamp = f"{identity(self.journal.run(self.run))}.{held.token}"
            change.update(ControlState, submission=stamp, on_worker=False)
        try:
            await (await Queues.connect(self.location.cluster)).submit(self.run, stamp)
        except Paused as obstacle:
            with changing(self.journal, self.run) as change:
                held.release(change.connection)
                change.set_state("paused", str(obstacle))
        else:
            with changing(self.journal, self.run) as change:
                held.leave_to_the_queue(change.connection)
