"""Running a thread's tool calls. Each runs at most once, even if the driver is killed in the middle of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from depute.engines.engine import Conversation
from depute.errors import Parked
from depute.journal.events import Call, ToolResult, ToolStarted
from depute.journal.records import Json, Question
from depute.journal.scope import Scope
from depute.masking import unseal
from depute.runtime.parallel import parallel
from depute.runtime.slots import Slot
from depute.runtime.steps import Steps
from depute.runtime.threads.limits import Clock
from depute.text import strip_controls, suggestion
from depute.tools import ToolError, masks
from depute.tools.arguments import mended
from depute.tools.tool import Output

LONGEST_RESULT = 60_000
"""The most characters of a tool's output that a model is shown. The standard tools stay below it by themselves."""
NO_PICTURES = "[Your model takes no pictures, so they are left out.]"


@dataclass(frozen=True)
class Caller:
    """The facts about a thread that its tool calls need, beyond what an engine sees of it."""

    id: str
    scope: Scope
    task: str | None
    clock: Clock
    slot: Slot


class ToolCalls:
    """Runs the tool calls of one turn of a thread, and records their results."""

    def __init__(self, run: Steps, thread: Conversation, caller: Caller) -> None:
        self._steps = run
        self._caller = caller
        self._thread = thread
        self._tools = {tool.name: tool for tool in thread.tools}
        self._finished = {event.call for event in thread.history if isinstance(event, ToolResult)}
        self._started = {event.call: event.before for event in thread.history if isinstance(event, ToolStarted)}

    async def call(self, calls: Sequence[Call]) -> None:
        """Run the calls that have no result yet, in order. Calls that delegate all start when the first is reached."""
        waiting = [call for call in calls if call.id not in self._finished]
        together = [call for call in waiting if call.name in self._tools and self._tools[call.name].delegates]
        for call in waiting:
            if together and call is together[0]:
                await self._delegate(together)
            elif call not in together:
                with self._scope(call).entered():
                    await self._run_and_record(call)

    async def _delegate(self, calls: Sequence[Call]) -> None:
        with self._caller.clock.stopped():
            async with self._caller.slot.lent():
                await parallel(
                    self._steps, [(self._scope(call), partial(self._run_and_record, call)) for call in calls]
                )

    def _scope(self, call: Call) -> Scope:
        return Scope.fixed("call", self._caller.scope.key, call.id)

    async def _run_and_record(self, call: Call) -> None:
        try:
            output, failed = await self._run(call), False
        except ToolError as error:
            output, failed = str(error), True
        text, pictures = (output, []) if isinstance(output, str) else (output.text, output.pictures)
        if pictures and not self._thread.takes_pictures:
            text, pictures = f"{text}\n{NO_PICTURES}", []
        shown = self._thread.shell.presentable(text, LONGEST_RESULT)
        await self._thread.record(
            ToolResult(call=call.id, name=call.name, output=shown, failed=failed, pictures=pictures)
        )

    async def _run(self, call: Call) -> Output:
        if call.problem:
            raise ToolError(call.problem)
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f'You have no tool "{call.name}". {suggestion(call.name, self._tools)}')
        if isinstance(call.arguments, str):
            raise ToolError("The arguments were not a whole, valid JSON object. If they were cut off, send less.")
        try:
            arguments = mended(unseal(call.arguments), tool.schema)
        except LookupError:
            raise ToolError("The arguments held a secret that was not stored, so the call was not run.") from None
        if (noted := self._started.get(call.id)) is not None:
            return await tool.recover(arguments, noted)
        if not tool.delegates:
            masks.refuse_writing_back(call.name, arguments, self._thread.shell.folder)
        if self._thread.agent.must_ask(call.name):
            await self._confirm(call.name, mended(call.arguments, tool.schema))
        if (before := tool.before(arguments)) is None:
            return await tool.call(arguments)
        await self._record_start(call, before)
        try:
            return await tool.call(arguments)
        except Parked:
            await self._record_start(call, None)  # The tool stopped cleanly at a gate, so a replay just calls it again.
            raise

    async def _record_start(self, call: Call, before: str | None) -> None:
        self._started[call.id] = before
        await self._thread.record(ToolStarted(call=call.id, name=call.name, before=before))

    async def _confirm(self, tool: str, arguments: Json) -> None:
        thread = self._thread
        shown = [
            f"{name}: {value if isinstance(value, str) and strip_controls(value) == value else json.dumps(value)}"
            for name, value in arguments.items()
        ]
        summary = "\n".join([f"{thread.agent.name} wants to call {tool}", *shown])
        subject = {"tool": tool, "arguments": arguments}
        answer = await self._steps.ask(
            Question("confirmation", summary, thread=self._caller.id, task=self._caller.task, subject=subject)
        )
        if not answer.approved:
            raise ToolError(f"The user refused this call, and it was not run. Their note: {answer.note}")
