"""Doing several things at once, where any of them may have to wait for a person."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TypeVar

from depute.concurrency import stop
from depute.errors import Parked
from depute.journal.scope import Scope
from depute.runtime.steps import Steps

T = TypeVar("T")

POLL_SECONDS = 0.2


@dataclass(order=True, unsafe_hash=True)
class _Branch:
    priority: float
    order: int
    scope: Scope = field(compare=False)
    action: Callable[[], Awaitable[None]] = field(compare=False)
    gates: set[str] = field(compare=False, default_factory=set)

    async def run(self) -> None:
        self.gates = set()
        try:
            with self.scope.entered():
                await self.action()
        except Parked as parked:
            self.gates = parked.gates


class ParkableTaskGroup:
    """Runs actions concurrently, `limit` at a time. Each action is called a branch.

    A branch that parks at a gate frees its place, and is replayed as soon as one of its gates is answered.
    """

    def __init__(self, run: Steps, limit: int | None = None) -> None:
        self._run = run
        self._limit = limit
        self._ready: list[_Branch] = []
        self._parked: list[_Branch] = []
        self._running: dict[asyncio.Task[None], _Branch] = {}
        self._aside: set[_Branch] = set()
        self._returning: list[_Branch] = []
        self._order = count()

    @property
    def unfinished(self) -> int:
        """How many branches are running or waiting to start."""
        return len(self._ready) + sum(not task.done() for task in self._running)

    def add(self, scope: Scope, action: Callable[[], Awaitable[None]], priority: float = 0) -> None:
        """Queue a branch. Lower priorities start first. A running branch may add others."""
        heapq.heappush(self._ready, _Branch(priority, next(self._order), scope, action))

    def step_aside(self) -> None:
        """Stop counting the calling branch against the limit, because it is about to wait for something else."""
        self._aside.add(self._caller())
        self._start_ready()

    async def step_back(self) -> None:
        """Undo `step_aside`: wait for a place, ahead of any branch that has not started."""
        if (branch := self._caller()) in self._aside:
            self._aside.remove(branch)
            self._returning.append(branch)
            while self._returning[0] is not branch or not self._has_room(len(self._returning)):
                await asyncio.sleep(POLL_SECONDS)
            self._returning.pop(0)

    async def join(self, add_more: Callable[[], None] = lambda: None) -> None:
        """Run all the branches. Raises `Parked` when every branch that is left is parked.

        `add_more` may add branches. It is called whenever one ends, and under a limit also now and then.
        """
        try:
            add_more()
            while self._start_ready():
                timeout = POLL_SECONDS if self._parked or self._limit else None
                finished, _ = await asyncio.wait(self._running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
                for task in finished:
                    task.result()
                    branch = self._running.pop(task)
                    self._aside.discard(branch)
                    if branch.gates:
                        self._parked.append(branch)
                add_more()
        finally:
            await stop(*self._running)
        if self._parked:
            raise Parked(set().union(*(branch.gates for branch in self._parked)))

    def _start_ready(self) -> bool:
        if self._parked:
            still_open = {gate.id for gate in self._run.journal.gates(self._run.id, "open")}
            for branch in [branch for branch in self._parked if not branch.gates <= still_open]:
                self._parked.remove(branch)
                heapq.heappush(self._ready, branch)
        while self._ready and self._has_room():
            branch = heapq.heappop(self._ready)
            self._running[asyncio.create_task(branch.run())] = branch
        return bool(self._running)

    def _has_room(self, without: int = 0) -> bool:
        return self._limit is None or len(self._running) - len(self._aside) - without < self._limit

    def _caller(self) -> _Branch:
        task = asyncio.current_task()
        assert task
        return self._running[task]


async def parallel(
    run: Steps, actions: Sequence[tuple[Scope, Callable[[], Awaitable[T]]]], limit: int | None = None
) -> list[T]:
    """Run the actions concurrently, each in its scope, and return their results in order."""
    results: dict[int, T] = {}

    async def keep(index: int, action: Callable[[], Awaitable[T]]) -> None:
        results[index] = await action()

    branches = ParkableTaskGroup(run, limit)
    for index, (scope, action) in enumerate(actions):
        branches.add(scope, partial(keep, index, action))
    await branches.join()
    return [results[index] for index in range(len(actions))]
