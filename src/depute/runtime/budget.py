"""One budget for a whole run. Out of requests or dollars, it opens a gate before the next request: no work is lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import TYPE_CHECKING

from depute.errors import Paused, ThreadFailed
from depute.journal.changes import changing
from depute.journal.records import Question, Usage
from depute.journal.scope import Scope
from depute.journal.summary import ControlState

if TYPE_CHECKING:
    from depute.runtime.run import Run


class Budget:
    def __init__(self, run: "Run") -> None:
        self._run = run
        # One of many works that is driven alone, as after `approve`, still shares their budget.
        self.spent = run.journal.usage(*run.journal.run(run.journal.run(run.id).owner).family)
        limits = run.settings.limits
        self._allowance = {"requests": limits.requests, "cost_usd": run.journal.run(run.id).budget or limits.cost_usd}
        self._caps = dict(self._allowance)
        self._owner = run.id
        self._spawns = self._spawned()
        self._in_flight = 0
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with self._asking:
            while limit := await self._admit():
                if not may_ask:
                    raise Paused(f"The budget that it shares under {self._owner} is spent.")
                await self._ask_for_more(limit)
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    def spawn(self) -> None:
        if self._spawns >= (limit := self._run.settings.limits.spawns):
            raise ThreadFailed(f"No thread was started: the run has used its limit of spawns = {limit}.")
        self._spawns += 1

    def spend(self, usage: Usage) -> None:
        self.spent += usage

    def _spawned(self) -> int:
        return sum(thread.parent is not None for thread in self._run.journal.threads(self._run.id))

    def reached(self) -> str | None:
        """The limit that stands in the way of another request."""
        if self.spent.requests + self._in_flight >= self._caps["requests"]:
            return "requests"
        return "cost_usd" if (self.spent.cost_usd or 0) >= self._caps["cost_usd"] else None

    async def _admit(self) -> str | None:
        """Count another request in, or else name the limit that forbids it."""
        return self.reached()

    async def _ask_for_more(self, limit: str) -> None:
        cap = self._caps[limit]
        raised = cap + self._allowance[limit]
        if limit == "requests":
            summary = f"The run has reached its limit of {cap:,} model requests. Approve to raise it to {raised:,}, "
            summary += "or change `requests` under [limits] and resume."
        else:
            summary = f"The run has reached its budget of ${cap:g}. Approve to raise it to ${raised:g}, "
            summary += f"or set another with `depute resume {self._run.id} --budget USD`."
        question = Question("budget", summary, subject={"limit": limit, "cap": cap, "raised": raised})
        for asking in count():
            scope = Scope.fixed("budget", limit, float(cap), asking)
            if (await self._run.ask_at(scope, question)).approved:
                self._caps[limit] = raised
                return
            with scope.entered():
                await self._run.stop_once("more budget was refused")


class CommonBudget(Budget):
    """On a worker. Others spend from it too, so each request is counted in the journal before it is made.

    The works of an `orchestrate` all count against that run's, which is their `owner`.
    """

    def __init__(self, run: "Run", owner: str = "") -> None:
        super().__init__(run)
        self._owner = owner or run.journal.run(run.id).owner
        self._allowance["cost_usd"] = run.journal.run(self._owner).budget or run.settings.limits.cost_usd
        self._caps = dict(self._allowance)

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with super().request(may_ask=may_ask and self._owner == self._run.id):
            try:
                yield
            except Exception:
                with changing(self._run.journal, self._owner) as change:
                    change.update(ControlState, permits=change.control().permits - 1)
                raise

    def spawn(self) -> None:
        self._spawns = max(self._spawns, self._spawned())
        super().spawn()

    def reached(self) -> str | None:
        return self._limit(self._run.journal.run(self._owner).control)[0]

    async def _admit(self) -> str | None:
        await self._run.assert_lease()
        with changing(self._run.journal, self._owner) as change:
            limit, permits = self._limit(change.control())
            if limit is None:
                change.update(ControlState, permits=permits + 1)
        return limit

    def _limit(self, control: ControlState) -> tuple[str | None, int]:
        """The one that is reached, and how many requests have been made or are in flight."""
        journal = self._run.journal
        self.spent = journal.usage(*journal.run(self._owner).family)
        for gate in journal.gates(self._owner, "answered"):
            if gate.question.kind == "budget" and gate.answer and gate.answer.approved:
                limit, cap, raised = (gate.question.subject[name] for name in ("limit", "cap", "raised"))
                self._caps[limit] = raised if self._caps[limit] == cap else self._caps[limit]
        permits = max(control.permits, self.spent.requests)
        if permits >= self._caps["requests"]:
            return "requests", permits
        return "cost_usd" if (self.spent.cost_usd or 0) >= self._caps["cost_usd"] else None, permits


class Share(Budget):
    """The budget of a run that another run drives. When that is spent, this one pauses and the other asks."""

    def __init__(self, run: "Run", whole: Budget) -> None:
        super().__init__(run)
        self._whole = whole

    @asynccontextmanager
    async def request(self, *, may_ask: bool = False) -> AsyncIterator[None]:
        async with self._whole.request(may_ask=False):
            yield

    def spend(self, usage: Usage) -> None:
        self._whole.spend(usage)

    def reached(self) -> str | None:
        return self._whole.reached()
