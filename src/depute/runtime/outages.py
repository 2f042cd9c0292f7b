"""Waiting for a provider that is down or limiting us. All of its threads wait together, and no attempt is spent."""

import asyncio
import time
from dataclasses import dataclass

from depute.engines.endings import Outage
from depute.errors import Paused
from depute.journal.changes import Change
from depute.journal.events import ProviderPaused
from depute.journal.summary import ControlState
from depute.runtime.steps import Steps
from depute.text import timestamp

LONGEST_BACKOFF_SECONDS = 300
LONGEST_RETRY_AFTER_SECONDS = 8 * 86400
GIVE_UP_SECONDS = 12 * 3600
"""How long a provider may be down, with no word on when it will be back, until the run pauses."""
LONG_OUTAGE_SECONDS = 300
"""A person is notified once an outage is sure to last this long."""
TRIAL_SECONDS = 60
"""How long the other threads wait for the one that tries a paused provider after a resume."""
LIFTED = -1.0
"""The stored wake time of a pause that a person has ended."""
TRIES = 3
"""Failures in a row after which a fallback takes over, or a fault that waiting won't mend pauses the run."""


@dataclass
class _Provider:
    wake: float = 0
    """The time until which no request is sent."""
    is_from_before: bool = False
    """Whether the pause was recorded before this drive, so that a person may have mended its cause since."""
    trial_ends: float = 0
    failures: int = 0
    down_since: float = 0
    has_answered: bool = False
    was_long: bool = False
    looked: float = 0


def lift(change: Change) -> bool:
    """Have a driver that is waiting for a provider try it now. Returns whether there is such a pause."""
    wakes = change.control().wakes
    if paused := [name for name, wake in wakes.items() if wake > time.time()]:
        change.update(ControlState, wakes=wakes | dict.fromkeys(paused, LIFTED))
    return bool(paused)


class Outages:
    """Tracks which providers are paused for a run, and until when."""

    def __init__(self, run: Steps) -> None:
        self._run = run
        wakes = run.journal.run(run.id).control.wakes
        self._providers = {name: _Provider(is_from_before=True) for name, wake in wakes.items() if wake > time.time()}

    def may_ask(self, name: str) -> bool:
        """Whether a request may be sent now. After a resume, the first caller tries a paused provider for all."""
        provider, now = self._provider(name), time.time()
        if provider.is_from_before and not provider.trial_ends:
            provider.trial_ends = now + TRIAL_SECONDS
            return True
        return now >= max(provider.wake, provider.trial_ends)

    async def wait_for(self, name: str) -> None:
        # Sleep in short spans, because the event loop's clock stops while a laptop sleeps.
        while not self.may_ask(name):
            is_long = self._provider(name).wake - time.time() > 5
            await asyncio.sleep(1 if is_long else 0.1)
            if is_long and self._was_lifted(name):
                self._provider(name).wake = 0

    async def answered(self, name: str) -> None:
        provider = self._provider(name)
        provider.failures, provider.has_answered, provider.was_long = 0, True, False
        if provider.is_from_before:
            provider.is_from_before, provider.trial_ends = False, 0
            await self._store(name)

    def is_lost(self, name: str, outage: Outage) -> bool:
        """Whether to give the provider up, if the agent has a fallback. A rate limit is always waited out."""
        return outage.kind != "limited" and self._provider(name).failures + 1 >= TRIES

    async def back_off(self, name: str, outage: Outage) -> None:
        """Pause the provider, for longer after each failure. Raises `Paused` if waiting is not going to help."""
        provider, now = self._provider(name), time.time()
        provider.is_from_before, provider.trial_ends = False, 0
        if provider.wake > max(now, now + (outage.retry_after or 0) - 5):
            return  # Another thread has just reported it.
        hopeless = outage.kind == "broken" or (outage.kind == "unreachable" and not provider.has_answered)
        if hopeless and self.is_lost(name, outage):
            raise Paused(f"{name} does not work: {outage}. If you change its settings, resume with --reload.")
        if provider.failures and now - provider.down_since > GIVE_UP_SECONDS and not outage.retry_after:
            raise Paused(f"{name} has been down for {GIVE_UP_SECONDS // 3600} hours: {outage}.")
        provider.down_since = provider.down_since if provider.failures else now
        provider.failures += 1
        backoff = min(2 ** min(provider.failures - 2, 16), LONGEST_BACKOFF_SECONDS)
        provider.wake = now + max(backoff, min(outage.retry_after or 0, LONGEST_RETRY_AFTER_SECONDS))
        turns_long = provider.wake - provider.down_since >= LONG_OUTAGE_SECONDS and not provider.was_long
        provider.was_long |= turns_long
        until = timestamp(provider.wake)
        await self._store(name, ProviderPaused(provider=name, until=until, reason=str(outage), is_long=turns_long))

    def _was_lifted(self, name: str) -> bool:
        """Whether a person has resumed the run meanwhile. The journal is read once a second, however many wait."""
        provider = self._provider(name)
        if time.time() - provider.looked < 1:
            return False
        provider.looked = time.time()
        return self._run.journal.run(self._run.id).control.wakes.get(name) == LIFTED

    def _provider(self, name: str) -> _Provider:
        return self._providers.setdefault(name, _Provider())

    async def _store(self, name: str, *events: ProviderPaused) -> None:
        def edit(change: Change) -> None:
            change.update(ControlState, wakes={**change.control().wakes, name: self._providers[name].wake})
            for event in events:
                change.add_event(event)

        await self._run.write(edit)
