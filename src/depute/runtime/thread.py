"""A thread: one agent at work, in its own context. Its events are its whole state."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from depute.engines.engine import RESULT_TOOL
from depute.errors import Parked, Paused, ThreadFailed, UsageError
from depute.journal import events
from depute.journal.changes import Change
from depute.journal.events import Call, Event, Message, Reply, ResultRefused, ThreadEnded, ThreadStarted
from depute.journal.records import Json, Usage
from depute.journal.scope import Scope
from depute.runtime.decisions import AskDecision
from depute.runtime.results import Expected, Refused
from depute.runtime.run import Run
from depute.runtime.toolbox import Toolbox
from depute.tools import Tool, standard_tools
from depute.workspace.shell import Shell

DEPUTE = "depute"
"""The sender of messages that come from the procedure, not from an agent or a person."""

REPAIRS = 2
REPEATS = 8


@dataclass(frozen=True)
class Assignment:
    agent: str
    shell: Shell
    label: str = ""
    task: str | None = None
    expected: Expected[Any] | None = None
    """None for a thread that ends with plain text."""


class Thread:
    """The `Conversation` that engines work on."""

    def __init__(self, run: Run, scope: Scope, assignment: Assignment) -> None:
        self.run = run
        self.assignment = assignment
        self.id = ""
        self.history: list[Event] = []
        self.tools: Sequence[Tool] = []
        self._scope = scope
        self._usage = Usage()
        try:
            self.agent, self._engine = run.staff.hire(assignment.agent)
        except UsageError as error:
            raise Paused(str(error)) from None

    @classmethod
    async def open(cls, run: Run, scope: Scope, assignment: Assignment) -> Self:
        """The thread that belongs to `scope`: a new one, or the same one as before a crash or a gate."""
        thread = cls(run, scope, assignment)
        if record := run.journal.thread_at(run.id, scope.key):
            thread.id, thread._usage = record.id, record.usage
            thread.history = [events.decode(event) for event in run.journal.events(run.id, thread=record.id)]
        else:
            thread.id = await run.write(lambda change: change.add_thread(scope.key, thread._started(), assignment.task))
        available = standard_tools(assignment.shell) | {AskDecision.name: AskDecision(run, thread.id, assignment.task)}
        thread.tools = [available[name] for name in thread.agent.tools]
        return thread

    @property
    def prompt(self) -> str:
        return self.agent.prompt

    @property
    def model(self) -> str:
        return self.agent.model or ""

    @property
    def folder(self) -> Path:
        return self.assignment.shell.folder

    @property
    def result_schema(self) -> Json | None:
        return self.assignment.expected.schema if self.assignment.expected else None

    @property
    def has_spoken(self) -> bool:
        return any(isinstance(event, Reply) for event in self.history)

    async def exchange(self, key: str, text: str, sender: str = DEPUTE) -> Json | str:
        """Tell the thread something, once, and return its answer. Raises `ThreadFailed` if it has none."""
        if not any(isinstance(event, Message) and event.key == key for event in self.history):
            await self.record(Message(sender=sender, receiver=self.id, text=text, key=key))
        start = next(i for i, event in enumerate(self.history) if isinstance(event, Message) and event.key == key)
        ended = next((event for event in self.history[start:] if isinstance(event, ThreadEnded)), None)
        ended = ended or await self._work(start, sender)
        if ended.state != "done":
            raise ThreadFailed(ended.reason)
        return ended.result

    async def tell(self, text: str) -> None:
        """Add words that the model reads before its next turn."""
        await self.record(Message(sender=DEPUTE, receiver=self.id, text=text))

    async def record(self, *new: Event, **columns: object) -> None:
        def edit(change: Change) -> None:
            for event in new:
                change.add_event(event, self.id)
            if columns:
                change.set_thread(self.id, **columns)

        self.history.extend(new)
        await self.run.write(edit)

    async def request(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        if _is_circling(self.history):
            raise ThreadFailed(f"it made the same calls {REPEATS} times in a row")
        async with self.run.budget.request():
            reply = await self.run.outages.outlast(self.model.partition(":")[0], send)
        self.run.budget.spend(reply.usage)
        self._usage += reply.usage
        await self.record(reply, **vars(self._usage))
        return reply

    async def call(self, calls: Sequence[Call]) -> None:
        await Toolbox(self, self._scope).call(calls)

    async def _work(self, start: int, receiver: str) -> ThreadEnded:
        try:
            async with self.run.slots:
                await self.record(state="running", ended=None)
                ended = ThreadEnded(state="done", receiver=receiver, result=await self._answer(start))
        except ThreadFailed as failure:
            ended = ThreadEnded(state="failed", receiver=receiver, reason=str(failure))
        except Parked:
            await self.record(state="waiting")
            raise
        await self.record(ended, state=ended.state, ended=time.time())
        return ended

    async def _answer(self, start: int) -> Json | str:
        expected = self.assignment.expected
        while True:
            answer = await self._engine.run(self)
            try:
                return expected.accept(answer) if expected else answer
            except Refused as problem:
                if sum(isinstance(event, ResultRefused) for event in self.history[start:]) == REPAIRS:
                    raise ThreadFailed(f"no valid result in {REPAIRS + 1} tries: {problem}") from None
                advice = f"Your result was refused: {problem}.\nCall {RESULT_TOOL} with the whole corrected result."
                await self.record(
                    ResultRefused(problem=str(problem)), Message(sender=DEPUTE, receiver=self.id, text=advice)
                )

    def _started(self) -> ThreadStarted:
        agent = self.agent
        return ThreadStarted(
            agent=agent.name,
            version=agent.version,
            engine=agent.engine or "",
            model=self.model,
            parent=None,
            depth=0,
            label=self.assignment.label,
        )


def _is_circling(history: Sequence[Event]) -> bool:
    """Whether the latest turns are one call, or a cycle of up to three, over and over."""
    turns: list[object] = []
    for event in reversed(history):
        if len(turns) == 3 * REPEATS or (isinstance(event, Message) and event.key):
            break
        if isinstance(event, Reply):
            turns.append([(call.name, call.arguments) for call in event.calls])
    return any(len(turns) >= n * REPEATS and turns[: n * REPEATS] == turns[:n] * REPEATS for n in (1, 2, 3))
