"""Waiting for a provider that is down or limiting us. All of its threads wait together, and no attempt is spent."""

import asyncio
import time
from dataclasses import dataclass

from depute.engines.engine import Outage
from depute.errors import Paused
from depute.journal.events import ProviderPaused
from depute.journal.summary import ControlState
from depute.runtime.steps import Steps
from depute.text import timestamp

LONGEST_BACKOFF = 300
LONGEST_WAIT = 8 * 86400
PATIENCE = 12 * 3600
TRIES = 3
"""Failures in a row after which a fallback takes over, or a fault that waiting won't mend pauses the run."""


@dataclass
class _Provider:
    wake: float = 0
    failures: int = 0
    down_since: float = 0
    has_answered: bool = False


class Outages:
    """Tracks which providers are paused for a run, and until when. Pauses are stored, so they outlast a resume."""

    def __init__(self, run: Steps) -> None:
        self._run = run
        wakes = run.journal.run(run.id).control.wakes
        self._providers = {name: _Provider(wake) for name, wake in wakes.items()}

    async def announce(self) -> None:
        """Say which providers are still paused from before a resume."""
        for name, provider in self._providers.items():
            if provider.wake > time.time():
                await self._record(name, "it asked for this before the run was resumed")

    def is_paused(self, name: str) -> bool:
        return self._provider(name).wake > time.time()

    async def wait_for(self, name: str) -> None:
        while self.is_paused(name):
            # Sleep in short spans, because the event loop's clock stops while a laptop sleeps.
            await asyncio.sleep(min(self._provider(name).wake - time.time(), 30))

    def answered(self, name: str) -> None:
        provider = self._provider(name)
        provider.failures, provider.has_answered = 0, True

    def is_lost(self, name: str, outage: Outage) -> bool:
        """Whether to give the provider up, if the agent has a fallback. A rate limit is always waited out."""
        return outage.kind != "limited" and self._provider(name).failures + 1 >= TRIES

    async def pause(self, name: str, outage: Outage) -> None:
        """Pause the provider, for longer after each failure. Raises `Paused` if waiting is not going to help."""
        provider, now = self._provider(name), time.time()
        if self.is_paused(name) and provider.wake >= now + (outage.retry_after or 0) - 5:
            return  # Another thread has just reported it.
        hopeless = outage.kind == "broken" or (outage.kind == "unreachable" and not provider.has_answered)
        if hopeless and self.is_lost(name, outage):
            raise Paused(f"{name} does not work: {outage}. If you change its settings, resume with --reload.")
        if provider.failures and now - provider.down_since > PATIENCE and not outage.retry_after:
            raise Paused(f"{name} has been down for {PATIENCE // 3600} hours: {outage}.")
        provider.down_since = provider.down_since if provider.failures else now
        provider.failures += 1
        backoff = min(2 ** min(provider.failures - 2, 16), LONGEST_BACKOFF)
        provider.wake = now + max(backoff, min(outage.retry_after or 0, LONGEST_WAIT))
        await self._record(name, str(outage))

    def _provider(self, name: str) -> _Provider:
        return self._providers.setdefault(name, _Provider())

    async def _record(self, name: str, reason: str) -> None:
        wakes = {each: provider.wake for each, provider in self._providers.items()}
        paused = ProviderPaused(provider=name, until=timestamp(wakes[name]), reason=reason)
        await asyncio.gather(
            self._run.write(lambda change: change.update(ControlState, wakes=wakes)),
            self._run.write(lambda change: change.add_event(paused)),
        )
