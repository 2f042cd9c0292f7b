"""The command that an MCP client starts."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from depute.mcp_server.server import serve


def mcp(
    folder: Annotated[
        Path,
        typer.Option(exists=True, file_okay=False, help="The project, if the client starts the server elsewhere."),
    ] = Path(),
) -> None:
    """Serve MCP on standard input and output, for Claude Code, Codex or another client."""

    asyncio.run(serve(folder.resolve()))
