"""Claude Code, through `claude -p` and its stream of JSON events."""

import json
import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from depute.agents.definition import CLAUDE_ALIASES
from depute.engines import payers
from depute.engines.engine import Capabilities, Conversation, Outage
from depute.engines.payers import Payer
from depute.engines.programs import bridge, failures, pricing
from depute.engines.programs.engine import Endpoint, Offer, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.events import Call, Noted
from depute.journal.records import Json
from depute.tools import Tool

NATIVE = ("Read", "Write", "Edit", "Glob", "Grep", "Bash")

_BRIDGED = f"mcp__{bridge.NAME}__"
_PERMISSION = "permission"
_LOGIN = "Run `claude auth login`, or export a valid key."
_SECRETS = ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "AWS_*",
    "CLAUDE_CODE_USE_VERTEX": "GOOGLE_*",
    "CLAUDE_CODE_USE_FOUNDRY": "AZURE_*",
}

_CLOUD_LOGINS = {
    "CLAUDE_CODE_USE_BEDROCK": "~/.aws",
    "CLAUDE_CODE_USE_VERTEX": "$XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS",
    "CLAUDE_CODE_USE_FOUNDRY": "~/.azure",
}

_BEHAVIOUR = {
    "CLAUDE_CODE_MAX_RETRIES": "2",  # By default it retries even a bad key for three minutes.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # One role, one context.
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "MCP_TOOL_TIMEOUT": str(2**31 - 1),  # A delegated job may take hours.
    "ENABLE_TOOL_SEARCH": "false",
    "DISABLE_AUTOUPDATER": "1",
}


