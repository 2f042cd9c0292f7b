"""Running a thread's tool calls: each at most once, whenever the driver dies."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from depute.journal.events import Call, Reply, ToolResult, ToolStarted
from depute.journal.scope import Scope
from depute.text import suggestion
from depute.tools import ToolError

if TYPE_CHECKING:
    from depute.runtime.thread import Thread


class Toolbox:
    """The calls of one turn."""

    def __init__(self, thread: "Thread", scope: Scope) -> None:
        self._thread = thread
        self._scope = scope
        self._tools = {tool.name: tool for tool in thread.tools}
        turn = list(takewhile(lambda event: not isinstance(event, Reply), reversed(thread.history)))
        self._finished = {event.call for event in turn if isinstance(event, ToolResult)}
        self._started = {event.call: event.before for event in turn if isinstance(event, ToolStarted)}

    async def call(self, calls: Sequence[Call]) -> None:
        for call in calls:
            if call.id not in self._finished:
                with Scope.fixed("call", self._scope.key, call.id).entered():
                    await self._settle(call)

    async def _settle(self, call: Call) -> None:
        try:
            output, failed = await self._run(call), False
        except ToolError as error:
            output, failed = str(error), True
        masked = self._thread.assignment.shell.environment.mask(output)
        await self._thread.record(ToolResult(call=call.id, name=call.name, output=masked, failed=failed))

    async def _run(self, call: Call) -> str:
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f'You have no tool "{call.name}". {suggestion(call.name, self._tools)}')
        if isinstance(call.arguments, str):
            raise ToolError("The arguments were not a whole, valid JSON object. If they were cut off, send less.")
        if call.id in self._started:
            return await tool.recover(call.arguments, self._started[call.id])
        if (before := tool.before(call.arguments)) is not None:
            await self._thread.record(ToolStarted(call=call.id, name=call.name, before=before))
        return await tool.call(call.arguments)
