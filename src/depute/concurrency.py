"""Small asyncio building blocks for starting and cancelling tasks safely."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


async def stop(*running: asyncio.Future[Any]) -> None:
    """Cancel tasks, and wait until they have cleaned up. What they raise is dropped."""
    for each in running:
        each.cancel()
    await asyncio.gather(*running, return_exceptions=True)


async def in_thread(function: Callable[..., T], *args: object) -> T:
    return await to_its_end(asyncio.to_thread(function, *args))


async def to_its_end(action: Coroutine[Any, Any, T]) -> T:
    """Await an action, and let it finish even if the caller is cancelled, so that no clean-up meets it half done."""
    running = asyncio.ensure_future(action)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await running
        raise


@asynccontextmanager
async def alongside(action: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Run an action in the background until the block is left."""
    running = asyncio.create_task(action)
    try:
        yield running
    finally:
        await stop(running)
