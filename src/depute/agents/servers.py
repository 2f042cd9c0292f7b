"""The MCP servers that an agent file declares, in place or by their names in .mcp.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from depute import text
from depute.agents.definition import McpServer
from depute.agents.front_matter import as_list
from depute.agents.grants import Grants
from depute.errors import UsageError

FILE_NAME = ".mcp.json"

# Other clients' keys, none of which changes what is run or narrows what the server may do.
_HARMLESS_KEYS = {
    *("type", "description", "name", "title", "note", "disabled", "enabled", "timeout", "initTimeout"),
    *("autoApprove", "alwaysAllow", "alwaysLoad", "trust", "transport", "transportType"),
}


def grant(declared: Any, grants: Grants, root: Path) -> dict[str, McpServer]:
    """The servers to start. An agent gets all of a server's tools, unless its `tools` names some of them."""
    mentioned = {tool.split("__")[1] for tool in grants.tools if tool.startswith("mcp__")}
    wanted: dict[str, Any] = dict.fromkeys(sorted(mentioned))
    for entry in declared if isinstance(declared, list) else [declared]:
        wanted |= entry if isinstance(entry, dict) else dict.fromkeys(as_list(entry))
    servers = {}
    for name, inline in wanted.items():
        try:
            servers[name] = _server(inline or _shared(root).get(name))
        except UsageError as problem:
            grants.problems.append(f'the MCP server "{name}" is left out: {problem}')
    grants.tools += [f"mcp__{name}__*" for name in servers if name not in mentioned]
    return servers


def is_shared(name: str, server: McpServer, root: Path) -> bool:
    """Whether this is the server that .mcp.json defines under that name."""
    try:
        return _server(_shared(root).get(name)) == server
    except UsageError:
        return False


def _shared(root: Path) -> dict[str, Any]:
    if not (root / FILE_NAME).exists():
        return {}
    try:
        return dict(json.loads(text.read(root / FILE_NAME))["mcpServers"])
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UsageError(f'{FILE_NAME} is not a JSON object with "mcpServers"') from None


def _server(fields: Any) -> McpServer:
    if not isinstance(fields, dict):
        raise UsageError(f"it is defined neither here nor in {FILE_NAME}")
    if fields.get("type", "stdio") not in ("stdio", "http", "streamable-http"):
        raise UsageError(f'the type "{fields["type"]}" is not supported')
    if str(fields.get("disabled")).lower() == "true" or str(fields.get("enabled")).lower() == "false":
        raise UsageError("it is disabled")
    keys = {key for key, value in fields.items() if value not in (None, [], {}) and not key.startswith(("_", "$", "/"))}
    if unknown := keys - _HARMLESS_KEYS - McpServer.model_fields.keys():
        raise UsageError(f'"{min(unknown)}" is not supported')
    try:
        server = McpServer.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f'"{error.errors()[0]["loc"][0]}" has the wrong form') from None
    if not (server.command or server.url):
        raise UsageError("it has neither a command nor a url")
    return server
