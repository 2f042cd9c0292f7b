"""The engine, model and MCP servers with which each agent works, and the preflight that proves them."""

from collections.abc import Iterable
from dataclasses import dataclass

from depute import config, engines
from depute.agents import rosters
from depute.agents.definition import Agent
from depute.engines.engine import Capabilities, Engine
from depute.errors import UsageError
from depute.runtime import host
from depute.runtime.startup import agent_permissions, scripts
from depute.runtime.startup.pinned import RunConfig
from depute.text import suggestion
from depute.tools.functions import Parameters
from depute.tools.mcp import McpServers
from depute.workspace import consent
from depute.workspace.location import Location
from depute.workspace.processes.environment import Environment
from depute.workspace.sandbox import sandbox_choice


@dataclass(frozen=True)
class EngineChoice:
    """Where a thread runs. Its children inherit this unless they name their own."""

    engine: str
    model: str

    @property
    def provider(self) -> str:
        """What is paused, as one, by an outage or a limit."""
        name, colon, _ = self.model.partition(":")
        return name if self.engine == "api" else f"{self.engine} on {name}" if colon else self.engine


class Staff:
    def __init__(self, setup: RunConfig, location: Location, *, travels: bool = False) -> None:
        """`travels` unless the run must stay in the user's folder, as an agent or a script does."""
        self.is_remote = travels and location.cluster is not None and host.worker.get() is None
        """Whether the run goes to a cluster, whose workers have the keys and programs."""
        self.setup = setup
        self.location = location
        self.servers = McpServers(location.root)
        self.lost: dict[str, str] = {}
        """The providers that have been given up for a fallback, and why."""
        self.unusable: dict[str, str] = {}
        """The agents whose own engine failed the preflight, so that they start on their fallback, and why."""
        self.engines: dict[str, Engine] = {}
        self.probed: list[tuple[str, EngineChoice]] = []
        """Each roster entry that is known to work, and where."""
        self._imported: set[str] = set()

    def engine(self, name: str) -> Engine:
        if name not in self.engines:
            self.engines[name] = engines.create(name, self.setup.settings)
        return self.engines[name]

    def capabilities(self) -> dict[str, Capabilities]:
        return {name: self.engine(name).capabilities for name in dict.fromkeys([*engines.BUILT_IN, *self.engines])}

    def post(self, agent: Agent, parent: EngineChoice | None = None) -> EngineChoice:
        """Raises `UsageError` if the agent's engine or model can't be used, and it has no fallback."""
        role = self.role(agent)
        name = role.engine or agent.engine or (parent and parent.engine) or self._default_engine(agent)
        self.engine(name)  # A misspelt name is no reason to fall back.
        try:
            return self._on(name, agent, role.model or agent.model, parent)
        except UsageError as error:
            if role.fallback in (None, name):
                raise
            self.unusable[agent.name] = str(error)
            return self._on_fallback(agent, role.fallback or "")

    def fallback(self, agent: Agent, choice: EngineChoice) -> EngineChoice | None:
        name = self.role(agent).fallback
        return self._on_fallback(agent, name) if name and name != choice.engine else None

    def probe(self, entries: Iterable[str]) -> None:
        """Prove that these agents, and all whom their rosters name, can work."""
        if self.is_remote:
            return
        settings = self.setup.settings
        sandbox_choice.find(settings)
        Environment.of(settings).in_slot(0, settings.workspace.env)
        for entry in entries:
            self._probe(entry, None)
            rosters.check_depth(entry, self.setup.agents, settings.limits.depth)

    def confinement(self) -> str:
        """The sandbox, in words. Raises `UsageError` if the settings need one and none starts."""
        settings = self.setup.settings
        if found := sandbox_choice.find(settings):
            return f"bubblewrap, with the network {'on' if found.network else 'off'}"
        return f"none: {sandbox_choice.why_none(settings)}"

    async def probe_servers(self) -> None:
        try:
            for entry, _ in self.probed:
                await self.servers.tools(self.setup.agents[entry].mcp_servers)
        finally:
            await self.servers.close()

    def script(self, path: str) -> scripts.Script:
        if path not in self.setup.scripts:
            raise UsageError(f"The script {self.location.root / path} does not exist.")
        if path not in self._imported and host.worker.get() is None:  # No agent edits a worker's own checkout.
            self._require_same_neighbours(path)
        self._imported.add(path)
        return scripts.load(self.location.root / path, self.setup.scripts[path])

    async def close(self) -> None:
        await self.servers.close()
        for engine in self.engines.values():
            await engine.close()

    def role(self, agent: Agent) -> config.Role:
        return self.setup.settings.roles.get(agent.name, config.Role())

    def _require_same_neighbours(self, path: str) -> None:
        """A script's text is pinned, but what it imports is read from the checkout, where an agent may have been."""
        now = agent_permissions.of_script(self.location.root, path, self.setup.scripts[path])
        if self.setup.agreed.get(now.name, now.digest) == now.digest:
            return
        try:
            consent.require(self.location, [now])
        except UsageError:
            raise UsageError(
                f"A module that {path} imports has changed since this run began, and it runs outside the sandbox. "
                "Read the change, agree with `depute trust`, and resume with --reload."
            ) from None

    def _default_engine(self, agent: Agent) -> str:
        """The one that is set; `api` for a model of some provider's; or else the first that works."""
        settings = self.setup.settings
        if settings.engine or ":" in f"{self.role(agent).model}{agent.model}{settings.model}":
            return settings.engine or "api"
        if self.setup.found_engine is None:
            self.setup.found_engine = self._find_engine()
        return self.setup.found_engine

    def _find_engine(self) -> str:
        reasons = []
        for name in engines.BUILT_IN:
            try:
                self.engine(name).probe(None, self.setup.settings.model)
                return name
            except UsageError as error:
                reasons.append(f"\n  {error}")
        raise UsageError(f"No engine can be used. Mend any one of these:{''.join(reasons)}")

    def _on(self, name: str, agent: Agent, wanted: str | None, parent: EngineChoice | None) -> EngineChoice:
        engine, settings = self.engine(name), self.setup.settings
        if agent.ask and not engine.capabilities.confirmations:
            raise UsageError(
                f"{agent.name} needs confirmations, and {name} can't hold a call for one. Change its engine."
            )
        if not settings.workspace.network and not engine.capabilities.exact_tools:
            raise UsageError(
                f"{config.FILE_NAME} says network = false, and {name} can't be kept from running commands with the "
                f"network that it needs for its model. Change the engine of {agent.name}."
            )
        is_default = name == (settings.engine or self.setup.found_engine or name)
        # A model with no provider means something only to the engine that it was set for.
        general = settings.model if is_default or ":" in (settings.model or "") else None
        inherited = parent.model if parent and parent.engine == name else general
        wanted = None if wanted == "inherit" else wanted
        model = engine.probe(wanted, inherited or self.setup.found_models.get(name))
        if not (inherited or wanted):
            self.setup.found_models[name] = model
        return EngineChoice(name, model)

    def _on_fallback(self, agent: Agent, name: str) -> EngineChoice:
        """With the agent's own model if that engine can use it."""
        try:
            return self._on(name, agent, self.role(agent).model or agent.model, None)
        except UsageError:
            return self._on(name, agent, None, None)

    def _probe(self, entry: str, parent: EngineChoice | None) -> None:
        agent = self.setup.agent(entry)
        choice = self.post(agent, parent)
        if (entry, choice) in self.probed:
            return
        self.probed.append((entry, choice))
        self.fallback(agent, choice)
        if agent.isolated and self.location.git_dir is None:
            raise UsageError(f"{agent.name} works in a worktree, and {self.location.root} is not a git repository.")
        for path in agent.scripts:
            Parameters(self.script(path), skip=1)
        for name in agent.skills:
            if name not in self.setup.skills:
                raise UsageError(f'{agent.path}: there is no skill "{name}". {suggestion(name, self.setup.skills)}')
        # Those of a bare `Agent` are proven when they are called, and their failure goes to the caller.
        for child in rosters.roster_of(agent, self.setup.agents).values():
            if child in agent.roster:
                self._probe(child, choice)
