"""The `claude-code` engine, which runs `claude -p` and reads its stream of JSON events."""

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
from depute.engines.programs.claude_stream import BRIDGED_PREFIX, LOGIN_ADVICE, EventRecorder
from depute.engines.programs.engine import Endpoint, EngineTool, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools import Tool

NATIVE = ("Read", "Write", "Edit", "Glob", "Grep", "Bash")

_PERMISSION = "permission"
_SECRETS = ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")
_CLOUD_VARIABLES = {
    "CLAUDE_CODE_USE_BEDROCK": "AWS_*",
    "CLAUDE_CODE_USE_VERTEX": "GOOGLE_*",
    "CLAUDE_CODE_USE_FOUNDRY": "AZURE_*",
}

_CLOUD_LOGINS = {
    "CLAUDE_CODE_USE_BEDROCK": "~/.aws",
    "CLAUDE_CODE_USE_VERTEX": "$XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS",
    "CLAUDE_CODE_USE_FOUNDRY": "~/.azure",
}

_DEFAULT_VARIABLES = {
    "CLAUDE_CODE_MAX_RETRIES": "2",  # By default Claude Code retries even a bad key for three minutes.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # Memory would carry context from one role to another.
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "MCP_TOOL_TIMEOUT": str(2**31 - 1),  # A delegated job may take hours.
    "ENABLE_TOOL_SEARCH": "false",
    "DISABLE_AUTOUPDATER": "1",
}


