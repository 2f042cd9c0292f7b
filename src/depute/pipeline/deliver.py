"""Carrying out a work that has an issue: the same router, with the forge at hand and kept up to date."""

import asyncio
from contextlib import AsyncExitStack

from depute.errors import Cancelled, DeputeError, Parked, Paused
from depute.forges.forge import Forge
from depute.forges.remote import Remote
from depute.journal.database import JournalError
from depute.journal.lease import LeaseLost
from depute.pipeline.pull_request.mirror import Mirror
from depute.pipeline.router import carry_out
from depute.pipeline.work import Work
from depute.runtime.ending import Ending


async def deliver(work: Work, forge: Forge | None) -> Ending:
    from depute.forges.connection import connect  # Which loads an HTTP client.

    location = work.run.staff.location
    async with AsyncExitStack() as stack:
        if forge is None:
            forge = await stack.enter_async_context(
                connect(location.root, work.run.settings.forge, fence=work.run.assert_lease)
            )
        work.attach(Remote(forge, location, work.issue.branch))
        mirror = Mirror(work)
        await mirror.listen()
        if work.run.journal.run(work.id).summary.branch is None:  # It is new, and people should see it taken.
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
        work.turn_to_merge.give_up()
        await asyncio.wait([following])
