"""The `mcp` engine, for an agent that is exposed as a tool of an MCP server."""

import json
from collections.abc import Sequence

import mcp

from depute.config import FILE_NAME
from depute.engines import endings
from depute.engines.engine import Capabilities
from depute.engines.programs import bridge
from depute.engines.programs.engine import ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import Paused
from depute.journal.records import Json, Usage


class Mcp(ProgramEngine):
    """The engine that sends a prompt to one tool of an MCP server and takes its text. It keeps no session."""

    capabilities = Capabilities(
        exact_tools=False, depute_tools=False, confirmations=False, own_context=False, live_events=False, usage="none"
    )

    async def run_program(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        async with turn.start(self.argv(endpoint), self.environment(endpoint, turn.thread)) as running:
            try:
                async with mcp.Client(
                    bridge.message_streams(running.output, running.input, turn.note_activity)
                ) as client:
                    tools = (await client.list_tools()).tools
                    request = self._request(turn, tools, endpoint.model)
                    result = await client.call_tool(*request, progress_callback=_ignore_progress) if request else None
            except* Exception:
                raise turn.crash_error(running) from None
        if not result:
            offered = ", ".join(f"{tool.name}({', '.join(tool.input_schema.get('properties', {}))})" for tool in tools)
            raise Paused(f"{self.name} offers {offered}. Set `tool` and `argument` in {FILE_NAME}, and use --reload.")
        text = "\n".join(part.text for part in result.content if part.type == "text")
        if not text and result.structured_content:
            text = json.dumps(result.structured_content)
        if result.is_error:
            raise endings.of_error(self.name, text, f"Give it a valid key under [engines.{self.name}] env.")
        await turn.record_reply(text, [], Usage(requests=1))
        return text

    def _request(self, turn: Turn, tools: Sequence[mcp.Tool], model: str | None) -> tuple[str, Json] | None:
        """Return the name and arguments of the tool that takes the prompt, or None unless exactly one tool fits."""
        options = self.options
        named = [tool for tool in tools if options.tool in (None, tool.name)]
        fitting = [tool for tool in named if options.argument in tool.input_schema.get("properties", {})]
        if len(fitting) != 1:
            return None
        known = {"cwd": str(turn.thread.shell.folder), "model": model}
        accepted = {
            name: value for name, value in known.items() if value and name in fitting[0].input_schema["properties"]
        }
        return fitting[0].name, accepted | {options.argument: f"{turn.thread.prompt}\n\n{turn.message}"}


async def _ignore_progress(progress: float, total: float | None, message: str | None) -> None:
    """Discard a progress report. Reports are requested only so that a busy server doesn't look silent."""
