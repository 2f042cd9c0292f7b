"""Claude Code, through `claude -p` and its stream of JSON events."""

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from depute.agents.definition import CLAUDE_ALIASES
from depute.engines import payers
from depute.engines.engine import Capabilities, Conversation
from depute.engines.payers import Payer
from depute.engines.programs import bridge
from depute.engines.programs.claude_stream import BRIDGED, LOGIN, Listener
from depute.engines.programs.engine import Endpoint, Offer, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools import Tool

NATIVE = ("Read", "Write", "Edit", "Glob", "Grep", "Bash")

_PERMISSION = "permission"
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
            raise UsageError(f"Claude Code is not logged in. {LOGIN}")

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
        listener = Listener(turn, self.name, self.payer(turn.thread.model).billed)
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
            "permission-prompt-tool": f"{BRIDGED}{_PERMISSION}" if asking else None,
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
