"""A thread: one agent at work, in its own context. Its events are its whole state."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from depute.engines.engine import RESULT_TOOL, Engine
from depute.errors import Parked, Paused, Rejected, ThreadFailed, UsageError
from depute.journal import events
from depute.journal.changes import Change
from depute.journal.events import (
    Call,
    Degraded,
    Event,
    Message,
    Reply,
    ThreadChanged,
    ThreadEnded,
    ThreadStarted,
    ToolRequested,
)
from depute.journal.records import Json, ThreadRecord, Usage
from depute.journal.scope import Scope
from depute.masking import seal
from depute.runtime import toolset
from depute.runtime.run import Run
from depute.runtime.slots import Slot
from depute.runtime.startup import startup_notes
from depute.runtime.threads import exchange as answering
from depute.runtime.threads import limits
from depute.runtime.threads.limits import Clock
from depute.runtime.threads.spec import Origin, ThreadSpec
from depute.runtime.threads.tool_calls import ToolCalls
from depute.tools import Tool

DEPUTE = "depute"
"""The sender of messages that come from a procedure, not from an agent or a person."""

BRIEF_WAIT = 0.2
"""Seconds for which a thread may wait for a slot before it counts as queued."""

RESTORED = (
    "Your folder was lost, and has been restored from its last saved state. "
    "Your latest changes may be missing: look at the files before you go on, or give your result again."
)


class Thread:
    """The `Conversation` that engines work on."""

    def __init__(self, run: Run, scope: Scope, spec: ThreadSpec) -> None:
        self.run = run
        self.scope = scope
        self.spec = spec
        self.shell = spec.shell
        self.agent = toolset.agent_for(run.staff.setup, spec)
        self.choice = run.staff.post(self.agent, spec.origin.choice)
        self.slot = Slot(run.slots)
        self.clock = Clock(run.settings.limits.thread_seconds)
        self.id = ""
        self.prompt = ""
        self.tools: Sequence[Tool] = []
        self.history: list[Event] = []
        self._state = "running"
        self._usage = Usage()

    @classmethod
    async def open(cls, run: Run, scope: Scope, spec: ThreadSpec) -> Self:
        """The thread that belongs to `scope`: a new one, or the same one as before a crash or a gate."""
        try:
            thread = cls(run, scope, spec)
        except UsageError as error:
            raise (ThreadFailed if spec.origin.parent else Paused)(str(error)) from None
        if record := run.journal.thread_at(run.id, scope.key):
            thread._restore(record)
        else:
            await thread._create()
        return thread

    @property
    def model(self) -> str:
        return self.choice.model

    @property
    def engine(self) -> Engine:
        return self.run.staff.engine(self.choice.engine)

    @property
    def process_records(self) -> Path:
        return self.run.process_records

    @property
    def must_halt(self) -> bool:
        return bool(self.run.budget.reached() or limits.diagnose(self.history, self.agent.max_turns))

    @property
    def result_schema(self) -> Json | None:
        return self.spec.expected.schema if self.spec.expected else None

    @property
    def _has_spoken(self) -> bool:
        return any(isinstance(event, Reply) for event in self.history)

    @property
    def as_parent(self) -> Origin:
        origin = self.spec.origin
        return Origin(self.id, origin.depth + 1, self.choice, (*origin.forks, *filter(None, [self.spec.skill])))

    @asynccontextmanager
    async def in_slot(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            with suppress(TimeoutError):
                async with asyncio.timeout(BRIEF_WAIT):
                    await stack.enter_async_context(self.slot.held())
            if not self.slot.is_held:
                if self._state in ("running", "paused") and self._stored().state != "cancelled":
                    await self._become("queued")
                await stack.enter_async_context(self.slot.held())
            yield

    async def exchange(self, key: str, text: str, sender: str, *, in_new_folder: bool) -> Json | str:
        """Tell the thread something, once, and return its answer. Raises `ThreadFailed` if it has none.

        `in_new_folder` if its files have just been laid out from what was last saved.
        """
        if (stored := self._stored()).state == "cancelled":  # It may have been while it queued.
            self._restore(stored)
        last = self.history[-1]
        if isinstance(last, ThreadEnded) and self._opening() is None:
            raise ThreadFailed(last.reason)
        if in_new_folder and self._has_spoken and not isinstance(last, ThreadEnded):
            await self.tell(RESTORED)
        start = self._opening(key)
        if start is None:
            start = await self._begin(key, text, sender)
        elif in_new_folder and isinstance(last, ThreadEnded) and last.state == "done":
            # Its answer may be about files that are gone.
            start = await self._begin(f"{key} restored {start}", RESTORED, sender)
        ended = await self._ending(start)
        if ended.state != "done":
            raise ThreadFailed(ended.reason)
        return ended.result

    async def tell(self, text: str, *because: Event, **columns: object) -> None:
        """Add words that the model reads before its next turn."""
        await self.record(*because, Message(sender=DEPUTE, receiver=self.id, text=text), **columns)

    async def record(self, *new: Event, **columns: object) -> None:
        """A model reads only what has been recorded, so this is where briefs and results lose their secrets."""
        new = tuple(_with_sealed_calls(event).masked() for event in new)

        def edit(change: Change) -> None:
            for event in new:
                change.add_event(event, self.id)
            if columns:
                change.set_thread(self.id, **columns)

        self.history.extend(new)
        await self.run.write(edit)

    @asynccontextmanager
    async def permit(self) -> AsyncIterator[None]:
        if reason := limits.diagnose(self.history, self.agent.max_turns):
            raise ThreadFailed(reason)
        if self.run.outages.is_paused(self.choice.provider):
            with self.clock.stopped():
                await self._become("queued")
                await self.run.outages.wait_for(self.choice.provider)
                await self._become("running")
        async with self.run.budget.request():
            yield

    async def record_reply(self, reply: Reply) -> None:
        self.run.outages.answered(self.choice.provider)
        self.run.budget.spend(reply.usage)
        self._usage += reply.usage
        await self.record(reply, **vars(self._usage))

    def still_open(self, gates: Collection[str]) -> bool:
        return set(gates) <= {gate.id for gate in self.run.journal.gates(self.run.id, "open")}

    async def degraded(self, text: str) -> None:
        """Say, once a run for each agent and each thing before the colon, that it is not working as it was meant to."""
        scope = Scope.fixed("degraded", text.partition(":")[0])
        async with self.run.exclusive(scope.key):
            with scope.entered():
                await self.run.record(Degraded(agent=self.agent.name, text=text))

    async def call(self, calls: Sequence[Call]) -> None:
        await ToolCalls(self).call(calls)

    def _opening(self, key: str | None = None) -> int | None:
        """Where the latest exchange opened, or the latest under this key."""
        keys = ((n, event.key) for n, event in enumerate(self.history) if isinstance(event, Message) and event.key)
        return max((n for n, known in keys if key in (None, known.partition(" restored ")[0])), default=None)

    async def _begin(self, key: str, text: str, sender: str) -> int:
        if (earlier := self._opening()) is not None:
            await self._ending(earlier)  # It hears one thing at a time.
        start = len(self.history)
        await self.record(Message(sender=sender, receiver=self.id, text=text, key=key))
        return start

    async def _ending(self, start: int) -> ThreadEnded:
        """How the exchange that opened at `start` ended, after carrying it out if it has not."""
        if ended := next((event for event in self.history[start:] if isinstance(event, ThreadEnded)), None):
            return ended
        opening = self.history[start]
        assert isinstance(opening, Message)
        try:
            ended = ThreadEnded(state="done", receiver=opening.sender, result=await self._unless_cancelled(start))
        except ThreadFailed as failure:
            ended = ThreadEnded(state="failed", receiver=opening.sender, reason=str(failure))
        except Rejected as refusal:
            if opening.sender == DEPUTE:  # A role's failure would spend an attempt on what may be a wrong setting.
                raise Paused(
                    f"{refusal}. If the settings are at fault, mend them and resume with --reload. "
                    f"To give up on that thread, first `depute cancel {self.run.id} --thread {self.id}`."
                ) from None
            ended = ThreadEnded(state="failed", receiver=opening.sender, reason=str(refusal))
        except _WasCancelled:
            await self.record(state="cancelled")
            self._restore(self._stored())  # Whoever cancelled it recorded its end.
            return await self._ending(start)
        except Parked:
            await self._become("waiting")
            raise
        if self._usage.requests and self._usage.cost_usd is None and self.run.journal.run(self.run.id).budget:
            await self.degraded(f"--budget does not bound {self.model}: it has no known price, or a subscription pays")
        self._state = ended.state
        await self.record(ended, state=ended.state, ended=time.time())
        return ended

    async def _unless_cancelled(self, start: int) -> Json | str:
        try:
            async with asyncio.timeout(None) as cutoff:
                self.run.at_work[self.id] = cutoff
                async with self.slot.held(), self.clock.running():
                    await self._become("running")
                    return await answering.answer(self, start)
        except TimeoutError:
            if cutoff.expired():
                raise _WasCancelled from None
            raise
        finally:
            del self.run.at_work[self.id]

    def _stored(self) -> ThreadRecord:
        return self.run.journal.thread(self.run.id, self.id)

    async def _become(self, state: str) -> None:
        if state != self._state:
            self._state = state
            await self.record(ThreadChanged(state=state), state=state, ended=None)

    async def _create(self) -> None:
        spec, origin = self.spec, self.spec.origin
        if origin.parent:
            self.run.budget.spawn()
        started = ThreadStarted(
            agent=self.agent.name,
            version=self.agent.version,
            entry=spec.agent,
            skill=spec.skill,
            parent=origin.parent,
            depth=origin.depth,
            label=spec.label,
            **vars(self.choice),
        )

        def add(change: Change) -> str:
            startup_notes.record_late_agent(self.run.staff, self.run.journal, change, spec.agent, self.choice)
            return change.add_thread(self.scope.key, started, spec.task)

        self.id = await self.run.write(add)
        self.history.append(started)

    def _restore(self, record: ThreadRecord) -> None:
        self.id, self._state, self._usage = record.id, record.state, record.usage
        self.history = [events.decode(event) for event in self.run.journal.events(self.run.id, thread=record.id)]


def _with_sealed_calls(event: Event) -> Event:
    """A call is made with the arguments that the model gave, even if it has come to know a secret."""

    def sealed(call: Call) -> Call:
        return call if call.name == RESULT_TOOL else call.model_copy(update={"arguments": seal(call.arguments)})

    match event:
        case Reply():
            return event.model_copy(update={"calls": list(map(sealed, event.calls))})
        case ToolRequested():
            return ToolRequested(call=sealed(event.call))
        case _:
            return event


class _WasCancelled(Exception):
    pass
