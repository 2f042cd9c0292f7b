"""The engine, model and MCP servers with which each agent works, and the preflight that proves them."""

from collections.abc import Iterable
from dataclasses import dataclass

from depute import config, engines
from depute.agents import rosters
from depute.agents.definition import Agent
from depute.engines.engine import Engine
from depute.errors import UsageError
from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.store import Journal
from depute.runtime.pinned import Setup
from depute.text import suggestion
from depute.tools.mcp import McpServers
from depute.workspace.location import Location


@dataclass(frozen=True)
class Posting:
    """Where a thread runs. Its children inherit this unless they name their own."""

    engine: str
    model: str


class Staff:
    def __init__(self, setup: Setup, location: Location) -> None:
        self.setup = setup
        self.location = location
        self.servers = McpServers(location.root)
        self._engines: dict[str, Engine] = {}
        self._probed: set[tuple[str, Posting]] = set()

    @property
    def proven(self) -> list[Agent]:
        return [self.setup.agents[entry] for entry in sorted({entry for entry, _ in self._probed})]

    def engine(self, name: str) -> Engine:
        if name not in self._engines:
            self._engines[name] = engines.create(name, self.setup.settings)
        return self._engines[name]

    def post(self, agent: Agent, parent: Posting | None = None) -> Posting:
        """Raises `UsageError` if the agent's engine or model can't be used."""
        settings = self.setup.settings
        role = settings.roles.get(agent.name, config.Role())
        name = role.engine or agent.engine or (parent.engine if parent else settings.engine) or "api"
        inherited = parent.model if parent and parent.engine == name else settings.model
        wanted = role.model or agent.model
        model = self.engine(name).probe(None if wanted == "inherit" else wanted, inherited)
        if not (inherited or wanted) and name == (settings.engine or "api"):
            # The default depends on which keys are exported, and that must not change a run under way.
            self.setup.settings = settings.model_copy(update={"model": model})
        return Posting(name, model)

    def probe(self, entries: Iterable[str]) -> None:
        """Prove that these agents, and all whom their rosters name, can work."""
        settings = self.setup.settings
        if settings.sandbox == "required":
            raise UsageError(f'{config.FILE_NAME} says sandbox = "required", and this depute has no sandbox.')
        if not settings.workspace.network:
            raise UsageError(f"{config.FILE_NAME} says network = false, and this depute has no sandbox to enforce it.")
        for entry in entries:
            self._probe(entry, None)
            rosters.check_depth(entry, self.setup.agents, settings.limits.depth)

    async def probe_servers(self) -> None:
        try:
            for agent in self.proven:
                await self.servers.tools(agent.mcp_servers)
        finally:
            await self.servers.close()

    def enrol(self, journal: Journal, run: str) -> None:
        """Keep the run's agent versions in the journal, and tell the user what is not as they might think."""
        models: dict[str, set[str]] = {}
        for entry, posting in self._probed:
            models.setdefault(entry, set()).add(posting.model)
        notes = list(self.setup.warnings)
        for entry, used in sorted(models.items()):
            agent, now = self.setup.agents[entry], " and ".join(sorted(used))
            notes += [f"{agent.path}: {problem}." for problem in agent.problems]
            if agent.model not in (None, "inherit") and not self._has_own_model(agent, now):
                notes.append(f'{agent.name} asks for the model "{agent.model}", and runs on {now}.')
            before = next((row.model for row in reversed(journal.versions(agent.name)) if row.model), now)
            if before != now:
                notes.append(f"{agent.name} runs on {now}, and ran on {before} last time. It may delegate differently.")
        with changing(journal, run) as change:
            for entry, agent in self.setup.agents.items():
                model = " and ".join(sorted(models.get(entry, ())))
                change.keep_version(agent.name, agent.version, agent.model_dump(mode="json"), model)
            for note in notes:
                change.add_event(Noted(text=note))

    async def close(self) -> None:
        await self.servers.close()
        for engine in self._engines.values():
            await engine.close()

    def _has_own_model(self, agent: Agent, model: str) -> bool:
        overridden = self.setup.settings.roles.get(agent.name, config.Role()).model
        return bool(overridden) or (agent.model or "").casefold() in model.casefold()

    def _probe(self, entry: str, parent: Posting | None) -> None:
        agent = self.setup.agent(entry)
        posting = self.post(agent, parent)
        if (entry, posting) in self._probed:
            return
        self._probed.add((entry, posting))
        if agent.isolated and self.location.git_dir is None:
            raise UsageError(f"{agent.name} works in a worktree, and {self.location.root} is not a git repository.")
        for name in agent.skills:
            if name not in self.setup.skills:
                raise UsageError(f'{agent.path}: there is no skill "{name}". {suggestion(name, self.setup.skills)}')
        # Those of a bare `Agent` are proven when they are called, and their failure goes to the caller.
        for child in rosters.roster_of(agent, self.setup.agents).values():
            if child in agent.roster:
                self._probe(child, posting)