class ClaudeCode(ProgramEngine):
    capabilities = Capabilities(
        exact_tools=True, depute_tools=True, confirmations=True, own_context=True, live_events=True, usage="exact"
    )
    program = "claude"
    protocol = "anthropic"

    @property
    def own_variables(self) -> Sequence[str]:
        own = "CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_DISABLE_* DISABLE_* CLOUD_ML_REGION"
        makers = "ANTHROPIC_*_URL ANTHROPIC_*MODEL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_VERTEX_* ANTHROPIC_FOUNDRY_*"
        return [*own.split(), *makers.split(), *_SECRETS, *(_CLOUDS[switch] for switch in self._cloud)]

    @property
    def own_paths(self) -> Sequence[str]:
        return [path for switch in self._cloud for path in _CLOUD_LOGINS[switch].split()]

    def full_name(self, model: str) -> str:
        return CLAUDE_ALIASES.get(model.casefold(), model)

    def endpoint(self, model: str) -> Endpoint:
        endpoint = super().endpoint(model)
        if endpoint.key or self._cloud or not (key := os.environ.get("ANTHROPIC_API_KEY")):
            return endpoint
        return replace(endpoint, key=key, payer=payers.of_maker("anthropic"))

    @property
    def login(self) -> Payer:
        status = self._status or {}
        if (cloud := status.get("apiProvider", "firstParty")) != "firstParty":
            return Payer(f"billed to your {cloud} account")
        if os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            return payers.key_in("ANTHROPIC_AUTH_TOKEN", os.environ.get("ANTHROPIC_BASE_URL"))
        if status.get("apiKeySource"):
            return Payer("billed to the key that Claude Code is set up with")
        return Payer("on your Claude subscription", billed=False)

    def prove(self, endpoint: Endpoint) -> None:
        if not endpoint.key and self._status is None:
            raise UsageError(f"Claude Code is not logged in. {_LOGIN}")

    def native_tools(self, thread: Conversation) -> list[str]:
        native = [tool.name for tool in thread.tools if tool.name in NATIVE]
        return [name for name in native if name != "Bash" or self.may_use_own_shell]

    def bridged_tools(self, thread: Conversation) -> list[Tool]:
        asking = [Offer(_PERMISSION, "Not for the model.", {"type": "object"})] if self._asked(thread) else []
        return [*super().bridged_tools(thread), *asking]

    async def answer_call(self, turn: Turn, name: str, arguments: Json) -> str:
        if name != _PERMISSION:
            return await turn.call(name, arguments)
        if arguments.get("tool_name") in self._asked(turn.thread):
            await turn.take_over(arguments["tool_name"], arguments.get("input", {}))
        return json.dumps({"behavior": "deny", "message": "That is outside your folder or your tools."})

    async def converse(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        listener = _Listener(turn, self.name, self.payer(turn.thread.model).billed)
        env = _BEHAVIOUR | self.environment(endpoint, turn.thread) | _redirection(endpoint)
        # Its Bash tool sources this before each command.
        env["CLAUDE_ENV_FILE"] = str(turn.file("env.sh", f"unset {' '.join(_SECRETS)} ANTHROPIC_API_KEY\n"))
        # It ends a command at its own time-out, which an agent may raise up to this.
        env.setdefault("BASH_MAX_TIMEOUT_MS", str(int(self.settings.limits.command_seconds * 1000)))
        async with turn.start(self._arguments(turn, endpoint), env) as running:
            try:
                async for event in turn.events(running):
                    if event.get("type") == "result":
                        await turn.let_finish(running)
                        return await listener.conclude(event)
                    await listener.take(event)
            finally:
                await listener.flush()
            raise turn.crashed(running)

    @property
    def _cloud(self) -> list[str]:
        return [switch for switch in _CLOUDS if os.environ.get(switch, "0") not in ("", "0")]

    @cached_property
    def _status(self) -> Json | None:
        """Of its own login. None if it has none."""
        if (said := self.ask_program("auth", "status")) is None:
            return None
        try:
            return dict(json.loads(said))
        except (ValueError, TypeError):
            return {}

    def _asked(self, thread: Conversation) -> list[str]:
        return [name for name in self.native_tools(thread) if thread.agent.must_ask(name)]

    def _arguments(self, turn: Turn, endpoint: Endpoint) -> list[str]:
        thread, options = turn.thread, self.options
        tools = [*self.native_tools(thread), *["Agent"] * options.subagents]
        servers = (
            {bridge.NAME: {"command": turn.bridge[0], "args": turn.bridge[1:], "alwaysLoad": True}}
            if turn.bridge
            else {}
        )
        asking = self._asked(thread)
        flags = {
            "output-format": "stream-json",
            "system-prompt-file": turn.file("prompt.md", thread.prompt),
            "tools": ",".join(tools),
            "mcp-config": turn.file("mcp.json", json.dumps({"mcpServers": servers})),
            "settings": turn.file("settings.json", json.dumps(self._settings(turn, endpoint, tools))),
            # The user's own settings may hold their login. The repository's hold its hooks.
            "setting-sources": "user,project,local" if options.project_hooks else "user",
            "permission-mode": "default" if asking else "dontAsk",
            "permission-prompt-tool": f"{_BRIDGED}{_PERMISSION}" if asking else None,
            "model": endpoint.model,
            "effort": thread.agent.effort,
            "resume": turn.session,
        }
        switches = ["-p", "--verbose", "--include-partial-messages", "--strict-mcp-config", "--disable-slash-commands"]
        return [
            *self.argv(endpoint),
            *switches,
            *(f"--{flag}={value}" for flag, value in flags.items() if value is not None),
        ]

    def _settings(self, turn: Turn, endpoint: Endpoint, tools: list[str]) -> Json:
        # Reading inside the folder needs no rule, and one rule covers both Write and Edit.
        rules = {"Bash": "Bash", "Agent": "Agent", "Write": "Edit(./**)", "Edit": "Edit(./**)"}
        allow = [f"mcp__{bridge.NAME}", *(rules[tool] for tool in tools if tool in rules)]
        if "Read" in tools and (outputs := turn.thread.shell.outputs):
            allow.append(f"Read(/{outputs.folder}/**)")
        settings: Json = {
            "permissions": {"allow": allow, "ask": self._asked(turn.thread)},
            "env": _redirection(endpoint),
        }
        if endpoint.key:  # In the environment, every command would see it.
            settings["apiKeyHelper"] = f"cat {shlex.quote(str(turn.file('key', endpoint.key)))}"
        return settings


def _redirection(endpoint: Endpoint) -> dict[str, str]:
    """A provider's address gets that provider's key, and never the user's own login."""
    if not endpoint.base_url or endpoint.base_url == os.environ.get("ANTHROPIC_BASE_URL"):
        return {}
    return {"ANTHROPIC_BASE_URL": endpoint.base_url} | dict.fromkeys(
        [*_SECRETS, *_CLOUDS, "ANTHROPIC_CUSTOM_HEADERS"], ""
    )


class _Listener:
    """Usage is taken reply by reply, because the totals in a result run on from earlier turns."""

    def __init__(self, turn: Turn, engine: str, billed: bool) -> None:
        self._turn = turn
        self._engine = engine
        self._billed = billed
        self._message: Json | None = None
        self._blocks: list[Json] = []
        self._names: dict[str, str] = {}
        self._resets_at: float | None = None

    async def take(self, event: Json) -> None:
        match event:
            case {"type": "system", "subtype": "init"}:
                await self._turn.opened(event["session_id"])
                if any(server.get("status") == "failed" for server in event.get("mcp_servers", [])):
                    raise Outage("broken", "it could not connect to depute's tools")
            case {"type": "system", "subtype": "api_retry"}:
                self._retrying(event)
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}:
                self._resets_at = resets_at
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage}} if self._message:
                self._message["usage"] |= {name: value for name, value in usage.items() if value}
                await self.flush()
            case {"type": "assistant", "message": message} if (
                "error" not in event and message["model"] != "<synthetic>"
            ):
                if self._message and self._message["id"] != message["id"]:
                    await self.flush()
                self._message = message
                self._blocks += message["content"]
            case {"type": "user", "message": {"content": [*blocks]}}:
                await self._results(blocks)
            case _:
                pass

    async def flush(self) -> None:
        if self._message is None:
            return
        (message, blocks), self._message, self._blocks = (self._message, self._blocks), None, []
        uses = [block for block in blocks if block["type"] == "tool_use"]
        self._names |= {use["id"]: use["name"] for use in uses}
        calls = [Call(id=use["id"], name=use["name"].removeprefix(_BRIDGED), arguments=use["input"]) for use in uses]
        fresh, received, cached, written = (
            message["usage"].get(f"{kind}_tokens") or 0
            for kind in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        model = message["model"] if self._billed else None
        usage = pricing.usage(model, 1, fresh + cached + written, received, cached, written)
        await self._turn.replied("\n".join(block["text"] for block in blocks if block["type"] == "text"), calls, usage)

    async def conclude(self, result: Json) -> str | None:
        said = result.get("result") or " ".join(result.get("errors", []))
        if denied := {denial["tool_name"] for denial in result.get("permission_denials", [])}:
            await self._turn.thread.record(Noted(text=f"Claude Code refused calls of {', '.join(sorted(denied))}."))
        if not result.get("is_error"):  # Its subtype says "success" even after an error.
            return str(said)
        if self._turn.session and "No conversation found" in said:
            await self._turn.opened(None)
            return None
        if self._resets_at:
            raise Outage("limited", said, self._resets_at - time.time())
        raise failures.classify(self._engine, said, _LOGIN, result.get("api_error_status"))

    def _retrying(self, event: Json) -> None:
        """A short retry is left to the program. A long wait is for the whole run to keep."""
        status, delay = event.get("error_status"), event.get("retry_delay_ms", 0) / 1000
        if delay > 10:
            raise Outage("limited" if status == 429 else "down", f"{event.get('error')} (status {status})", delay)

    async def _results(self, blocks: list[Json]) -> None:
        for block in blocks:
            if block.get("type") == "tool_result":
                pending = {use["id"]: use["name"] for use in self._blocks if use["type"] == "tool_use"}
                name = (self._names | pending).get(block["tool_use_id"], "")
                content = block.get("content") or ""
                text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
                if not name.startswith(_BRIDGED):
                    await self._turn.returned(block["tool_use_id"], name, text, bool(block.get("is_error")))
