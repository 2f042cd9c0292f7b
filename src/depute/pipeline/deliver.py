"""Carrying out a work that has an issue: the same router, with the forge at hand and kept up to date."""

import asyncio
from contextlib import AsyncExitStack

from depute.errors import Cancelled, DeputeError, Parked, Paused
from depute.forges.connection import connect
from depute.forges.forge import Forge
from depute.forges.remote import Remote
from depute.journal.database import JournalError
from depute.journal.lease import LeaseLost
from depute.pipeline.pull_request.mirror import Mirror
from depute.pipeline.router import carry_out
from depute.pipeline.state.request import Request
from depute.pipeline.work import ClaimFiles, Work, claim_at_once
from depute.runtime.ending import Ending
from depute.runtime.run import Run


async def deliver(
    run: Run, request: Request, forge: Forge | None = None, claim_files: ClaimFiles = claim_at_once
) -> Ending:
    """Carry out the work, and keep its issue up to date however it stops. A batch passes its own `forge`."""
    assert request.issue
    async with AsyncExitStack() as stack:
        if forge is None:
            forge = await stack.enter_async_context(
                connect(run.location.root, run.settings.forge, fence=run.assert_lease)
            )
        work = Work(run, request, Remote(forge, run.location, request.issue.branch), claim_files)
        mirror = Mirror(work)
        await mirror.listen()
        if work.journal.run(work.id).summary.branch is None:  # It is new, and people should see it taken.
            await mirror.update("running")
        try:
            ending = await _followed(work, mirror)
        except Parked:
            await mirror.update("waiting")
            raise
        except (LeaseLost, JournalError):  # Whoever drives it next speaks for it.
            raise
        except (Paused, Cancelled, DeputeError) as stop:
            await mirror.update("cancelled" if isinstance(stop, Cancelled) else "paused", str(stop))
            raise
        await mirror.update(ending.state, ending.reason)
        return ending


async def _followed(work: Work, mirror: Mirror) -> Ending:
    stop = asyncio.Event()
    following = asyncio.create_task(mirror.follow(stop))
    try:
        return await carry_out(work)
    except asyncio.CancelledError:
        following.cancel()
        raise
    finally:
        stop.set()
        await asyncio.wait([following])
