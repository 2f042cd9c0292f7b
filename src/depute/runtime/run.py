"""A run while this process drives it: its steps, events and gates."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic import TypeAdapter
from typing_extensions import TypeForm

from depute.config import Settings
from depute.errors import Cancelled, Parked
from depute.journal.changes import Change
from depute.journal.events import Event
from depute.journal.records import Answer, Gate, Question
from depute.journal.scope import Scope
from depute.journal.store import Journal
from depute.journal.writer import Writer
from depute.runtime.budget import Budget, Share
from depute.runtime.outages import Outages
from depute.runtime.staff import Staff
from depute.workspace.pool import Pool

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Run:
    def __init__(
        self, run: str, journal: Journal, writer: Writer, staff: Staff, auto: bool, on_gate: Callable[[Gate], None]
    ) -> None:
        self.id = run
        self.journal = journal
        self.write = writer.write
        self.staff = staff
        self.settings = staff.setup.settings
        self.auto = auto
        """Whether depute answers what a person need not."""
        self.budget = Budget(self)
        self.outages = Outages(self)
        self.slots = asyncio.Semaphore(self.settings.limits.threads)
        self.check_slots = asyncio.Semaphore(self.settings.limits.parallel_checks)
        self.pool = Pool(staff.location, run, self.settings)
        self.process_records = staff.location.journal_folder / "processes" / run
        self.at_work: dict[str, asyncio.Timeout] = {}
        """For each thread at work, what cuts it off."""
        self.failures: int = journal.run(run).summary.get("failures", 0)
        """How often the run has failed, and been resumed."""
        self._on_gate = on_gate
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def share_limits_of(self, other: "Run") -> None:
        self.budget = Share(self, other.budget)
        self.slots, self.check_slots = other.slots, other.check_slots

    def adopt(self, settings: Settings) -> None:
        """Go on with other checks and another `setup`. No worktree may be in use."""
        self.settings = settings
        self.pool = Pool(self.staff.location, self.id, settings)

    def exclusive(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def step(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: object) -> T:
        """Do `action` once. On a replay, return what it gave then."""
        return await self._step(Scope.current().child(name, *inputs), name, kind, action)

    async def cached(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: object) -> T:
        """A step that the whole run shares: the same inputs give the same result, from any scope."""
        scope = Scope.fixed(name, *inputs)
        async with self.exclusive(scope.key):
            return await self._step(scope, name, kind, action)

    def stored(self, name: str, kind: TypeForm[T], *inputs: object) -> T | None:
        """What `cached` would return, if it would not have to act."""
        found = self.journal.step(self.id, Scope.fixed(name, *inputs).key)
        return _adapter(kind).validate_python(found[0]) if found else None

    async def once(self, name: str, edit: Callable[[Change], object] | None = None) -> bool:
        """Make a change to the journal, unless this is a replay. Returns whether it is the first time."""
        key = Scope.current().child(name).key
        if self.journal.step(self.id, key):
            return False

        def change_and_mark(change: Change) -> None:
            change.add_step(key, name, None)
            if edit:
                edit(change)

        await self.write(change_and_mark)
        return True

    async def record(self, event: Event) -> None:
        await self.once(event.type, lambda change: change.add_event(event))

    async def ask(self, question: Question, *inputs: object) -> Answer:
        """The answer to a gate. Until there is one, this raises `Parked`."""
        return await self.ask_at(Scope.current().child("gate", question.kind, *inputs), question)

    async def ask_at(self, scope: Scope, question: Question) -> Answer:
        gate = self.journal.gate(self.id, scope.key)
        if gate is None or gate.state == "withdrawn":
            automatic = _automatic(question) if self.auto else None
            gate = await self.write(lambda change: change.open_gate(scope.key, question, automatic))
        if gate.answer is None:
            self._on_gate(gate)
            raise Parked({gate.id})
        return gate.answer

    async def stop_once(self, reason: str) -> None:
        """Cancel the run on a person's word. If they resume it after all, this returns."""
        if await self.once("stop"):
            raise Cancelled(reason)

    async def _step(self, scope: Scope, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]]) -> T:
        adapter = _adapter(kind)
        if stored := self.journal.step(self.id, scope.key):
            replayed: T = adapter.validate_python(stored[0])
            return replayed
        with scope.entered():
            value = await action()
        stored_form = adapter.dump_python(value, mode="json", by_alias=True)
        # Read back now as a replay would, so that both see the same value.
        result: T = adapter.validate_python(stored_form)
        await self.write(lambda change: change.add_step(scope.key, name, stored_form))
        return result


def _automatic(question: Question) -> Answer | None:
    if question.kind in ("requirement", "plan"):
        return Answer(by="auto")
    if question.kind == "decision" and question.recommended and not (question.irreversible or question.needs_person):
        return Answer(chosen=question.options[question.recommended - 1], by="auto")
    return None
