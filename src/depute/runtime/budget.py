"""One budget for a whole run. Out of requests or dollars, it opens a gate before the next request: no work is lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import count
from typing import TYPE_CHECKING

from depute.errors import Paused, ThreadFailed
from depute.journal.changes import Change
from depute.journal.records import Question, Usage
from depute.journal.scope import Scope

if TYPE_CHECKING:
    from depute.runtime.run import Run


class Budget:
    def __init__(self, run: "Run") -> None:
        self._run = run
        self.spent = run.journal.usage(run.id)
        limits = run.settings.limits
        self._allowance = {"requests": limits.requests, "cost_usd": run.journal.run(run.id).budget or limits.cost_usd}
        self._caps = dict(self._allowance)
        self._spawns = self._spawned()
        self._elsewhere = Usage()
        self._in_flight = 0
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with self._asking:
            while limit := await self._admit():
                if not may_ask:
                    raise Paused(f"The budget that it shares under {self._run.id} is spent.")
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

    def spend_elsewhere(self, usage: Usage) -> None:
        """What other runs have taken from it."""
        self._elsewhere += usage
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
    """On a worker. Others spend from it too, so each request is counted in the journal before it is made."""

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with super().request(may_ask=may_ask):
            try:
                yield
            except Exception:
                await self._run.write(lambda change: change.summarise(permits=change.summary()["permits"] - 1))
                raise

    def spawn(self) -> None:
        self._spawns = max(self._spawns, self._spawned())
        super().spawn()

    async def _admit(self) -> str | None:
        return await self._run.write(self._count_in)

    def _count_in(self, change: Change) -> str | None:
        usage = change.usage()
        self.spent = usage + self._elsewhere
        permits = max(change.summary().get("permits", 0), usage.requests)
        if permits + self._elsewhere.requests >= self._caps["requests"]:
            return "requests"
        if (self.spent.cost_usd or 0) >= self._caps["cost_usd"]:
            return "cost_usd"
        change.summarise(permits=permits + 1)
        return None


class Share(Budget):
    """The budget of a run that another run drives. When that is spent, this one pauses and the other asks."""

    def __init__(self, run: "Run", whole: Budget) -> None:
        super().__init__(run)
        self._whole = whole

    def request(self, *, may_ask: bool = False) -> AbstractAsyncContextManager[None]:  # type: ignore[override]
        return self._whole.request(may_ask=False)

    def spend(self, usage: Usage) -> None:
        self._whole.spend_elsewhere(usage)

    def reached(self) -> str | None:
        return self._whole.reached()
