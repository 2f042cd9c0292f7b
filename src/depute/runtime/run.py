"""A run while this process drives it: its steps, events and gates."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin
from weakref import WeakValueDictionary

from pydantic import TypeAdapter
from typing_extensions import TypeForm

from depute.config import Settings
from depute.errors import Cancelled, Parked, Paused
from depute.journal.changes import Change, changing
from depute.journal.database import JournalError
from depute.journal.events import Event
from depute.journal.records import Answer, Gate, Question
from depute.journal.scope import Plain, Scope
from depute.journal.store import Journal
from depute.journal.writer import Writer
from depute.masking import mask, seal, unseal
from depute.runtime import host
from depute.runtime.budget import Budget, CommonBudget, Share
from depute.runtime.host import Part
from depute.runtime.outages import Outages
from depute.runtime.slots import SharedSlots, Slots
from depute.runtime.startup.engine_choice import Staff
from depute.workspace.branches.branch import Branch
from depute.workspace.worktrees.pool import Pool

T = TypeVar("T")

OUTAGE_SECONDS = 900

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Run:
    def __init__(
        self,
        run: str,
        journal: Journal,
        writer: Writer,
        staff: Staff,
        auto: bool,
        on_gate: Callable[[Gate], None],
        place: str = "",
    ) -> None:
        self.id = run
        self.place = place or run
        """What its worktrees and processes are filed under. Each part has another than the run."""
        self.base = ""
        """The commit that isolated threads start from, if that is not HEAD."""
        self.journal = journal
        self.write = writer.write
        self.lease = writer.lease
        self.staff = staff
        self.settings = staff.setup.settings
        self.auto = auto
        """Whether depute answers what a person need not."""
        self.budget = CommonBudget(self) if host.worker.get() else Budget(self)
        self.outages = Outages(self)
        self.slots = self.limit("threads", self.settings.limits.threads)
        self.check_slots = self.limit("checks", self.settings.limits.parallel_checks)
        self.pool = Pool(staff.location, self.place, self.settings)
        self.process_records = staff.location.journal_folder / "processes" / self.place
        self.at_work: dict[str, asyncio.Timeout] = {}
        """For each thread at work, what cuts it off."""
        self.failures: int = journal.run(run).control.failures
        """How often the run has failed, and been resumed."""
        self.before_replacing: Callable[[Path], None] = lambda _: None
        """Is given each path that Write or Edit is about to write."""
        self._on_gate = on_gate
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def limit(self, name: str, size: int) -> Slots:
        """On a cluster it holds for all the workers together."""
        if host.worker.get() is None:
            return asyncio.Semaphore(size)
        return SharedSlots(self.journal, self.lease, f"{self.journal.run(self.id).owner} {name}", size)

    def share_limits_of(self, other: "Run") -> None:
        self.budget = CommonBudget(self, other.id) if host.worker.get() else Share(self, other.budget)
        self.slots, self.check_slots = other.slots, other.check_slots

    def adopt(self, settings: Settings) -> None:
        """Go on with other checks and another `setup`. No worktree may be in use."""
        self.settings = settings
        self.pool = Pool(self.staff.location, self.place, settings)

    def exclusive(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def step(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """Do `action` once. On a replay, return what it gave then."""
        return await self.step_at(Scope.current().child(name, *inputs), name, kind, action)

    async def sealed_step(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """A step whose result goes to the user's own code, which gets it with its secrets. The journal does not."""
        return await self.step_at(Scope.current().child(name, *inputs), name, kind, action, sealed=True)

    async def cached(self, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *inputs: Plain) -> T:
        """A step that the whole run shares: the same inputs give the same result, from any scope."""
        scope = Scope.fixed(name, *inputs)
        async with self.exclusive(scope.key):
            return await self.step_at(scope, name, kind, action)

    def stored(self, name: str, kind: TypeForm[T], *inputs: Plain) -> T | None:
        """What `cached` would return, if it would not have to act."""
        found = self.journal.step(self.id, Scope.fixed(name, *inputs).key)
        return _adapter(kind).validate_python(found[0]) if found else None

    async def once(self, name: str, edit: Callable[[Change], object] | None = None) -> bool:
        """Make a change to the journal, unless this is a replay. Returns whether it is the first time."""
        key = Scope.current().child(name).key
        if self.journal.step(self.id, key):
            return False

        def change_and_mark(change: Change) -> bool:
            is_first = change.add_step(key, name, None) is None
            if is_first and edit:
                edit(change)
            return is_first

        return await self.write(change_and_mark)

    async def assert_lease(self) -> None:
        """Raises `LeaseLost` if another process has taken over."""
        await self.write(lambda _: None)

    async def assert_lease_retrying(self) -> None:
        """For pushes, which may hold files that only this host has. It outlasts an outage, and a lost write."""
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                with changing(self.journal, self.id) as change:
                    return self.lease.renew(change.connection)
            except JournalError:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(1)

    async def hand_out(self, part: Part) -> None:
        """Have a worker do a part, if this is a cluster. The caller then replays it, or else does it itself."""
        if worker := host.worker.get():
            await self.step("hand out", None, partial(self._hand_out, worker, part), self.failures)

    async def _hand_out(self, worker: host.Worker, part: Part) -> None:
        while (ending := await worker.hand_out(self.id, part)).state == "running":
            await self.assert_lease()
        await Branch.of(self.staff.location, self.id).fetch(only_saved=True)
        if ending.state == "waiting":
            for gate in self.journal.gates(self.id, "open"):
                self._on_gate(gate)
            raise Parked(ending.gates)
        if ending.state != "done":
            stops = self.journal.events(self.id, only=["part_stopped"])
            reason = next(stop.data["reason"] for stop in reversed(stops) if stop.data["part"] == part.name)
            raise (Cancelled if ending.state == "cancelled" else Paused)(reason)

    async def record(self, event: Event) -> None:
        await self.once(event.type, lambda change: change.add_event(event))

    async def ask(self, question: Question, *inputs: Plain) -> Answer:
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
            raise Cancelled(f"It was cancelled: {reason}.")

    async def step_at(
        self, scope: Scope, name: str, kind: TypeForm[T], action: Callable[[], Awaitable[T]], *, sealed: bool = False
    ) -> T:
        """The step that is stored under this very scope."""
        if not sealed and len(set(get_args(kind)) - {NoneType}) > 1 and get_origin(kind) in (UnionType, Union):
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
        # Read back now as a replay would, so that both see the same value.
        result = read_back(stored_form)
        first = await self.write(lambda change: change.add_step(scope.key, name, stored_form))
        return read_back(first[0]) if first else result


def unsealed(value: T, holder: str) -> T:
    """For a script. With a mask in a secret's place, it would go on wrongly, or do its later steps again."""
    try:
        return unseal(value)
    except LookupError:
        raise Paused(
            f"The script's {holder} held a secret, which was not stored and is no longer set. "
            "Put the variable or the file back as it was, and resume."
        ) from None


def _automatic(question: Question) -> Answer | None:
    if not question.passes_by_auto:
        return None
    return Answer(chosen=question.options[question.recommended - 1] if question.recommended else "", by="auto")
