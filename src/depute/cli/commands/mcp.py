"""The command that an MCP client starts."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from depute.mcp_server.server import forget_the_host, serve


def mcp(
    folder: Annotated[
        Path,
        typer.Option(exists=True, file_okay=False, help="The project, if the client starts the server elsewhere."),
    ] = Path(),
    message_hook: Annotated[bool, typer.Option("--message-hook", hidden=True)] = False,
) -> None:
    """Serve MCP on standard input and output, for Claude Code, Codex or another client."""
    forget_the_host()
    if message_hook:
        _start_if_unattended(folder.resolve())
    else:
        asyncio.run(serve(folder.resolve()))


def _start_if_unattended(folder: Path) -> None:
    """Read the event of the plugin's message hook. If it asks for an unattended work, start that and print its id."""
    from depute.mcp_server import unattended

    if request := unattended.request_in(json.load(sys.stdin.buffer)["prompt"]):
        print(unattended.start(folder, request))
