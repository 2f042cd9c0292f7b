"""What a run needs from its host (engines, MCP servers, scripts), and the probes that show that all of it works."""

from collections.abc import Iterable

from depute.agents import rosters
from depute.errors import UsageError
from depute.runtime.host import LOCAL, Host
from depute.runtime.startup import agent_permissions, scripts
from depute.runtime.startup.engine_choice import EngineChoice, EngineChooser
from depute.runtime.startup.pinned import RunConfig
from depute.text import suggestion
from depute.tools.functions import Parameters
from depute.tools.mcp import McpServers
from depute.workspace import consent
from depute.workspace.location import Location
from depute.workspace.processes.environment import Environment
from depute.workspace.sandbox import sandbox_choice


class RunResources:
    """A run's engines, MCP servers and scripts on one host.

    This is made and probed before the run is created or resumed, so that a missing key changes and costs nothing.
    """

    def __init__(self, config: RunConfig, location: Location, host: Host = LOCAL, *, travels: bool = False) -> None:
        """`travels` says that any clone can drive the run. One agent or a script must stay in the user's folder."""
        self.config = config
        self.location = location
        self.host = host
        self.travels = travels
        self.goes_to_cluster = travels and location.cluster is not None and not host.is_worker
        """Whether this process only submits the run. Then the workers need the keys and programs, and it does not."""
        self.engines = EngineChooser(config)
        self.servers = McpServers(location.root)
        self.probed: list[tuple[str, EngineChoice]] = []
        """Each roster entry that has passed its probe, with the engine and model that it got."""
        self._imported: set[str] = set()

    def probe(self, entries: Iterable[str]) -> None:
        """Check that these agents, and all that their rosters name, can run here. Raises `UsageError` if not."""
        if self.goes_to_cluster:
            return
        settings = self.config.settings
        sandbox_choice.find(settings)
        Environment.of(settings).in_slot(0, settings.workspace.env)
        for entry in entries:
            self._probe(entry, None)
            rosters.check_depth(entry, self.config.agents, settings.limits.depth)

    async def probe_servers(self) -> None:
        """Check that the MCP servers of the probed agents start and list their tools."""
        try:
            for entry, _ in self.probed:
                await self.servers.tools(self.config.agents[entry].mcp_servers)
        finally:
            await self.servers.close()

    def describe_sandbox(self) -> str:
        """The sandbox, in words. Raises `UsageError` if the settings need one and none starts."""
        settings = self.config.settings
        if found := sandbox_choice.find(settings):
            return f"bubblewrap, with the network {'on' if found.network else 'off'}"
        return f"none: {sandbox_choice.why_none(settings)}"

    def script(self, path: str) -> scripts.Script:
        """Load a script that an agent has as a tool, from the text that the run pinned."""
        if path not in self.config.scripts:
            raise UsageError(f"The script {self.location.root / path} does not exist.")
        if path not in self._imported and not self.host.is_worker:  # No agent can edit a worker's own checkout.
            self._require_unchanged_imports(path)
        self._imported.add(path)
        return scripts.load(self.location.root / path, self.config.scripts[path])

    async def close(self) -> None:
        await self.servers.close()
        await self.engines.close()

    def _require_unchanged_imports(self, path: str) -> None:
        """Refuse a script whose imports have changed. They are read from the checkout, which an agent can edit."""
        now = agent_permissions.of_script(self.location.root, path, self.config.scripts[path])
        if self.config.agreed.get(now.name, now.digest) == now.digest:
            return
        try:
            consent.require(self.location, [now])
        except UsageError:
            raise UsageError(
                f"A module that {path} imports has changed since this run began, and it runs outside the sandbox. "
                "Read the change, agree with `depute trust`, and resume with --reload."
            ) from None

    def _probe(self, entry: str, parent: EngineChoice | None) -> None:
        agent = self.config.agent(entry)
        choice = self.engines.choose(agent, parent)
        if (entry, choice) in self.probed:
            return
        self.probed.append((entry, choice))
        self.engines.fallback(agent, choice)
        self.engines.escalation(agent, choice)
        if agent.isolated and self.location.git_dir is None:
            raise UsageError(f"{agent.name} works in a worktree, and {self.location.root} is not a git repository.")
        for path in agent.scripts:
            Parameters(self.script(path), skip=1)
        for name in agent.skills:
            if name not in self.config.skills:
                raise UsageError(f'{agent.path}: there is no skill "{name}". {suggestion(name, self.config.skills)}')
        # An agent with a bare `Agent` tool may call any other. Those others are probed only when they are called.
        for child in rosters.roster_of(agent, self.config.agents).values():
            if child in agent.roster:
                self._probe(child, choice)
