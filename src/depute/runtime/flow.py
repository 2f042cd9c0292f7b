"""The script API. Every call is journalled, so a script is replayed up to where it stopped and goes on from there."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeVar, get_type_hints, overload
from weakref import WeakSet

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from depute.concurrency import stop
from depute.errors import Parked, ThreadFailed
from depute.journal.records import Question
from depute.journal.scope import Scope
from depute.runtime import call_keys
from depute.runtime.parallel import parallel
from depute.runtime.threads.spawn import Spawner
from depute.runtime.threads.spec import Expected, Origin, ThreadSpec
from depute.text import one_line
from depute.tools.functions import invoke
from depute.workspace.processes.shell import Shell

P = ParamSpec("P")
T = TypeVar("T")
ItemT = TypeVar("ItemT")
ModelT = TypeVar("ModelT", bound=BaseModel)


class Flow:
    """What a script works with. depute makes it, and passes it as the script's first argument."""

    def __init__(self, spawner: Spawner, shell: Shell, origin: Origin, task: str | None = None) -> None:
        self._spawner = spawner
        self._run = spawner.run
        self._shell = shell
        self._origin = origin
        self._task = task

    @property
    def id(self) -> str:
        """The run's id, such as RUN-01."""
        return self._run.id

    @overload
    async def agent(self, name: str, prompt: str, *, tools: Sequence[Callable[..., Any]] = ()) -> str: ...

    @overload
    async def agent(
        self, name: str, prompt: str, *, result: type[ModelT], tools: Sequence[Callable[..., Any]] = ()
    ) -> ModelT: ...

    async def agent(
        self, name: str, prompt: str, *, result: type[BaseModel] | None = None, tools: Sequence[Callable[..., Any]] = ()
    ) -> BaseModel | str:
        """Run an agent in a new thread, and return its answer. Raises `ThreadFailed` if it has no valid one.

        `tools` are functions that it may call beside its own. One whose first parameter is `flow` is a script.
        """
        _register_task()
        if self._origin.depth > self._run.settings.limits.depth:
            raise ThreadFailed(f"{name} would be deeper than the limit of depth = {self._run.settings.limits.depth}")
        expected = Expected(result) if result else None
        spec = ThreadSpec(
            name, self._shell, one_line(prompt, 60), self._task, expected, self._origin, functions=tuple(tools)
        )
        said = await self._spawner.call(spec, prompt, self._origin.parent or "script")
        return result.model_validate(said.answer) if result else str(said.answer)

    @overload
    async def step(self, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    @overload
    async def step(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...

    async def step(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function once for these arguments. Its result is stored as JSON, and read back as its return type.

        If the process dies inside it, it is called again.
        """
        _register_task()
        if not hasattr(function, "__qualname__"):
            raise TypeError("a step is known by its function's name: pass the function, and give its arguments to step")
        kind = get_type_hints(function).get("return", Any)
        action = partial(invoke, function, *args, **kwargs)
        return await self._run.sealed_step(
            f"step {function.__qualname__}", kind, action, call_keys.of_value(args), call_keys.of_value(kwargs)
        )

    async def ask(self, question: str, options: Sequence[str] = (), *, recommended: int | None = None) -> str:
        """Wait for a person's answer: one of the options, or their own words. `--auto` takes a recommended one."""
        _register_task()
        if recommended is not None and not 1 <= recommended <= len(options):
            raise ValueError(f"recommended is {recommended}, and the options are numbered 1 to {len(options)}")
        asked = Question("decision", question, list(options), recommended, thread=self._origin.parent, task=self._task)
        answer = await self._run.ask(asked, question, asked.options)
        return answer.chosen if answer.approved else answer.note

    async def parallel(self, *calls: Coroutine[Any, Any, T]) -> list[T]:
        """Await these together. One that fails or waits for a person doesn't stop the others."""

        async def settled(call: Coroutine[Any, Any, T]) -> "T | _Raised":
            try:
                return await _caught(call)
            except Parked as parked:
                return _Raised(parked)  # A coroutine can't be restarted, so the whole script is replayed later.

        scope = Scope.current()
        branches = [
            (scope.child("parallel", *call_keys.of_branch(call, self)), partial(settled, call)) for call in calls
        ]
        return _unwrap(await parallel(self._run, branches))

    async def map(
        self, items: Iterable[ItemT], function: Callable[[ItemT], Awaitable[T]], *, limit: int | None = None
    ) -> list[T]:
        """Call `function` for every item, `limit` at a time. An item is known by its value, so a list may be edited."""

        async def settled(item: ItemT) -> "T | _Raised":
            return await _caught(function(item))

        if limit is not None and limit < 1:
            raise ValueError(f"limit is {limit}, and must be at least 1")
        scope = Scope.current()
        try:
            branches = [(scope.child("item", call_keys.of_value(item)), partial(settled, item)) for item in items]
        except PydanticSerializationError as error:
            raise TypeError(f"the items of a map must be expressible as JSON: {error}") from None
        return _unwrap(await parallel(self._run, branches, limit or self._run.settings.limits.threads))

    async def pipeline(
        self, items: Iterable[Any], *stages: Callable[[Any], Awaitable[Any]], limit: int | None = None
    ) -> list[Any]:
        """Pass every item through the stages. Each goes on to its next stage without waiting for the others."""

        async def through_all(value: Any) -> Any:
            for stage in stages:
                value = await stage(value)
            return value

        return await self.map(items, through_all, limit=limit)


@dataclass(frozen=True)
class _Raised:
    """An exception that a branch returns as a value, so that it does not stop the other branches."""

    error: BaseException


async def _caught(call: Awaitable[T]) -> T | _Raised:
    try:
        return await call
    except (Exception, SystemExit) as error:
        return _Raised(error)


def _unwrap(outcomes: list[T | _Raised]) -> list[T]:
    errors = [outcome.error for outcome in outcomes if isinstance(outcome, _Raised)]
    if gates := {gate for error in errors if isinstance(error, Parked) for gate in error.gates}:
        raise Parked(gates)
    if errors:
        raise errors[0]
    return [outcome for outcome in outcomes if not isinstance(outcome, _Raised)]


@dataclass
class _Callers:
    """The asyncio tasks from which a script has called its `Flow`."""

    tasks: "WeakSet[asyncio.Task[Any]]"
    ended: bool = False


_callers: ContextVar[_Callers | None] = ContextVar("callers", default=None)


@asynccontextmanager
async def contained() -> AsyncIterator[None]:
    """Wrap a script, and end the asyncio tasks that it leaves running, so that none outlives the run's lease.

    `asyncio.gather`, for one, leaves its other calls running when one of them parks at a gate.
    """
    token = _callers.set(callers := _Callers(WeakSet()))
    try:
        yield
    finally:
        _callers.reset(token)
        callers.ended = True
        await stop(*(task for task in callers.tasks if task is not asyncio.current_task() and not task.done()))


def _register_task() -> None:
    """Note the calling asyncio task, so that `contained` can end it. Every `Flow` method calls this first."""
    if (callers := _callers.get()) and (task := asyncio.current_task()):
        if callers.ended:
            raise asyncio.CancelledError
        callers.tasks.add(task)