class ClaudeCode(ProgramEngine):
    """The engine that drives Claude Code."""

    capabilities = Capabilities(
        exact_tools=True, depute_tools=True, confirmations=True, own_context=True, live_events=True, usage="exact"
    )
    program = "claude"
    protocol = "anthropic"

    @property
    def login_variables(self) -> Sequence[str]:
        own = "CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_DISABLE_* DISABLE_* CLOUD_ML_REGION"
        anthropic = "ANTHROPIC_*_URL ANTHROPIC_*MODEL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_VERTEX_* ANTHROPIC_FOUNDRY_*"
        return [
            *own.split(),
            *anthropic.split(),
            *_SECRETS,
            *(_CLOUD_VARIABLES[switch] for switch in self._cloud_switches),
        ]

    @property
    def login_paths(self) -> Sequence[str]:
        return [path for switch in self._cloud_switches for path in _CLOUD_LOGINS[switch].split()]

    def full_name(self, model: str) -> str:
        return CLAUDE_ALIASES.get(model.casefold(), model)

    def endpoint(self, model: str) -> Endpoint:
        endpoint = super().endpoint(model)
        if endpoint.key or self._cloud_switches or not (key := os.environ.get("ANTHROPIC_API_KEY")):
            return endpoint
        return replace(endpoint, key=key, payer=payers.of_standard_provider("anthropic"))

    @property
    def login(self) -> Payer:
        status = self._login_status or {}
        if (cloud := status.get("apiProvider", "firstParty")) != "firstParty":
            return Payer(f"billed to your {cloud} account")
        if os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            return payers.key_in("ANTHROPIC_AUTH_TOKEN", os.environ.get("ANTHROPIC_BASE_URL"))
        if status.get("apiKeySource"):
            return Payer("billed to the key that Claude Code is set up with")
        return Payer("on your Claude subscription", billed=False)

    def check_endpoint(self, endpoint: Endpoint) -> None:
        if not endpoint.key and self._login_status is None:
            raise UsageError(f"Claude Code is not logged in. {LOGIN_ADVICE}")

    def native_tools(self, thread: Conversation) -> list[str]:
        native = [tool.name for tool in thread.tools if tool.name in NATIVE]
        return [name for name in native if name != "Bash" or self.may_use_own_shell]

    def bridged_tools(self, thread: Conversation) -> list[Tool]:
        tools = super().bridged_tools(thread)
        if self._confirmed_tools(thread):
            tools.append(EngineTool(_PERMISSION, "Not for the model.", {"type": "object"}))
        return tools

    async def answer_call(self, turn: Turn, name: str, arguments: Json) -> str:
        if name != _PERMISSION:
            return await turn.call(name, arguments)
        if arguments.get("tool_name") in self._confirmed_tools(turn.thread):
            await turn.take_over(arguments["tool_name"], arguments.get("input", {}))
        return json.dumps({"behavior": "deny", "message": "That is outside your folder or your tools."})

    async def run_program(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        recorder = EventRecorder(turn, self.name, self.payer(turn.thread.model).billed)
        env = _DEFAULT_VARIABLES | self.environment(endpoint, turn.thread) | _endpoint_variables(endpoint)
        # Claude Code's Bash tool sources this file before each command.
        env["CLAUDE_ENV_FILE"] = str(turn.write_file("env.sh", f"unset {' '.join(_SECRETS)} ANTHROPIC_API_KEY\n"))
        # Claude Code has its own timeout for commands. This is the highest timeout that an agent may ask for.
        env.setdefault("BASH_MAX_TIMEOUT_MS", str(int(self.settings.limits.command_seconds * 1000)))
        async with turn.start(self._arguments(turn, endpoint), env) as running:
            try:
                async for event in turn.events(running):
                    if event.get("type") == "result":
                        await turn.wait_for_exit(running)
                        return await recorder.finish(event)
                    await recorder.handle(event)
            finally:
                await recorder.flush()
            raise turn.crash_error(running)

    @property
    def _cloud_switches(self) -> list[str]:
        """The variables that are set to send Claude Code's requests to a cloud provider."""
        return [switch for switch in _CLOUD_VARIABLES if os.environ.get(switch, "0") not in ("", "0")]

    @cached_property
    def _login_status(self) -> Json | None:
        """The output of `claude auth status`, or None if Claude Code is not logged in."""
        if (output := self.ask_program("auth", "status")) is None:
            return None
        try:
            return dict(json.loads(output))
        except (ValueError, TypeError):
            return {}

    def _confirmed_tools(self, thread: Conversation) -> list[str]:
        """The names of the native tools whose calls need a person's approval."""
        return [name for name in self.native_tools(thread) if thread.agent.must_ask(name)]

    def _arguments(self, turn: Turn, endpoint: Endpoint) -> list[str]:
        thread, options = turn.thread, self.options
        tools = self.native_tools(thread)
        if options.subagents:
            tools.append("Agent")
        servers = {}
        if turn.bridge:
            servers[bridge.NAME] = {"command": turn.bridge[0], "args": turn.bridge[1:], "alwaysLoad": True}
        confirmed = self._confirmed_tools(thread)
        flags = {
            "output-format": "stream-json",
            "system-prompt-file": turn.write_file("prompt.md", thread.prompt),
            "tools": ",".join(tools),
            "mcp-config": turn.write_file("mcp.json", json.dumps({"mcpServers": servers})),
            "settings": turn.write_file("settings.json", json.dumps(self._settings(turn, endpoint, tools))),
            # The user's settings are always read, as they may hold the login. The repository's may hold hooks.
            "setting-sources": "user,project,local" if options.project_hooks else "user",
            "permission-mode": "default" if confirmed else "dontAsk",
            "permission-prompt-tool": f"{BRIDGED_PREFIX}{_PERMISSION}" if confirmed else None,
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
            "permissions": {"allow": allow, "ask": self._confirmed_tools(turn.thread)},
            "env": _endpoint_variables(endpoint),
        }
        if endpoint.key:  # Pass the key in a file: every command would see an environment variable.
            settings["apiKeyHelper"] = f"cat {shlex.quote(str(turn.write_file('key', endpoint.key)))}"
        return settings


def _endpoint_variables(endpoint: Endpoint) -> dict[str, str]:
    """Return the variables that point Claude Code at a provider's address, and that blank the user's own login."""
    if not endpoint.base_url or endpoint.base_url == os.environ.get("ANTHROPIC_BASE_URL"):
        return {}
    blanked = dict.fromkeys([*_SECRETS, *_CLOUD_VARIABLES, "ANTHROPIC_CUSTOM_HEADERS"], "")
    return {"ANTHROPIC_BASE_URL": endpoint.base_url} | blanked
