"""Waiting for a provider that is down or limiting us. All of its threads wait together, and no attempt is spent."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from depute.engines.engine import Outage
from depute.errors import Paused
from depute.journal.events import ProviderPaused

if TYPE_CHECKING:
    from depute.runtime.run import Run

T = TypeVar("T")

LONGEST_WAIT = 300
PATIENCE = 12 * 3600
TRIES_TO_CONNECT = 3


@dataclass
class _Provider:
    wake: float = 0
    failures: int = 0
    down_since: float = 0
    has_answered: bool = False


class Outages:
    def __init__(self, run: "Run") -> None:
        self._run = run
        wakes = run.journal.run(run.id).summary.get("wakes", {})
        self._providers = {name: _Provider(wake) for name, wake in wakes.items()}

    async def announce(self) -> None:
        """Say which providers are still paused from before a resume."""
        for name, provider in self._providers.items():
            if provider.wake > time.time():
                await self._record(name, "it asked for this before the run was resumed")

    async def outlast(self, name: str, send: Callable[[], Awaitable[T]]) -> T:
        provider = self._providers.setdefault(name, _Provider())
        while True:
            while (wait := provider.wake - time.time()) > 0:
                await asyncio.sleep(
                    min(wait, 30)
                )  # In short spans, because the loop's clock stops in a laptop's sleep.
            try:
                result = await send()
            except Outage as outage:
                if provider.wake <= time.time():  # Otherwise another thread has just reported it.
                    await self._pause(name, provider, outage)
            else:
                provider.failures, provider.has_answered = 0, True
                return result

    async def _pause(self, name: str, provider: _Provider, outage: Outage) -> None:
        now = time.time()
        provider.down_since = provider.down_since if provider.failures else now
        provider.failures += 1
        if outage.unreachable and not provider.has_answered and provider.failures >= TRIES_TO_CONNECT:
            raise Paused(f"{name}: {outage}. Start the server, or mend its address and resume with --reload.")
        if now - provider.down_since > PATIENCE:
            raise Paused(f"{name} has been down for {PATIENCE // 3600} hours: {outage}.")
        backoff = min(2 ** min(provider.failures - 2, 16), LONGEST_WAIT)
        provider.wake = now + max(backoff, min(outage.retry_after or 0, PATIENCE))
        await self._record(name, str(outage))

    async def _record(self, name: str, reason: str) -> None:
        wakes = {each: provider.wake for each, provider in self._providers.items()}
        paused = ProviderPaused(provider=name, until=wakes[name], reason=reason)
        await asyncio.gather(
            self._run.write(lambda change: change.summarise(wakes=wakes)),
            self._run.write(lambda change: change.add_event(paused)),
        )
