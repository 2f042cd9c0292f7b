"""Durable steps: how a procedure stores what it has done, so that a replay does nothing twice."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin
from weakref import WeakValueDictionary

from pydantic import TypeAdapter
from typing_extensions import TypeForm

from depute.errors import Cancelled, Parked, Paused
from depute.journal.changes import Change, changing
from depute.journal.database import JournalError
from depute.journal.events import Event
from depute.journal.records import Answer, Gate, Question
from depute.journal.scope import Plain, Scope
from depute.journal.store import Journal
from depute.journal.writer import Writer
from depute.masking import mask, seal, unseal

T = TypeVar("T")

JOURNAL_OUTAGE_SECONDS = 900
"""How long `assert_lease_retrying` waits for a journal that is down."""

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Steps:
    """A run's steps, events and gates in the journal, for the process that holds the run's lease.

    To resume a run is to call its procedure again from the top. Each finished step then returns its stored result.
    """

    def __init__(self, run: str, journal: Journal, writer: Writer, auto: bool, on_gate: Callable[[Gate], None]) -> None:
        self.id = run
        self.journal = journal
        self.write = writer.write
        self.lease = writer.lease
        self.auto = auto
        """Whether depute itself answers the gates that do not need a person."""
        self.on_gate = on_gate
        """Called with each gate at which the run has to wait."""
        self.failures: int = journal.run(run).control.failures
        """How many times the run has failed and then been resumed."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def step(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """Run `action` once, and store its result. On a replay, return the stored result."""
        return await self.step_at(Scope.current().child(name, *inputs), name, kind, action)

    async def sealed_step(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """Run a step of a user's script. The script gets the result with its secrets, but the journal does not."""
        return await self.step_at(Scope.current().child(name, *inputs), name, kind, action, sealed=True)

    async def cached(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """Run a step that the whole run shares: the same inputs give the same result, from any scope."""
        scope = Scope.fixed(name, *inputs)
        async with self.exclusive(scope.key):
            return await self.step_at(scope, name, kind, action)

    def stored(self, name: str, kind: TypeForm[T], *inputs: Plain) -> T | None:
        """The result of a `cached` step, or None if that step has not run."""
        found = self.journal.step(self.id, Scope.fixed(name, *inputs).key)
        return _adapter(kind).validate_python(found[0]) if found else None

    async def step_at(
        self, scope: Scope, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *, sealed: bool = False
    ) -> T:
        """Run a step whose key is that of `scope`. The other kinds of step are built on this one."""
        if not sealed and _is_untagged_union(kind):
            raise TypeError(f'the step "{name}" would store a union with no tag. Annotate it with `Tagged`')
        adapter = _adapter(kind)

        def read_back(stored_form: Any) -> T:
            result: T = adapter.validate_python(unsealed(stored_form, name) if sealed else stored_form)
            return result

        if stored := self.journal.step(self.id, scope.key):
            return read_back(stored[0])
        with scope.entered():
            value = await action()
        stored_form = (seal if sealed else mask)(adapter.dump_python(value, mode="json", by_alias=True))
        # Read the result back as a replay would, so that the first run and a replay see the same value.
        result = read_back(stored_form)
        stored_earlier = await self.write(lambda change: change.add_step(scope.key, name, stored_form))
        return read_back(stored_earlier[0]) if stored_earlier else result

    async def once(self, name: str, edit: Callable[[Change], object] | None = None) -> bool:
        """Make a change to the journal, unless this is a replay. Returns whether this is the first time."""
        key = Scope.current().child(name).key
        if self.journal.step(self.id, key):
            return False

        def change_and_mark(change: Change) -> bool:
            is_first = change.add_step(key, name, None) is None
            if is_first and edit:
                edit(change)
            return is_first

        return await self.write(change_and_mark)

    async def record(self, event: Event) -> None:
        """Add an event to the run's log, unless this is a replay."""
        await self.once(event.type, lambda change: change.add_event(event))

    async def ask(self, question: Question, *inputs: Plain) -> Answer:
        """Open a gate and return its answer. Raises `Parked` until there is an answer."""
        return await self.ask_at(Scope.current().child("gate", question.kind, *inputs), question)

    async def ask_at(self, scope: Scope, question: Question) -> Answer:
        """Like `ask`, for a gate whose key is that of `scope`."""
        gate = self.journal.gate(self.id, scope.key)
        if gate is None or gate.state == "withdrawn":
            automatic = _automatic_answer(question) if self.auto else None
            gate = await self.write(lambda change: change.open_gate(scope.key, question, automatic))
        if gate.answer is None:
            self.on_gate(gate)
            raise Parked({gate.id})
        return gate.answer

    async def stop_once(self, reason: str) -> None:
        """Cancel the run because a person chose that at a gate. If they later resume the run, this just returns."""
        if await self.once("stop"):
            raise Cancelled(f"It was cancelled: {reason}.")

    def exclusive(self, key: str) -> asyncio.Lock:
        """The lock of this name, shared by everything that this process does for the run."""
        return self._locks.setdefault(key, asyncio.Lock())

    async def assert_lease(self) -> None:
        """Raise `LeaseLost` if another process has taken over the run."""
        await self.write(lambda _: None)

    async def assert_lease_retrying(self) -> None:
        """Like `assert_lease`, but wait if the journal is down.

        A push uses this, because giving up could strand files that only this host has.
        """
        deadline = time.monotonic() + JOURNAL_OUTAGE_SECONDS
        while True:
            try:
                with changing(self.journal, self.id) as change:
                    return self.lease.renew(change.connection)
            except JournalError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(1)


def unsealed(value: T, holder: str) -> T:
    """Put the secrets back into a stored value for a script, or pause the run if one of them is no longer set.

    Given a mask in place of a secret, the script would go on with a wrong value, or run its later steps again.
    """
    try:
        return unseal(value)
    except LookupError:
        raise Paused(
            f"The script's {holder} held a secret, which was not stored and is no longer set. "
            "Put the variable or the file back as it was, and resume."
        ) from None


def _is_untagged_union(kind: object) -> bool:
    return get_origin(kind) in (UnionType, Union) and len(set(get_args(kind)) - {NoneType}) > 1


def _automatic_answer(question: Question) -> Answer | None:
    if not question.passes_by_auto:
        return None
    return Answer(chosen=question.options[question.recommended - 1] if question.recommended else "", by="auto")
