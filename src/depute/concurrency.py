"""Things that run side by side, and end together."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


async def stop(*running: asyncio.Future[Any]) -> None:
    """Cancel them, and wait until they have cleaned up. What they raise is dropped."""
    for each in running:
        each.cancel()
    await asyncio.gather(*running, return_exceptions=True)


@asynccontextmanager
async def alongside(action: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Runs it until the block is left."""
    running = asyncio.create_task(action)
    try:
        yield running
    finally:
        await stop(running)
