"""The `claude-code` engine, which runs `claude -p` and reads its stream of JSON events."""

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

from depute.agents.definition import CLAUDE_ALIASES
from depute.config import Settings
from depute.engines import payers
from depute.engines.engine import Capabilities, Conversation
from depute.engines.payers import Payer
from depute.engines.programs import bridge
from depute.engines.programs.claude_login import CLOUDS, SECRETS, ClaudeLogin
from depute.engines.programs.claude_stream import BRIDGED_PREFIX, LOGIN_ADVICE, EventRecorder
from depute.engines.programs.engine import Endpoint, EngineTool, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools import Tool, ToolError
from depute.tools.files import Write, in_its_form
from depute.tools.tool import Output
from depute.workspace.processes.shell import Shell
from depute.workspace.secrets.secret_values import is_secret_name

NATIVE = ("Read", "Write", "Edit", "Glob", "Grep", "Bash")

_PERMISSION = "permission"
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

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self._login = ClaudeLogin(self.options.env.get("CLAUDE_CONFIG_DIR"))
        self._recorders: WeakKeyDictionary[Conversation, EventRecorder] = WeakKeyDictionary()

    @property
    def login_environment(self) -> dict[str, str]:
        return self._login.variables

    @property
    def login_paths(self) -> Sequence[str]:
        return self._login.paths

    def full_name(self, model: str) -> str:
        return CLAUDE_ALIASES.get(model.casefold(), model)

    def endpoint(self, model: str) -> Endpoint:
        endpoint = super().endpoint(model)
        if endpoint.key or self._login.clouds or not (key := os.environ.get("ANTHROPIC_API_KEY")):
            return endpoint
        return replace(endpoint, key=key, payer=payers.of_standard_provider("anthropic"))

    @property
    def login(self) -> Payer:
        status = self._login_status or {}
        if (cloud := status.get("apiProvider", "firstParty")) != "firstParty":
            return Payer(f"billed to your {cloud} account")
        if (variables := self._login.variables).get("ANTHROPIC_AUTH_TOKEN"):
            return payers.key_in("ANTHROPIC_AUTH_TOKEN", variables.get("ANTHROPIC_BASE_URL"))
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
        return [*super().bridged_tools(thread), EngineTool(_PERMISSION, "Not for the model.", {"type": "object"})]

    async def answer_call(self, turn: Turn, name: str, arguments: Json) -> Output:
        if name != _PERMISSION:
            return await turn.call(name, arguments)
        tool, given = arguments.get("tool_name", ""), arguments.get("input", {})
        try:
            # Claude Code starts a call while the rest of its reply is still coming, and that may end in a refusal.
            await self._recorders[turn.thread].wait_until_cleared(arguments.get("tool_use_id", ""))
            if tool in self._confirmed_tools(turn.thread):
                await turn.take_over(tool, given)
            return json.dumps({"behavior": "allow", "updatedInput": _as_allowed(turn.thread.shell, tool, given)})
        except ToolError as refusal:
            return json.dumps({"behavior": "deny", "message": str(refusal)})

    async def run_program(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        recorder = self._recorders[turn.thread] = EventRecorder(turn, self.name)
        env = _DEFAULT_VARIABLES | self.environment(endpoint, turn.thread) | _endpoint_variables(endpoint)
        # Claude Code's Bash tool sources this file before each command.
        withheld = self.login_environment.keys() - turn.thread.shell.environment.variables.keys()
        secrets = [*SECRETS, "ANTHROPIC_API_KEY", *filter(is_secret_name, withheld)]
        env["CLAUDE_ENV_FILE"] = str(turn.write_file("env.sh", f"unset {shlex.join(secrets)}\n"))
        # Claude Code has its own timeout for commands. This is the highest timeout that an agent may ask for.
        env.setdefault("BASH_MAX_TIMEOUT_MS", str(int(self.settings.limits.command_seconds * 1000)))
        async with turn.start(self._arguments(turn, endpoint), env) as running:
            try:
                async for event in turn.events(running, _input(turn)):
                    if event.get("type") == "result":
                        await turn.wait_for_exit(running)
                        return await recorder.finish(event)
                    await recorder.handle(event)
            finally:
                await recorder.flush()
            raise turn.crash_error(running)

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
        flags = {
            "input-format": "stream-json" if turn.pictures else None,
            "output-format": "stream-json",
            "system-prompt-file": turn.write_file("prompt.md", thread.prompt),
            "tools": ",".join(tools),
            "mcp-config": turn.write_file("mcp.json", json.dumps({"mcpServers": servers})),
            "settings": turn.write_file("settings.json", json.dumps(self._settings(turn, endpoint, tools))),
            "setting-sources": "project,local" if options.project_hooks else "",
            "permission-mode": "default",
            "permission-prompt-tool": f"{BRIDGED_PREFIX}{_PERMISSION}",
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
        # Reading inside the folder needs no rule. Each call that can change something is put to `answer_call`.
        asked = [f"mcp__{bridge.NAME}", "Bash", "Write", "Edit", *self._confirmed_tools(turn.thread)]
        allow = ["Agent"]
        if "Read" in tools and (outputs := turn.thread.shell.outputs):
            allow.append(f"Read(/{outputs.folder}/**)")
        settings = self._login.settings | {
            "permissions": {"allow": allow, "ask": asked},
            "env": _endpoint_variables(endpoint),
        }
        if endpoint.key:  # Pass the key in a file: every command would see an environment variable.
            settings["apiKeyHelper"] = f"cat {shlex.quote(str(turn.write_file('key', endpoint.key)))}"
        return settings


def _input(turn: Turn) -> str:
    """The turn's message: plain text, or a line of JSON if pictures go with it."""
    if not turn.pictures:
        return turn.message
    images = [{"type": "image", "source": {"type": "base64", **each.model_dump()}} for each in turn.pictures]
    content = [*images, {"type": "text", "text": turn.message}]
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


def _as_allowed(shell: Shell, tool: str, arguments: Json) -> Json:
    """The arguments with which a call may run. Raises `ToolError` if it may not.

    A write follows the rules of depute's own Write, and not Claude Code's protected names.
    """
    if tool == "Bash" or tool.startswith(BRIDGED_PREFIX):
        return arguments
    if tool not in ("Write", "Edit"):
        raise ToolError("That is outside your folder or your tools.")
    path = Write(shell.folder.resolve(), shell.bounds, shell.before_replacing).writable(str(arguments.get("file_path")))
    content = in_its_form(path, str(arguments.get("content", "")))
    shell.before_replacing(path)
    return arguments | {"content": content} if tool == "Write" else arguments


def _endpoint_variables(endpoint: Endpoint) -> dict[str, str]:
    """Return the variables that point Claude Code at a provider's address, and that blank the user's own login."""
    if not endpoint.base_url or endpoint.base_url == os.environ.get("ANTHROPIC_BASE_URL"):
        return {}
    blanked = dict.fromkeys([*SECRETS, *CLOUDS, "ANTHROPIC_API_KEY", "ANTHROPIC_CUSTOM_HEADERS"], "")
    return {"ANTHROPIC_BASE_URL": endpoint.base_url} | blanked
