"""Running a thread's tool calls: each at most once, whenever the driver dies."""

import json
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from depute.errors import Parked
from depute.journal.events import Call, ToolResult, ToolStarted
from depute.journal.records import Json, Question
from depute.journal.scope import Scope
from depute.masking import unseal
from depute.runtime.parallel import parallel
from depute.text import strip_controls, suggestion
from depute.tools import ToolError, masks

if TYPE_CHECKING:
    from depute.runtime.threads.thread import Thread

LONGEST_RESULT = 60_000
"""Characters. The standard tools keep below this by themselves."""


class ToolCalls:
    """The calls of one turn."""

    def __init__(self, thread: "Thread") -> None:
        self._thread = thread
        self._tools = {tool.name: tool for tool in thread.tools}
        self._finished = {event.call for event in thread.history if isinstance(event, ToolResult)}
        self._started = {event.call: event.before for event in thread.history if isinstance(event, ToolStarted)}

    async def call(self, calls: Sequence[Call]) -> None:
        """In order, except that those which delegate run together, in the place of the first of them."""
        waiting = [call for call in calls if call.id not in self._finished]
        together = [call for call in waiting if call.name in self._tools and self._tools[call.name].delegates]
        for call in waiting:
            if together and call is together[0]:
                await self._delegate(together)
            elif call not in together:
                with self._scope(call).entered():
                    await self._settle(call)

    async def _delegate(self, calls: Sequence[Call]) -> None:
        with self._thread.clock.stopped():
            async with self._thread.slot.lent():
                await parallel(self._thread.run, [(self._scope(call), partial(self._settle, call)) for call in calls])

    def _scope(self, call: Call) -> Scope:
        return Scope.fixed("call", self._thread.scope.key, call.id)

    async def _settle(self, call: Call) -> None:
        try:
            output, failed = await self._run(call), False
        except ToolError as error:
            output, failed = str(error), True
        shown = self._thread.shell.presentable(output, LONGEST_RESULT)
        await self._thread.record(ToolResult(call=call.id, name=call.name, output=shown, failed=failed))

    async def _run(self, call: Call) -> str:
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f'You have no tool "{call.name}". {suggestion(call.name, self._tools)}')
        if isinstance(call.arguments, str):
            raise ToolError("The arguments were not a whole, valid JSON object. If they were cut off, send less.")
        try:
            arguments = unseal(call.arguments)
        except LookupError:
            raise ToolError("The arguments held a secret that was not stored, so the call was not run.") from None
        if (noted := self._started.get(call.id)) is not None:
            return await tool.recover(arguments, noted)
        if not tool.delegates:
            masks.refuse_writing_back(call.name, arguments, self._thread.shell.folder)
        if self._thread.agent.must_ask(call.name):
            await self._confirm(call.name, call.arguments)
        if (before := tool.before(arguments)) is None:
            return await tool.call(arguments)
        await self._note(call, before)
        try:
            return await tool.call(arguments)
        except Parked:
            await self._note(call, None)  # It stopped at a gate of its own accord, and expects to be called again.
            raise

    async def _note(self, call: Call, before: str | None) -> None:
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
        answer = await thread.run.ask(
            Question("confirmation", summary, thread=thread.id, task=thread.spec.task, subject=subject)
        )
        if not answer.approved:
            raise ToolError(f"The user refused this call, and it was not run. Their note: {answer.note}")
