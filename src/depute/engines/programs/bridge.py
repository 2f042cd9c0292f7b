"""The bridge: an MCP server through which an agent program calls depute's tools.

Each turn of each thread gets a private socket.
"""

import asyncio
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from depute.concurrency import stop
from depute.journal.records import Json
from depute.tools import Tool, ToolError
from depute.tools.tool import LONGEST_NAME, Output, offered_name
from depute.workspace.processes.program import LONGEST_LINE

NAME = "depute"

_RELAY = Path(__file__).with_name("relay.py")

FILES = (Path(sys.executable), _RELAY)
"""The files that a program must be able to read in order to connect to the bridge."""

Caller = Callable[[str, Json], Awaitable[Output]]


@asynccontextmanager
async def serving(tools: Sequence[Tool], call: Caller, folder: Path) -> AsyncIterator[list[str]]:
    """Serve the tools on a socket in `folder`, and yield the command that a program runs to connect."""
    server, sessions = _server(tools, call), set[asyncio.Task[None]]()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(Exception):  # The program may be killed at any moment, which breaks its connection.
            async with message_streams(reader, writer) as streams:
                await server.run(*streams, server.create_initialization_options())

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.add(asyncio.create_task(serve(reader, writer)))

    listener = await asyncio.start_unix_server(accept, folder / "bridge", limit=LONGEST_LINE)
    try:
        yield [sys.executable, "-I", "-S", str(_RELAY), str(folder / "bridge")]
    finally:
        listener.close()
        await stop(*sessions)


def name_of(tool: Tool) -> str:
    """A tool's name on the bridge. It leaves room for the prefix that programs add."""
    return offered_name(tool.name, LONGEST_NAME - len(f"mcp__{NAME}__"))


def is_titled(title: str, tools: Sequence[str]) -> bool:
    """Whether a program's title for a tool call names one of the bridge's tools.

    Finding "depute" in the title is not enough, because a file path may contain that word too.
    """
    names = "|".join(map(re.escape, tools))
    return bool(tools and re.match(rf"(mcp\W*_*)?{NAME}[\W_]+({names})(\W|$)|({names}) \({NAME}\b", title))


def _server(tools: Sequence[Tool], call: Caller) -> Server[Any]:
    names = {name_of(tool): tool.name for tool in tools}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_as_mcp_tool(tool) for tool in tools])

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            output, failed = await call(names.get(request.name, request.name), request.arguments or {}), False
        except ToolError as error:
            output, failed = str(error), True
        return types.CallToolResult(content=_as_content(output), is_error=failed)

    return Server(NAME, on_list_tools=list_tools, on_call_tool=call_tool)


def _as_content(output: Output) -> list[types.ContentBlock]:
    if isinstance(output, str):
        return [types.TextContent(text=output)]
    images = (types.ImageContent(data=each.data, mime_type=each.media_type) for each in output.pictures)
    return [types.TextContent(text=output.text), *images]


def _as_mcp_tool(tool: Tool) -> types.Tool:
    # Claude Code runs tool calls in parallel only if the tools are marked read-only.
    hints = types.ToolAnnotations(read_only_hint=True) if tool.delegates else None
    return types.Tool(name=name_of(tool), description=tool.description, input_schema=tool.schema, annotations=hints)


@asynccontextmanager
async def message_streams(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, on_message: Callable[[], None] = lambda: None
) -> AsyncIterator[tuple[Any, Any]]:
    """Adapt a pair of byte streams to the message streams that the MCP SDK uses as its transport."""
    received, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with received:
            async for line in reader:
                on_message()
                with suppress(ValueError):  # Skip any line that is not a JSON-RPC message.
                    await received.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))

    async def write() -> None:
        with to_send:
            async for each in to_send:
                writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        writer.close()
        await stop(*pumps)
