"""Keeping the asyncio tasks that a script starts from outliving it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from depute.concurrency import stop


@dataclass
class _Callers:
    tasks: "WeakSet[asyncio.Task[Any]]"
    ended: bool = False


_callers: ContextVar[_Callers | None] = ContextVar("callers", default=None)


@asynccontextmanager
async def contained() -> AsyncIterator[None]:
    """End the tasks that a script leaves behind, as `asyncio.gather` does at a gate. They would outlive the lease."""
    token = _callers.set(callers := _Callers(WeakSet()))
    try:
        yield
    finally:
        _callers.reset(token)
        callers.ended = True
        await stop(*(task for task in callers.tasks if task is not asyncio.current_task() and not task.done()))


def check_in() -> None:
    """Before each call of a script's, so that its task is known."""
    if (callers := _callers.get()) and (task := asyncio.current_task()):
        if callers.ended:
            raise asyncio.CancelledError
        callers.tasks.add(task)
