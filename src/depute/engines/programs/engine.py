"""What all engines that drive a program share: take turns with it until it has answered."""

import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from depute.agents.definition import CLAUDE_ALIASES
from depute.config import FILE_NAME, EngineSettings, Provider, Settings
from depute.engines import payers
from depute.engines.engine import DEFAULT_MODEL, RESULT_TOOL, RESULT_TOOL_DESCRIPTION, Capabilities, Conversation
from depute.engines.payers import Payer
from depute.engines.programs import bridge, state
from depute.engines.programs.session_state import Ledger
from depute.engines.programs.turn import Turn
from depute.errors import UsageError
from depute.journal.events import TurnEnded
from depute.journal.records import Json
from depute.tools import Tool
from depute.variables import expand
from depute.workspace import known_paths
from depute.workspace.processes import environment
from depute.workspace.sandbox import path_rules, toolchains
from depute.workspace.sandbox.path_rules import Bounds

_MAKERS = {
    "anthropic": Provider(api="anthropic", api_key_env="ANTHROPIC_API_KEY"),
    "openai": Provider(api="openai-responses", api_key_env="OPENAI_API_KEY"),
}


@dataclass(frozen=True)
class Endpoint:
    """Where a program sends its requests. With no key it uses the user's login."""

    model: str | None = None
    base_url: str | None = None
    key: str | None = None
    payer: Payer | None = None
    """Whose key that is."""


class Offer(Tool):
    """A tool that the bridge lists and an engine answers itself."""

    def __init__(self, name: str, description: str, schema: Json) -> None:
        self.name, self.description, self.schema = name, description, schema

    async def call(self, arguments: Json) -> str:
        raise TypeError(f"{self.name} is answered by its engine")


