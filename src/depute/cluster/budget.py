"""A run's budget on a cluster, where several workers spend from it at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from depute.journal.changes import changing
from depute.journal.summary import ControlState
from depute.runtime.budget import Budget, Limit


class ClusterBudget(Budget):
    """Counts each request in the journal before it is made, so that all workers see it.

    The works of a batch all count against the batch, which is their `owner`. Only the owner asks for more.
    """

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with super().request(may_ask=may_ask and self.owner == self._run.id):
            try:
                yield
            except Exception:
                with changing(self._run.journal, self.owner) as change:
                    change.update(ControlState, permits=change.control().permits - 1)
                raise

    def spawn(self) -> None:
        self._spawns = max(self._spawns, self._spawns_in_journal())
        super().spawn()

    def reached(self) -> Limit | None:
        return self._reached_at(self._catch_up(self._run.journal.run(self.owner).control))

    async def _admit(self) -> Limit | None:
        await self._run.assert_lease()
        with changing(self._run.journal, self.owner) as change:
            requests = self._catch_up(change.control())
            limit = self._reached_at(requests)
            if limit is None:
                change.update(ControlState, permits=requests + 1)
        return limit

    def _catch_up(self, control: ControlState) -> int:
        """Read all workers' spending and the approved raises. Returns how many requests are made or in flight."""
        journal = self._run.journal
        self.spent = journal.usage(*journal.run(self.owner).family)
        for gate in journal.gates(self.owner, "answered"):
            asked = gate.question.subject
            is_approved = gate.question.kind == "budget" and gate.answer and gate.answer.approved
            if is_approved and self._caps[asked["limit"]] == asked["cap"]:
                self._caps[asked["limit"]] = asked["raised"]
        return max(control.permits, self.spent.requests)
