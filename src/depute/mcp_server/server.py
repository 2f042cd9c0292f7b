"""The MCP server. The pipeline is imported at the first tool call, because clients don't wait long for a handshake."""

import asyncio
import os
from fnmatch import fnmatchcase
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from depute.errors import DeputeError
from depute.masking import mask
from depute.mcp_server import tools
from depute.mcp_server.elicitation import AskAndCallAgain, Person
from depute.text import clip, strip_controls

_INSTRUCTIONS = (
    "depute has isolated agents turn a request into verified commits on a new branch. Call start, then wait; "
    "at each gate call answer, then wait again, until the run ends. Only the user answers gates."
)

# Variables of the client's session. A run outlives that session, and with some its commands could message it.
_HOST_SESSION = """
    AI_AGENT CLAUDECODE CLAUDE_PID CLAUDE_PROJECT_DIR CLAUDE_PLUGIN_* CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SSE_PORT
    CLAUDE_CODE_SESSION_* CLAUDE_CODE_CHILD_* CLAUDE_CODE_LAUNCHED_BY_* CLAUDE_CODE_MESSAGING_*
"""


async def serve(folder: Path) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.described())

    async def call_tool(
        context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            call = tools.parse(request.name, request.arguments or {})
            handlers = await asyncio.to_thread(import_module, "depute.mcp_server.handlers")
            text, failed = await handlers.carry_out(call, folder, Person(context, request)), False
        except AskAndCallAgain as asking:
            return asking.result
        except (DeputeError, OSError) as error:
            text, failed = clip(strip_controls(str(error)), 2000), True
        return types.CallToolResult(content=[types.TextContent(text=mask(text))], is_error=failed)

    server = Server(
        "depute",
        version=version("depute"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):  # It diverts whatever else is printed to standard error.
        await server.run(incoming, outgoing, server.create_initialization_options())


def forget_the_host() -> None:
    for name in list(os.environ):
        if any(fnmatchcase(name, pattern) for pattern in _HOST_SESSION.split()):
            del os.environ[name]
