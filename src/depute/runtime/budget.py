"""A run's budget of requests and dollars. When it is spent, a gate opens before the next request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import Literal

from depute.config import Limits
from depute.errors import Paused, ThreadFailed
from depute.journal.records import Question, Usage
from depute.journal.scope import Scope
from depute.runtime.steps import Steps

Limit = Literal["requests", "cost_usd"]


class Budget:
    """Counts what a run's threads spend, and holds back the request that would go past a limit."""

    def __init__(self, run: Steps, limits: Limits, owner: str = "") -> None:
        self._run = run
        self._limits = limits
        self.owner = owner or run.id
        """The run whose `--budget` applies."""
        journal = run.journal
        # A work of a batch counts the whole batch's spending, even when it is driven alone, as after `approve`.
        self.spent = journal.usage(*journal.run(journal.run(run.id).owner).family)
        self._allowance: dict[Limit, float] = {
            "requests": limits.requests,
            "cost_usd": journal.run(self.owner).budget or limits.cost_usd,
        }
        """The first cap of each limit, which is also what an approval adds to the cap."""
        self._caps = dict(self._allowance)
        self._spawns = self._spawns_in_journal()
        self._in_flight = 0
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        """Wrap one model request. If the budget is spent, ask a person for more, or without `may_ask` pause the run."""
        async with self._asking:
            while limit := await self._admit():
                if not may_ask:
                    raise Paused(f"The budget that it shares under {self.owner} is spent.")
                await self._ask_for_more(limit)
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    def spawn(self) -> None:
        """Count a thread that another thread starts. Raises `ThreadFailed` past `limits.spawns`."""
        if self._spawns >= self._limits.spawns:
            raise ThreadFailed(f"No thread was started: the run has used its limit of spawns = {self._limits.spawns}.")
        self._spawns += 1

    def spend(self, usage: Usage) -> None:
        self.spent += usage

    def reached(self) -> Limit | None:
        """The limit that forbids another request, if there is one."""
        return self._reached_at(self.spent.requests + self._in_flight)

    def _reached_at(self, requests: int) -> Limit | None:
        if requests >= self._caps["requests"]:
            return "requests"
        return "cost_usd" if (self.spent.cost_usd or 0) >= self._caps["cost_usd"] else None

    def _spawns_in_journal(self) -> int:
        return sum(thread.parent is not None for thread in self._run.journal.threads(self._run.id))

    async def _admit(self) -> Limit | None:
        """Let one more request in, or return the limit that forbids it."""
        return self.reached()

    async def _ask_for_more(self, limit: Limit) -> None:
        cap = self._caps[limit]
        raised = cap + self._allowance[limit]
        if limit == "requests":
            summary = f"The run has reached its limit of {cap:,} model requests. Approve to raise it to {raised:,}, "
            summary += "or change `requests` under [limits] and resume."
        else:
            summary = f"The run has reached its budget of ${cap:g}. Approve to raise it to ${raised:g}, "
            summary += f"or set another with `depute resume {self._run.id} --budget USD`."
            if self.spent.estimated_requests:
                summary += " Its cost so far is an estimate, which may be high. [prices] can give a model's real price."
        question = Question("budget", summary, subject={"limit": limit, "cap": cap, "raised": raised})
        for refusals in count():
            scope = Scope.fixed("budget", limit, float(cap), refusals)
            if (await self._run.ask_at(scope, question)).approved:
                self._caps[limit] = raised
                return
            with scope.entered():
                await self._run.stop_once("more budget was refused")


class ChildBudget(Budget):
    """The budget of a work that a batch drives. When that is spent, the work pauses and the batch asks for more."""

    def __init__(self, run: Steps, limits: Limits, parent: Budget) -> None:
        super().__init__(run, limits)
        self._parent = parent

    @asynccontextmanager
    async def request(self, *, may_ask: bool = False) -> AsyncIterator[None]:
        async with self._parent.request(may_ask=False):
            yield

    def spend(self, usage: Usage) -> None:
        self._parent.spend(usage)

    def reached(self) -> Limit | None:
        return self._parent.reached()
