"""Carries out a work that goes to a forge: connects, runs the router, and keeps the issue and pull request updated."""

import asyncio
import time
from collections.abc import Collection
from contextlib import AsyncExitStack

from depute.errors import Cancelled, DeputeError, Parked, Paused
from depute.forges.connection import connect
from depute.forges.forge import Forge
from depute.forges.remote import Remote
from depute.journal.database import JournalError
from depute.journal.lease import LeaseLost
from depute.pipeline.pull_request.forge_updater import ForgeUpdater
from depute.pipeline.router import carry_out
from depute.pipeline.state.request import Request
from depute.pipeline.work import ClaimFiles, Work, claim_at_once
from depute.runtime.ending import Ending
from depute.runtime.run import OptionsChanged, Run


async def deliver(
    run: Run, request: Request, forge: Forge | None = None, claim_files: ClaimFiles = claim_at_once
) -> Ending:
    """Carry out the work, and keep its issue up to date however it stops. A batch passes its own `forge`."""
    assert request.destination
    async with AsyncExitStack() as stack:
        if forge is None:
            forge = await stack.enter_async_context(
                connect(run.location.root, run.settings.forge, fence=run.assert_lease)
            )
        work = Work(run, request, Remote(forge, run.location, request.destination.branch), claim_files)
        updater = ForgeUpdater(work)
        await updater.listen()
        # The work is new, so show at once that the issue has been taken.
        if work.journal.run(work.id).summary.branch is None:
            await updater.update("running")
        try:
            ending = await _carry_out_with_updates(work, updater)
        except Parked as parked:
            await updater.update("waiting")
            if request.destination.watch:
                await _until_one_is_answered(work, updater, parked.gates)
                raise OptionsChanged from None
            raise
        except (LeaseLost, JournalError):  # The next driver of this work will update the issue.
            raise
        except (Paused, Cancelled, DeputeError) as stop:
            await updater.update("cancelled" if isinstance(stop, Cancelled) else "paused", str(stop))
            raise
        await updater.update(ending.state, ending.reason)
        return ending


async def _until_one_is_answered(work: Work, updater: ForgeUpdater, gates: Collection[str]) -> None:
    listened = time.monotonic()
    while set(gates) <= {gate.id for gate in work.journal.gates(work.id, "open")}:
        await asyncio.sleep(0.25)  # An answer may come from a terminal or the dashboard too.
        if time.monotonic() - listened > work.settings.forge.watch_interval:
            await updater.update("waiting")
            listened = time.monotonic()


async def _carry_out_with_updates(work: Work, updater: ForgeUpdater) -> Ending:
    stop = asyncio.Event()
    following = asyncio.create_task(updater.follow(stop))
    try:
        return await carry_out(work)
    except asyncio.CancelledError:
        following.cancel()
        raise
    finally:
        stop.set()
        await asyncio.wait([following])
