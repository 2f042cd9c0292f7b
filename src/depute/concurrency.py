"""Small asyncio building blocks for starting and cancelling tasks safely."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager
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


Explain = Callable[[str], Awaitable[object]]
"""Tells the user what is being waited for."""

NOTICEABLE_SECONDS = 3


async def say_nothing(_: str) -> None:
    """The `Explain` of a command that shows its own progress."""


def explained(explain: Explain, what: str, seconds: float = NOTICEABLE_SECONDS) -> AbstractAsyncContextManager[object]:
    """Say `what` the block waits for, if it takes long enough to be noticed."""

    async def after_a_while() -> None:
        await asyncio.sleep(seconds)
        await explain(what)

    return alongside(after_a_while())
