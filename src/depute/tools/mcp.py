"""The tools of MCP servers. A server is started when a thread first needs it, and serves the whole run."""

import asyncio
import base64
import binascii
import json
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from depute.agents.definition import McpServer, tool_name
from depute.concurrency import stop
from depute.errors import UsageError
from depute.journal.events import Picture
from depute.journal.records import Json
from depute.masking import mask
from depute.text import one_line
from depute.tools import pictures
from depute.tools.pictures import Illustrated
from depute.tools.tool import Output, Tool, ToolError
from depute.variables import expand

if TYPE_CHECKING:
    import mcp

CONNECT_SECONDS = 60
CALL_SECONDS = 1800


class McpServers:
    """A run's connections to MCP servers."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._connections: dict[str, _Connection] = {}

    async def tools(self, servers: Mapping[str, McpServer]) -> list[Tool]:
        """Raises `UsageError` if a server can't be reached."""
        tools: list[Tool] = []
        for name, server in servers.items():
            key = f"{name} {server.model_dump_json()}"
            connection = self._connections.setdefault(key, _Connection(name, server, self._folder))
            await connection.client()
            tools += connection.tools
        return tools

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))


class _Connection:
    """A connection to one MCP server. It is opened on first use, and again if the server has gone."""

    def __init__(self, name: str, server: McpServer, folder: Path) -> None:
        self.name = name
        self.tools: list[Tool] = []
        self._server = server
        self._folder = folder
        self._open: tuple[asyncio.Task[None], asyncio.Future[mcp.Client]] | None = None

    async def client(self) -> "mcp.Client":
        if self._open is None or self._open[0].done():
            ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
            # One task must both enter and leave the SDK's contexts, so the connection gets a task of its own.
            self._open = asyncio.create_task(self._keep(ready)), ready
        return await asyncio.shield(self._open[1])

    async def close(self) -> None:
        if self._open:
            (keeper, _), self._open = self._open, None
            await stop(keeper)

    async def _keep(self, ready: "asyncio.Future[mcp.Client]") -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as complaints:
            try:
                async with asyncio.timeout(CONNECT_SECONDS) as deadline, AsyncExitStack() as stack:
                    client = await self._connect(stack, complaints)
                    self.tools = [_McpTool(self, tool) for tool in await _list_tools(client)]
                    deadline.reschedule(None)
                    ready.set_result(client)
                    await asyncio.Future()
            except Exception as error:
                if not ready.done():
                    complaints.seek(0)
                    said = one_line(f"{_root_of(error)}. {mask(complaints.read())[-300:]}")
                    ready.set_exception(UsageError(f'The MCP server "{self.name}" cannot be used: {said}'))

    async def _connect(self, stack: AsyncExitStack, complaints: TextIO) -> "mcp.Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        if server.command:
            env = {name: _expand(value) for name, value in server.env.items()}
            args = [_expand(arg) for arg in server.args]
            parameters = StdioServerParameters(command=_expand(server.command), args=args, env=env, cwd=self._folder)
            transport = stdio_client(parameters, errlog=complaints)
        else:
            headers = {name: _expand(value) for name, value in server.headers.items()}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=CALL_SECONDS))
            transport = streamable_http_client(_expand(server.url or ""), http_client=http)
        return await stack.enter_async_context(Client(transport, read_timeout_seconds=CALL_SECONDS))


class _McpTool(Tool):
    """One tool of an MCP server."""

    def __init__(self, connection: _Connection, tool: "mcp.Tool") -> None:
        self.name = tool_name(f"mcp__{connection.name}__{tool.name}")
        self.description = mask(tool.description or tool.name)
        self.schema = mask(tool.input_schema)
        self._connection = connection
        self._own_name = tool.name

    async def call(self, arguments: Json) -> Output:
        from mcp import ConnectionClosedError

        try:
            result = await (await self._connection.client()).call_tool(self._own_name, arguments)
        except Exception as error:
            if isinstance(error, ConnectionClosedError):
                await self._connection.close()  # The next call starts it again.
            raise ToolError(f"The MCP server failed: {_root_of(error)}") from None
        parts = [_shown(part) for part in result.content]
        output = "\n".join(part if isinstance(part, str) else "[picture]" for part in parts)
        output = output or json.dumps(result.structured_content)
        if result.is_error:
            raise ToolError(output)
        shown = [part for part in parts if isinstance(part, Picture)]
        return Illustrated(output, shown) if shown else output

    def before(self, arguments: Json) -> str:
        return ""


def _shown(part: "mcp.types.ContentBlock") -> str | Picture:
    if part.type == "text":
        return part.text
    with suppress(binascii.Error):
        if part.type == "image" and (picture := pictures.of(base64.b64decode(part.data))):
            return picture
    return f"[{part.type}, not shown]"


async def _list_tools(client: "mcp.Client") -> list["mcp.Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _expand(template: str) -> str:
    return expand(template, "the server")


def _root_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
