"""One budget for a whole run. Out of requests or dollars, it opens a gate before the next request: no work is lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import count
from typing import TYPE_CHECKING

from depute.errors import Paused, ThreadFailed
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
        self._spawns = sum(thread.parent is not None for thread in run.journal.threads(run.id))
        self._in_flight = 0
        self._asking = asyncio.Lock()

    @asynccontextmanager
    async def request(self, *, may_ask: bool = True) -> AsyncIterator[None]:
        async with self._asking:
            while limit := self.reached():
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

    def reached(self) -> str | None:
        """The limit that stands in the way of another request."""
        if self.spent.requests + self._in_flight >= self._caps["requests"]:
            return "requests"
        return "cost_usd" if (self.spent.cost_usd or 0) >= self._caps["cost_usd"] else None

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


class Share(Budget):
    """The budget of a run that another run drives. When that is spent, this one pauses and the other asks."""

    def __init__(self, run: "Run", whole: Budget) -> None:
        super().__init__(run)
        self._whole = whole

    def request(self, *, may_ask: bool = False) -> AbstractAsyncContextManager[None]:  # type: ignore[override]
        return self._whole.request(may_ask=False)

    def spend(self, usage: Usage) -> None:
        self._whole.spend(usage)

    def reached(self) -> str | None:
        return self._whole.reached()
