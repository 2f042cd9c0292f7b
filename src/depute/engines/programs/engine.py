"""The base class of the engines that drive an agent program."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from depute.agents.definition import CLAUDE_ALIASES
from depute.config import FILE_NAME, EngineSettings, Provider, Settings
from depute.engines import payers
from depute.engines.endings import BadLogin, TooLong
from depute.engines.engine import DEFAULT_MODEL, RESULT_TOOL, RESULT_TOOL_DESCRIPTION, Capabilities, Conversation
from depute.engines.payers import Payer
from depute.engines.pricing import Tariff
from depute.engines.programs import bridge, login_copies, state
from depute.engines.programs.session_state import SessionState
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.events import SessionOpened, TurnEnded
from depute.journal.records import Json
from depute.tools import Tool
from depute.tools.tool import Output
from depute.variables import expand
from depute.workspace import known_paths
from depute.workspace.processes import environment
from depute.workspace.sandbox import path_rules, toolchains
from depute.workspace.sandbox.path_rules import Bounds

_STANDARD_PROVIDERS = {
    "anthropic": Provider(api="anthropic", api_key_env="ANTHROPIC_API_KEY"),
    "openai": Provider(api="openai-responses", api_key_env="OPENAI_API_KEY"),
}

_LOGIN_PAUSES = (1, 3)
"""The seconds before each further try of a program whose own login was refused."""


@dataclass(frozen=True)
class Endpoint:
    """The model, address and key for a program's requests. With no key, the program uses the user's login."""

    model: str | None = None
    base_url: str | None = None
    key: str | None = None
    payer: Payer | None = None
    """The owner of `key`."""


class EngineTool(Tool):
    """A tool that the bridge lists, but whose calls the engine answers itself."""

    def __init__(self, name: str, description: str, schema: Json) -> None:
        self.name, self.description, self.schema = name, description, schema

    async def call(self, arguments: Json) -> str:
        raise TypeError(f"{self.name} is answered by its engine")


class ProgramEngine(ABC):
    """An engine that runs an agent program turn after turn, until the program has given its answer."""

    capabilities: Capabilities
    program: ClassVar[str] = ""
    """The program's command, unless the settings give another."""
    protocol: ClassVar[str | None] = None
    """The only provider protocol that the program speaks, or None if that is unknown."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.options = settings.engines.get(name, EngineSettings())
        self.command = self.options.command or [self.program]
        self.warnings: list[str] = []
        self._checked_models: set[str] = set()

    @abstractmethod
    async def run_program(self, turn: Turn) -> str | None:
        """Run the program on the turn's message. Return its final text, or None if it must be run again."""

    @property
    def login_variables(self) -> Sequence[str]:
        """Glob patterns of the environment variables that the program's login needs."""
        return ()

    @property
    def login_environment(self) -> dict[str, str]:
        """The variables that the program's login needs, with their values."""
        return environment.matching(self.login_variables)

    @property
    def login(self) -> Payer:
        """Who pays when depute gives the program no key."""
        return Payer(f"on the login or key that {Path(self.command[0]).name} is set up with", billed=False)

    def payer(self, model: str) -> Payer:
        # An unknown program uses depute's provider only if its `command` or `env` passes it the key or the address.
        if self.protocol or re.search(r"\$\{DEPUTE_(API_KEY|BASE_URL)}", f"{self.command}{self.options.env}"):
            return self.endpoint(model).payer or self.login
        return self.login

    @property
    def login_paths(self) -> Sequence[str]:
        """The paths outside its state folder that the program's login needs. They may contain `~` and variables."""
        return ()

    @property
    def may_use_own_shell(self) -> bool:
        """Whether the program may run commands with its own shell tool.

        That shell shares all that the program needs for its model. So the program gets depute's Bash instead if the
        network is off, or if its login opens a cloud's credentials or the keyring.
        """
        return self.settings.workspace.network and not self.login_paths

    def native_tools(self, thread: Conversation) -> Sequence[str]:
        """Name the thread's tools that the program has built in. The bridge provides the rest."""
        return ()

    def bridged_tools(self, thread: Conversation) -> list[Tool]:
        """List the tools that the bridge provides: all but the native tools, and the tool that submits a result."""
        native = self.native_tools(thread)
        tools = [tool for tool in thread.tools if tool.name not in native]
        if thread.result_schema:
            tools.append(EngineTool(RESULT_TOOL, RESULT_TOOL_DESCRIPTION, thread.result_schema))
        return tools

    async def answer_call(self, turn: Turn, name: str, arguments: Json) -> Output:
        """Answer a tool call that the program made through the bridge."""
        return await turn.call(name, arguments)

    def check_endpoint(self, endpoint: Endpoint) -> None:  # noqa: B027
        """Raise `UsageError` if the program could not work with this endpoint."""

    def probe(self, wanted: str | None, inherited: str | None) -> str:
        if not self.command[0]:
            raise UsageError(f"[engines.{self.name}] in {FILE_NAME} needs a command.")
        if not shutil.which(self.command[0], path=self.environment(Endpoint()).get("PATH")):
            raise UsageError(f'The engine "{self.name}" needs {self.command[0]}, which is not on PATH. Install it.')
        if wanted and ":" in wanted and not self._accepts_model(wanted):
            raise UsageError(f'The engine "{self.name}" can\'t use "{wanted}": it needs an {self.protocol} provider.')
        model = next((name for name in (wanted, inherited) if name and self._accepts_model(name)), DEFAULT_MODEL)
        if ":" not in model and inherited and ":" in inherited and self._accepts_model(inherited):
            model = f"{inherited.partition(':')[0]}:{self.full_name(model)}"
        if model not in self._checked_models:
            self.check_endpoint(self.endpoint(model))
            self._checked_models.add(model)
        return model

    async def run(self, thread: Conversation) -> Json | str:
        # Commands in a program's own shell come with no warning, so `setup` can't wait for the first.
        if "Bash" in self.native_tools(thread) or not self.capabilities.exact_tools:
            await thread.shell.get_ready()
        while True:
            await thread.call(SessionState(thread.history).pending)
            await thread.deliver_unread()
            session_state = SessionState(thread.history)
            if session_state.answer is not None:
                return session_state.answer
            async with thread.permit():
                pass  # The program makes its own requests, and each is counted when its reply is recorded.
            final_text = await self._run_turn_or_recover(thread, session_state)
            if final_text is not None and not SessionState(thread.history).pending:
                await thread.record(TurnEnded(text=final_text))

    async def close(self) -> None:  # noqa: B027
        """Do nothing, because each program has already ended with its turn."""

    def full_name(self, model: str) -> str:
        """Expand a model's alias to the name that a provider knows."""
        return model

    def priced_model(self, model: str) -> str:
        """The name by which to price a model that `probe` returned."""
        return model

    def endpoint(self, model: str) -> Endpoint:
        """Look up the address and key for a model that `probe` returned."""
        name, _, rest = model.partition(":")
        if (provider := self.settings.providers.get(name)) and rest:
            return Endpoint(rest, provider.base_url, provider.key(name), payers.of_provider(provider))
        if name in _STANDARD_PROVIDERS and rest:
            address, key = (os.environ.get(f"{name.upper()}_{part}") for part in ("BASE_URL", "API_KEY"))
            return Endpoint(rest, address, key, payers.of_standard_provider(name) if key else None)
        return Endpoint(None if model == DEFAULT_MODEL else model)

    def environment(self, endpoint: Endpoint, thread: Conversation | None = None) -> dict[str, str]:
        """Build the program's environment: its login's variables, then the thread's, then the engine's `env`."""
        inherited = dict(thread.shell.environment.variables) if thread else environment.allowed(os.environ)
        login = self.login_environment
        added = {
            name: expand(value, "an engine's `env`", _placeholders(endpoint))
            for name, value in self.options.env.items()
        }
        return login | inherited | added

    def argv(self, endpoint: Endpoint) -> list[str]:
        """Return the program's command, with placeholders such as `${DEPUTE_MODEL}` filled in."""
        return [expand(part, "an engine's `command`", _placeholders(endpoint)) for part in self.command]

    def ask_program(self, *args: str) -> str | None:
        """Run a quick subcommand of the program and return its output, or None if it fails."""
        # This runs outside the sandbox, so neither the program nor a version manager may find the repository's
        # settings.
        folder = None if self.options.command else "/"
        env = self.environment(Endpoint())
        try:
            done = subprocess.run(
                [*self.command, *args], cwd=folder, env=env, input=b"", capture_output=True, timeout=60
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            raise UsageError(f'The engine "{self.name}" does not answer: {error}.') from None
        return None if done.returncode else (done.stdout or done.stderr).decode(errors="replace")

    def _accepts_model(self, model: str) -> bool:
        name, colon, _ = model.partition(":")
        provider = (_STANDARD_PROVIDERS | self.settings.providers).get(name)
        if not colon:
            is_claude = model.casefold() in CLAUDE_ALIASES or model.startswith("claude-")
            return model != DEFAULT_MODEL and (not is_claude or self.protocol == "anthropic")
        return self.protocol is None or (provider is not None and provider.api == self.protocol)

    @property
    def _names(self) -> str:
        """The words in which to look for the name of a program whose files are known."""
        return " ".join([self.name, *(Path(word).name for word in self.command)])

    def _variables_for_paths(self, thread: Conversation) -> dict[str, str]:
        return {**os.environ, **self.environment(Endpoint(), thread)}

    def _bounds(self, thread: Conversation, scratch: Path) -> Bounds:
        """Extend the thread's sandbox bounds with the program's files, state and login."""
        shell, env = thread.shell, self._variables_for_paths(thread)
        if not (shell.sandbox and shell.programs_folder):
            return shell.bounds
        named = [Path(word) for word in self.argv(Endpoint()) if word.startswith("/")]
        needed = [each for path in [*named, *bridge.FILES] for each in toolchains.of_program(path)]
        with_state = state.with_state(shell.bounds.showing(needed), self._names, shell.programs_folder, scratch, env)
        return with_state.granting(
            "write", path_rules.named([*self.login_paths, *self.options.state], shell.folder, env)
        )

    async def _run_turn_or_recover(self, thread: Conversation, session_state: SessionState) -> str | None:
        """Run a turn. Return None if it must be run again, as after an overflow or a lost race to renew the login."""
        pauses = () if self.endpoint(thread.model).key else _LOGIN_PAUSES
        for pause in pauses:
            with suppress(BadLogin):
                return await self._run_turn_or_shorten(thread, session_state)
            # Parallel programs renew one login at once. The losers are refused, and then find the winner's new token.
            await asyncio.sleep(pause)
            if (session_state := SessionState(thread.history)).pending or session_state.answer is not None:
                return None
        return await self._run_turn_or_shorten(thread, session_state)

    async def _run_turn_or_shorten(self, thread: Conversation, session_state: SessionState) -> str | None:
        try:
            return await self._run_turn(thread, session_state)
        except TooLong:
            if SessionState(thread.history).session is None:
                raise
            # The program has failed to compact its session, so start a new one from a recap.
            await thread.record(SessionOpened(session=None))
            return None

    async def _run_turn(self, thread: Conversation, session_state: SessionState) -> str | None:
        async with AsyncExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=known_paths.private_folder())))
            tariff = Tariff(self.priced_model(thread.model), self.payer(thread.model), self.settings.prices)
            turn = Turn(thread, session_state, scratch, self._bounds(thread, scratch), tariff, self.options.silence)
            if thread.shell.sandbox and (folder := thread.shell.programs_folder):
                copies = state.copied_logins(self._names, folder, self._variables_for_paths(thread))
                await stack.enter_async_context(login_copies.kept_in_step(copies))
            if self.capabilities.depute_tools and (tools := self.bridged_tools(thread)):
                turn.bridged = [bridge.name_of(tool) for tool in tools]
                serving = bridge.serving(tools, partial(self.answer_call, turn), scratch)
                turn.bridge = await stack.enter_async_context(serving)
            final_text = await turn.supervise(self.run_program(turn), is_watched=self.capabilities.live_events)
        return turn.clean(final_text) if final_text else final_text


def _placeholders(endpoint: Endpoint) -> dict[str, str]:
    values = {"DEPUTE_MODEL": endpoint.model, "DEPUTE_BASE_URL": endpoint.base_url, "DEPUTE_API_KEY": endpoint.key}
    return {name: value or "" for name, value in values.items()}