class ProgramEngine(ABC):
    capabilities: Capabilities
    program: ClassVar[str] = ""
    """The command when the settings give none."""
    protocol: ClassVar[str | None] = None
    """The only provider protocol that it speaks, if it is known."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.options = settings.engines.get(name, EngineSettings())
        self.command = self.options.command or [self.program]
        self.warnings: list[str] = []
        self._proven: set[str] = set()

    @abstractmethod
    async def converse(self, turn: Turn) -> str | None:
        """Run the program on the turn's message. Its last words, or None if it must be run again."""

    @property
    def own_variables(self) -> Sequence[str]:
        """Patterns of the variables that its login needs."""
        return ()

    @property
    def login(self) -> Payer:
        """Who pays when depute gives the program no key."""
        return Payer(f"on the login or key that {Path(self.command[0]).name} is set up with", billed=False)

    def payer(self, model: str) -> Payer:
        # A program that depute doesn't know uses a provider only as far as its settings pass one on.
        passed = self.protocol or re.search(r"\$\{DEPUTE_(API_KEY|BASE_URL)}", f"{self.command}{self.options.env}")
        return (passed and self.endpoint(model).payer) or self.login

    @property
    def own_paths(self) -> Sequence[str]:
        """What its login needs beside its state folder, as paths that `places` can fill in."""
        return ()

    @property
    def may_use_own_shell(self) -> bool:
        """Its shell has the network that it needs for its model. With the network off, it is given depute's Bash."""
        return self.settings.workspace.network

    def native_tools(self, thread: Conversation) -> Sequence[str]:
        """Those of the thread's tools that the program has itself. The bridge gives it the rest."""
        return ()

    def bridged_tools(self, thread: Conversation) -> list[Tool]:
        native = self.native_tools(thread)
        result = [Offer(RESULT_TOOL, RESULT_TOOL_DESCRIPTION, thread.result_schema)] if thread.result_schema else []
        return [*(tool for tool in thread.tools if tool.name not in native), *result]

    async def answer_call(self, turn: Turn, name: str, arguments: Json) -> str:
        return await turn.call(name, arguments)

    def prove(self, endpoint: Endpoint) -> None:  # noqa: B027
        """Raises `UsageError` if the program could not work with this endpoint."""

    def probe(self, wanted: str | None, inherited: str | None) -> str:
        if not self.command[0]:
            raise UsageError(f"[engines.{self.name}] in {FILE_NAME} needs a command.")
        if not shutil.which(self.command[0], path=self.environment(Endpoint()).get("PATH")):
            raise UsageError(f'The engine "{self.name}" needs {self.command[0]}, which is not on PATH. Install it.')
        if wanted and ":" in wanted and not self._takes(wanted):
            raise UsageError(f'The engine "{self.name}" can\'t use "{wanted}": it needs an {self.protocol} provider.')
        model = next((name for name in (wanted, inherited) if name and self._takes(name)), DEFAULT_MODEL)
        if ":" not in model and inherited and ":" in inherited and self._takes(inherited):
            model = f"{inherited.partition(':')[0]}:{self.full_name(model)}"
        if model not in self._proven:
            self.prove(self.endpoint(model))
            self._proven.add(model)
        return model

    async def run(self, thread: Conversation) -> Json | str:
        while True:
            await thread.call(Ledger(thread.history).pending)
            ledger = Ledger(thread.history)
            if ledger.answer is not None:
                return ledger.answer
            async with thread.permit():
                pass  # The program makes its own requests, and each is counted as its reply is heard.
            said = await self._take_turn(thread, ledger)
            if said is not None and not Ledger(thread.history).pending:
                await thread.record(TurnEnded(text=said))

    async def close(self) -> None:  # noqa: B027
        """No program outlives its turn."""

    def full_name(self, model: str) -> str:
        return model

    def endpoint(self, model: str) -> Endpoint:
        name, _, rest = model.partition(":")
        if (provider := self.settings.providers.get(name)) and rest:
            return Endpoint(rest, provider.base_url, provider.key(name), payers.of_provider(provider))
        if name in _MAKERS and rest:
            address, key = (os.environ.get(f"{name.upper()}_{part}") for part in ("BASE_URL", "API_KEY"))
            return Endpoint(rest, address, key, payers.of_maker(name) if key else None)
        return Endpoint(None if model == DEFAULT_MODEL else model)

    def environment(self, endpoint: Endpoint, thread: Conversation | None = None) -> dict[str, str]:
        inherited = dict(thread.shell.environment.variables) if thread else environment.allowed(os.environ)
        login = environment.matching(self.own_variables)
        added = {
            name: expand(value, "an engine's `env`", _placeholders(endpoint))
            for name, value in self.options.env.items()
        }
        return login | inherited | added

    def argv(self, endpoint: Endpoint) -> list[str]:
        return [expand(part, "an engine's `command`", _placeholders(endpoint)) for part in self.command]

    def ask_program(self, *args: str) -> str | None:
        """What a quick command of the program's prints, or None if it fails."""
        # It runs outside the sandbox, so it must not find the repository's settings for it, or for a version manager.
        folder = None if self.options.command else "/"
        env = self.environment(Endpoint())
        try:
            done = subprocess.run(
                [*self.command, *args], cwd=folder, env=env, input=b"", capture_output=True, timeout=60
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            raise UsageError(f'The engine "{self.name}" does not answer: {error}.') from None
        return None if done.returncode else (done.stdout or done.stderr).decode(errors="replace")

    def _takes(self, model: str) -> bool:
        name, colon, _ = model.partition(":")
        provider = (_MAKERS | self.settings.providers).get(name)
        if not colon:
            is_claude = model.casefold() in CLAUDE_ALIASES or model.startswith("claude-")
            return model != DEFAULT_MODEL and (not is_claude or self.protocol == "anthropic")
        return self.protocol is None or (provider is not None and provider.api == self.protocol)

    def _bounds(self, thread: Conversation, scratch: Path) -> Bounds:
        """The thread's own, and the program with its state and login."""
        shell, env = thread.shell, {**os.environ, **self.environment(Endpoint(), thread)}
        if not (shell.sandbox and shell.programs_folder):
            return shell.bounds
        named = [Path(word) for word in self.argv(Endpoint()) if word.startswith("/")]
        needed = [each for path in [*named, *bridge.FILES] for each in toolchains.of_program(path)]
        words = " ".join([self.name, *(Path(word).name for word in self.command)])
        with_state = state.with_state(shell.bounds.showing(needed), words, shell.programs_folder, scratch, env)
        return with_state.granting("write", path_rules.named([*self.own_paths, *self.options.state], shell.folder, env))

    async def _take_turn(self, thread: Conversation, ledger: Ledger) -> str | None:
        async with AsyncExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=known_paths.private_folder())))
            turn = Turn(thread, ledger, scratch, self._bounds(thread, scratch), self.options.silence)
            if self.capabilities.depute_tools and (tools := self.bridged_tools(thread)):
                turn.bridged = [tool.name for tool in tools]
                serving = bridge.serving(
                    tools, lambda name, arguments: self.answer_call(turn, name, arguments), scratch
                )
                turn.bridge = await stack.enter_async_context(serving)
            said = await turn.supervise(self.converse(turn))
        return said and turn.clean(said)


def _placeholders(endpoint: Endpoint) -> dict[str, str]:
    values = {"DEPUTE_MODEL": endpoint.model, "DEPUTE_BASE_URL": endpoint.base_url, "DEPUTE_API_KEY": endpoint.key}
    return {name: value or "" for name, value in values.items()}
