"""A thread: one agent at work in its own context. Its events in the journal are its whole state."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from depute.config import STAND_IN_PRICE
from depute.engines.engine import RESULT_TOOL, Engine
from depute.errors import Paused, ThreadFailed, UsageError
from depute.journal import events
from depute.journal.changes import Change
from depute.journal.events import (
    Call,
    Degraded,
    Event,
    Message,
    Noted,
    PicturesRefused,
    Reply,
    RequestLost,
    ThreadChanged,
    ThreadStarted,
    ToolRequested,
)
from depute.journal.records import Json, ThreadRecord, Usage
from depute.journal.scope import Scope
from depute.masking import seal
from depute.runtime.run import Run
from depute.runtime.slots import Slot
from depute.runtime.startup import startup_notes
from depute.runtime.threads import limits
from depute.runtime.threads.limits import Clock
from depute.runtime.threads.spec import Origin, ThreadSpec
from depute.runtime.threads.tool_calls import Caller, ToolCalls
from depute.tools import Tool

DEPUTE = "depute"
"""The sender of messages that come from a procedure, and not from an agent or a person."""

BRIEF_WAIT = 0.2
"""Seconds for which a thread may wait for a slot before it is shown as queued."""

_STAND_IN = (
    f"The model ({{model}}) has no list price, so its cost is an estimate, at ${STAND_IN_PRICE.input:g} and "
    f"${STAND_IN_PRICE.output:g} for a million tokens in and out. Give its real price under [prices]."
)


class Thread:
    """One agent's conversation. It is the `Conversation` that an engine works on, and `exchange` drives it."""

    def __init__(self, run: Run, scope: Scope, spec: ThreadSpec) -> None:
        self.run = run
        self.scope = scope
        self.spec = spec
        self.shell = spec.shell
        self.agent = spec.agent_in(run.config)
        self.choice = run.engines.choose(self.agent, spec.origin.choice)
        if spec.is_escalated:
            self.choice = run.engines.escalation(self.agent, self.choice) or self.choice
        self.slot = Slot(run.slots)
        self.clock = Clock(run.settings.limits.thread_seconds)
        self.id = ""
        self.prompt = ""
        self.tools: Sequence[Tool] = []
        self.history: list[Event] = []
        self.state = "running"
        self.usage = Usage()

    @classmethod
    async def open(cls, run: Run, scope: Scope, spec: ThreadSpec) -> Self:
        """The thread that belongs to `scope`: a new one, or the same one as before a crash or a gate."""
        try:
            thread = cls(run, scope, spec)
        except UsageError as error:
            raise (ThreadFailed if spec.origin.parent else Paused)(str(error)) from None
        if record := run.journal.thread_at(run.id, scope.key):
            thread.restore(record)
        else:
            await thread._create()
        return thread

    @property
    def model(self) -> str:
        return self.choice.model

    @property
    def engine(self) -> Engine:
        return self.run.engines.engine(self.choice.engine)

    @property
    def process_records(self) -> Path:
        return self.run.process_records

    @property
    def must_halt(self) -> bool:
        return bool(self.run.budget.reached() or limits.diagnose(self.history, self.agent.max_turns) or self.has_unread)

    @property
    def takes_pictures(self) -> bool:
        return not any(isinstance(event, PicturesRefused) for event in self.history)

    @property
    def has_unread(self) -> bool:
        return bool(self.unread())

    def unread(self) -> dict[int, str]:
        """The messages in the thread's inbox that its history lacks, by number."""
        if not (inbox := self.spec.inbox()):
            return {}
        read = max((event.relayed for event in self.history if isinstance(event, Message)), default=0)
        return {number: text for number, text in inbox.items() if number > read}

    async def deliver_unread(self) -> None:
        if unread := self.unread():
            text = "\n\n".join(unread.values())
            await self.record(Message(sender="user", receiver=self.id, text=text, relayed=max(unread)))

    @property
    def result_schema(self) -> Json | None:
        return self.spec.expected.schema if self.spec.expected else None

    @property
    def as_parent(self) -> Origin:
        """The origin of the threads that this one starts."""
        origin = self.spec.origin
        forks = (*origin.forks, self.spec.skill) if self.spec.skill else origin.forks
        return Origin(self.id, origin.depth + 1, self.choice, forks)

    @asynccontextmanager
    async def in_slot(self) -> AsyncIterator[None]:
        """Hold one of the run's `limits.threads` slots. The thread shows as queued if it has to wait for one."""
        async with AsyncExitStack() as stack:
            with suppress(TimeoutError):
                async with asyncio.timeout(BRIEF_WAIT):
                    await stack.enter_async_context(self.slot.held())
            if not self.slot.is_held:
                if self.state in ("running", "paused") and self.stored().state != "cancelled":
                    await self.set_state("queued")
                await stack.enter_async_context(self.slot.held())
            yield

    async def tell(self, text: str, *because: Event, **columns: object) -> None:
        """Add a message from depute, which the model reads before its next turn. `because` is recorded with it."""
        await self.record(*because, Message(sender=DEPUTE, receiver=self.id, text=text), **columns)

    async def record(self, *new: Event, **columns: object) -> None:
        """Add events to the thread, and set columns of its row in the journal.

        Secrets are masked here. A model reads only what has been recorded, so it never sees them.
        """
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
        if not self.run.outages.may_ask(self.choice.provider):
            with self.clock.stopped():
                await self.set_state("queued")
                await self.run.outages.wait_for(self.choice.provider)
                await self.set_state("running")
        async with self.run.budget.request():
            yield

    async def record_reply(self, reply: Reply) -> None:
        await self._record_spending(reply)
        await self.run.outages.answered(self.choice.provider)

    async def record_lost_request(self, reason: str, usage: Usage) -> None:
        await self._record_spending(RequestLost(reason=reason, usage=usage))

    async def _record_spending(self, event: Reply | RequestLost) -> None:
        is_first_estimate = event.usage.estimated_requests > 0 and not self.usage.estimated_requests
        self.run.budget.spend(event.usage)
        self.usage += event.usage
        await self.record(event, **vars(self.usage))
        if is_first_estimate and event.usage.input_tokens:
            await self._once_in_the_run(("estimated", self.model), Noted(text=_STAND_IN.format(model=self.model)))

    def still_open(self, gates: Collection[str]) -> bool:
        return set(gates) <= {gate.id for gate in self.run.journal.gates(self.run.id, "open")}

    async def call(self, calls: Sequence[Call]) -> None:
        caller = Caller(self.id, self.scope, self.spec.task, self.clock, self.slot)
        await ToolCalls(self.run, self, caller).call(calls)

    async def note_degraded(self, what: str, why: str) -> None:
        """Tell the user that something is not working as it was set up. Each `what` is said once in a run."""
        await self._once_in_the_run(("degraded", what), Degraded(agent=self.agent.name, text=f"{what}: {why}"))

    async def note_once(self, text: str) -> None:
        """Tell the user something that many threads may meet at once."""
        await self._once_in_the_run(("noted", text), Noted(text=text))

    async def _once_in_the_run(self, key: tuple[str, str], event: Event) -> None:
        scope = Scope.fixed(*key)
        async with self.run.exclusive(scope.key):
            with scope.entered():
                await self.run.record(event)

    async def set_state(self, state: str) -> None:
        if state != self.state:
            self.state = state
            await self.record(ThreadChanged(state=state), state=state, ended=None)

    def stored(self) -> ThreadRecord:
        """The thread's row in the journal, which another process may have changed by cancelling the thread."""
        return self.run.journal.thread(self.run.id, self.id)

    def restore(self, record: ThreadRecord) -> None:
        """Load the thread's state and history from the journal."""
        self.id, self.state, self.usage = record.id, record.state, record.usage
        self.history = [events.decode(event) for event in self.run.journal.events(self.run.id, thread=record.id)]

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
            startup_notes.record_late_agent(self.run.resources, self.run.journal, change, spec.agent, self.choice)
            return change.add_thread(self.scope.key, started, spec.task)

        self.id = await self.run.write(add)
        self.history.append(started)


def _with_sealed_calls(event: Event) -> Event:
    """Seal the secrets in tool calls instead of masking them, so that a call still runs as the model wrote it."""

    def sealed(call: Call) -> Call:
        return call if call.name == RESULT_TOOL else call.model_copy(update={"arguments": seal(call.arguments)})

    match event:
        case Reply():
            return event.model_copy(update={"calls": list(map(sealed, event.calls))})
        case ToolRequested():
            return ToolRequested(call=sealed(event.call))
        case _:
            return event
