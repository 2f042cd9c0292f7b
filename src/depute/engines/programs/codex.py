"""The `codex` engine, which runs `codex exec --json` and reads its stream of JSON events."""

import hashlib
import json
import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from depute.engines import payers
from depute.engines.engine import DEFAULT_MODEL, Capabilities, Conversation
from depute.engines.payers import Payer
from depute.engines.programs import bridge
from depute.engines.programs.codex_stream import LOGIN_ADVICE, EventRecorder
from depute.engines.programs.engine import Endpoint, ProgramEngine
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools import pictures
from depute.workspace import known_paths
from depute.workspace.identity import state_home
from depute.workspace.processes.shell import Shell
from depute.workspace.sandbox import caches, sandbox_choice

_KEY_VARIABLE = "DEPUTE_PROVIDER_KEY"
_PERSONAL_INSTRUCTIONS = "AGENTS*.md"
_WEEK_SECONDS = 7 * 86400

# These features are turned off, because each would give the agent a tool or a memory that its file doesn't list.
_FEATURES_OFF = """
    apps browser_use computer_use goals image_generation memories plugins sleep_tool tool_suggest view_image
    shell_snapshot unbounded_connection_retries
"""


class Codex(ProgramEngine):
    """The engine that drives Codex."""

    capabilities = Capabilities(
        exact_tools=True, depute_tools=True, confirmations=True, own_context=True, live_events=True, usage="tokens"
    )
    program = "codex"
    protocol = "openai-responses"

    @property
    def login_variables(self) -> Sequence[str]:
        return ["CODEX_HOME", "CODEX_CA_CERTIFICATE", *self._user_key_variables]

    @property
    def login_paths(self) -> Sequence[str]:
        return ["$XDG_RUNTIME_DIR/bus"] if self._uses_keyring else []

    def endpoint(self, model: str) -> Endpoint:
        endpoint = super().endpoint(model)
        variable = next(filter(os.environ.get, ("CODEX_API_KEY", "OPENAI_API_KEY")), None)
        if endpoint.key or not variable or self._has_login:
            return endpoint
        address = os.environ.get("OPENAI_BASE_URL")
        return replace(endpoint, key=os.environ[variable], base_url=address, payer=payers.key_in(variable, address))

    @property
    def login(self) -> Payer:
        if self._user_key_variables:
            return payers.key_in(self._user_key_variables[0])
        if self._user_provider != "openai":
            return Payer(f'on the provider "{self._user_provider}" of Codex\'s settings', billed=False)
        if "API key" in (self._login_status or ""):
            return Payer("billed to the key that Codex is logged in with")
        return Payer("on your ChatGPT subscription", billed=False)

    def check_endpoint(self, endpoint: Endpoint) -> None:
        if not endpoint.key and not self._has_login:
            raise UsageError(f"Codex is not logged in. {LOGIN_ADVICE}")
        if (endpoint.payer or self.login).billed and not self._model(endpoint):
            self.warnings.append("Codex does not say which model it chose, so its cost is an estimate. Set a model.")
        if self.settings.sandbox == "auto" and sandbox_choice.why_none(self.settings) and not self._sandbox_works:
            self.warnings.append("Codex's own sandbox does not start on this machine, so its commands run without it.")

    def priced_model(self, model: str) -> str:
        return self._model(Endpoint()) or model if model == DEFAULT_MODEL else model

    def native_tools(self, thread: Conversation) -> list[str]:
        """Let Codex use its own shell, unless Bash calls need a person's approval: `codex exec` can't ask for it."""
        has_shell = any(tool.name == "Bash" for tool in thread.tools) and not thread.agent.must_ask("Bash")
        return ["Bash"] if has_shell and self.may_use_own_shell else []

    async def run_program(self, turn: Turn) -> str | None:
        endpoint = self.endpoint(turn.thread.model)
        env = self.environment(endpoint, turn.thread)
        if endpoint.key:
            env[_KEY_VARIABLE] = endpoint.key
        if (
            turn.thread.shell.sandbox is None
            and any(self._home.glob(_PERSONAL_INSTRUCTIONS))
            and not self._uses_keyring
        ):
            env["CODEX_HOME"] = str(_without_instructions(self._home))
        recorder = EventRecorder(turn, self.name)
        async with turn.start(self._arguments(turn, endpoint), env) as running:
            async for event in turn.events(running, turn.message):
                if (final_text := await recorder.handle(event)) is not None:
                    await turn.wait_for_exit(running)
                    return final_text
            if turn.session and "no rollout found" in running.complaints():
                await turn.record_session(None)
                return None
            raise turn.crash_error(running)

    def _arguments(self, turn: Turn, endpoint: Endpoint) -> list[str]:
        flags = ["--json", "--skip-git-repo-check", "--ignore-rules"]
        for number, picture in enumerate(turn.pictures, 1):
            file = turn.scratch / f"{number}.{picture.media_type.removeprefix('image/')}"
            file.write_bytes(pictures.content(picture))
            flags.append(f"--image={file}")
        for key, value in self._settings(turn, endpoint).items():
            flags += ["-c", f"{key}={_toml(value)}"]
        if turn.session:
            return [*self.argv(endpoint), "exec", "resume", *flags, turn.session, "-"]
        return [*self.argv(endpoint), "exec", *flags, "-"]

    def _model(self, endpoint: Endpoint) -> str | None:
        return endpoint.model or self._user_settings.get("model")

    @property
    def _home(self) -> Path:
        return Path(self.options.env.get("CODEX_HOME") or os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    @property
    def _uses_keyring(self) -> bool:
        """Whether the login may be in the system's keyring, which files it under the path of Codex's home."""
        return self._user_settings.get("cli_auth_credentials_store") in ("keyring", "auto")

    @cached_property
    def _user_settings(self) -> Json:
        try:
            return tomllib.loads((self._home / "config.toml").read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return {}  # Codex itself reports a broken config.toml.

    @property
    def _user_provider(self) -> str:
        return str(self._user_settings.get("model_provider", "openai"))

    @property
    def _user_key_variables(self) -> list[str]:
        """The name of the key's variable for the provider in the user's Codex settings, as a list of one or none."""
        provider = self._user_settings.get("model_providers", {}).get(self._user_provider, {})
        return [provider["env_key"]] if "env_key" in provider else []

    @property
    def _has_login(self) -> bool:
        return self._user_provider != "openai" or self._login_status is not None

    @cached_property
    def _login_status(self) -> str | None:
        return self.ask_program("login", "status")

    @cached_property
    def _sandbox_works(self) -> bool:
        """Whether Codex's sandbox starts here. If it doesn't, every command fails but the turn reports success."""
        return self.ask_program("sandbox", "--", "true") is not None

    def _sandbox_mode(self, thread: Conversation) -> str:
        """Choose Codex's sandbox mode.

        Its sandbox is used only if depute has none, as many machines can't nest them.
        """
        wanted = thread.shell.sandbox is None and self.settings.sandbox != "off"
        return "workspace-write" if wanted and self._sandbox_works else "danger-full-access"

    def _effort(self, thread: Conversation) -> str:
        """The agent's effort, or else the user's. Codex's own default is "low", which is for a person who waits."""
        effort = thread.agent.effort or self._user_settings.get("model_reasoning_effort", "medium")
        return "xhigh" if effort == "max" else str(effort)

    def _settings(self, turn: Turn, endpoint: Endpoint) -> Json:
        thread, options = turn.thread, self.options
        has_shell = bool(self.native_tools(thread))
        switches = {"multi_agent": options.subagents, "hooks": options.project_hooks, "shell_tool": has_shell}
        features = dict.fromkeys(_FEATURES_OFF.split(), False) | switches | {"multi_agent_v2": False}
        settings: Json = {
            "model": endpoint.model,
            "model_reasoning_effort": self._effort(thread),
            "model_instructions_file": str(
                turn.write_file("prompt.md", thread.prompt or "Do the job that you are given.")
            ),
            "project_doc_max_bytes": 0,  # The prompt already has the role's part of AGENTS.md.
            "developer_instructions": "",
            "notify": [],
            "approval_policy": "never",
            "sandbox_mode": self._sandbox_mode(thread) if has_shell else "read-only",
            "sandbox_workspace_write.network_access": self.settings.workspace.network,
            "sandbox_workspace_write.writable_roots": _writable_outside(thread.shell),
            "shell_environment_policy.exclude": [_KEY_VARIABLE, *self._user_key_variables],
            "web_search": "disabled",
            "analytics.enabled": False,
            "agents.enabled": options.subagents,
            "skills.include_instructions": False,
            "tools.experimental_request_user_input.enabled": False,
            # For the models that it knows, Codex would otherwise hide these tools behind one that runs JavaScript.
            "features.code_mode.direct_only_tool_namespaces": [f"mcp__{bridge.NAME}", "functions"],
            **{f"features.{name}": on for name, on in features.items()},
            **{f"mcp_servers.{name}.enabled": False for name in self._user_settings.get("mcp_servers", {})},
        }
        if not options.project_hooks:  # Codex would run the MCP servers named by a repository that it trusts.
            folder = thread.shell.folder.resolve()
            settings["projects"] = {str(each): {"trust_level": "untrusted"} for each in (folder, *folder.parents)}
        if turn.bridge:
            settings[f"mcp_servers.{bridge.NAME}"] = {
                "command": turn.bridge[0],
                "args": turn.bridge[1:],
                "enabled": True,
                "required": True,
                "tool_timeout_sec": _WEEK_SECONDS,
                "default_tools_approval_mode": "approve",
                "supports_parallel_tool_calls": True,
            }
        if endpoint.key:
            provider = {"name": "depute", "wire_api": "responses", "env_key": _KEY_VARIABLE}
            address = {"base_url": endpoint.base_url or "https://api.openai.com/v1"}
            retries = {"request_max_retries": 1, "stream_max_retries": 0}
            settings |= {"model_provider": "depute", "model_providers.depute": provider | address | retries}
        return {key: value for key, value in settings.items() if value is not None}


def _without_instructions(home: Path) -> Path:
    """A folder of links to all of Codex's home but the user's own instructions, which no setting turns off."""
    view = state_home() / "codex" / hashlib.sha256(os.fsencode(home)).hexdigest()[:12]
    view.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in set(home.iterdir()) - set(home.glob(_PERSONAL_INSTRUCTIONS)):
        with suppress(FileExistsError):
            (view / entry.name).symlink_to(entry.absolute())
    return view


def _writable_outside(shell: Shell) -> list[str]:
    """The folders that Codex's own sandbox must open beside the working folder: `writable`, and tools' caches."""
    if shell.sandbox:
        return []
    granted = [path for path, rule in shell.bounds.rules.items() if rule == "write"]
    env = shell.environment.variables
    cached = [*(path for path, _ in caches.of_installed_tools(env)), *known_paths.paths_of("~/Library/Caches", env)]
    return [str(path) for path in [*granted, *cached] if path.is_dir() and path.name != ".git"]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
