"""The settings and agents that a run pins (stores) when it starts, so that editing a file never changes the run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from depute import config, text
from depute.agents import rosters
from depute.agents.catalog import Catalog
from depute.agents.definition import Agent, Skill
from depute.config import Settings
from depute.errors import UsageError
from depute.journal.records import Json
from depute.journal.store import Journal
from depute.masking import mask
from depute.runtime.host import LOCAL, Host
from depute.runtime.startup import agent_permissions
from depute.text import suggestion
from depute.workspace import consent
from depute.workspace.location import Location
from depute.workspace.secrets import secret_sources

PIN = "setup"

BUILT_IN_ROLES = ("specifier", "planner", "builder", "verifier", "reviewer", "auditor", "investigator")


class RunConfig(BaseModel):
    """Everything that a run read from the project's files and the environment when it started."""

    settings: Settings
    agents: dict[str, Agent]
    """The agents, by roster entry: `name` or `name@version`."""
    skills: dict[str, Skill] = {}
    scripts: dict[str, str] = {}
    """The text of each script that an agent has as a tool. Unpinned, an agent could rewrite one and run anything."""
    agreed: dict[str, str] = {}
    """The digest of each permission that the agents were given, by its name."""
    warnings: list[str] = []
    found_engine: str | None = None
    """The default engine, if none was set. It depends on what is installed, which must not change a run under way."""
    found_models: dict[str, str] = {}
    """The default model of each engine, pinned for the same reason."""

    @classmethod
    def gathered(cls, location: Location, settings: Settings, catalog: Catalog, entries: Iterable[str]) -> Self:
        """Collect these agents and every agent and skill that they can reach, and get consent for what they run."""
        agents = rosters.gather(entries, catalog, lambda name: kept_versions(location, name))
        preloaded = {name for agent in agents.values() for name in agent.skills}
        chosen = any(agent.may_use("Skill") for agent in agents.values())
        skills = {name: skill for name, skill in catalog.skills.items() if chosen or name in preloaded}
        known = [*BUILT_IN_ROLES, *catalog.agents]
        warnings = [
            f"[roles.{name}] in {config.FILE_NAME} names no agent, and has no effect. {suggestion(name, known)}"
            for name in settings.roles
            if name not in known
        ]
        warnings += [
            f"{skill.folder}: {problem}."
            for skill in skills.values()
            for problem in skill.problems
            if skill.name in preloaded
        ]
        scripts = scripts_of(agents.values(), location.root)
        permissions = agent_permissions.of(location.root, agents.values(), skills.values(), scripts)
        consent.require(location, permissions)
        agreed = {each.name: each.digest for each in permissions}
        made = cls(settings=settings, agents=agents, skills=skills, scripts=scripts, agreed=agreed, warnings=warnings)
        made.learn_secrets(location)
        made.agents = {name: each.model_copy(update={"prompt": mask(each.prompt)}) for name, each in agents.items()}
        made.skills = {name: each.model_copy(update={"text": mask(each.text)}) for name, each in skills.items()}
        return made

    @classmethod
    def resumed(cls, journal: Journal, run: str, location: Location, host: Host = LOCAL) -> Self:
        """The config that the run pinned, with the limits that its host gives it now."""
        pinned = cls.model_validate(journal.pin(run, PIN))
        pinned.settings = pinned.settings.model_copy(update={"limits": host.limits(journal, run, location)})
        pinned.learn_secrets(location)
        return pinned

    def learn_secrets(self, location: Location) -> None:
        """Make this process mask the secrets of the project and of the agents' MCP servers."""
        servers = [server for agent in self.agents.values() for server in agent.mcp_servers.values()]
        named = [pair for server in servers for pair in (*server.env.items(), *server.headers.items())]
        unnamed = [("an MCP server", text) for server in servers for text in (server.url or "", *server.args)]
        secret_sources.learn(location, self.settings, [*named, *unnamed])

    def agent(self, entry: str) -> Agent:
        if entry not in self.agents:
            hint = suggestion(entry, self.agents)
            raise UsageError(f'This run has no agent "{entry}". {hint} To add a new one, resume with --reload.')
        return self.agents[entry]

    def as_pin(self) -> Json:
        return self.model_dump(mode="json", by_alias=True)


def learn_secrets_of(journal: Journal, run: str, location: Location) -> None:
    """Make this process mask a run's secrets. Call it before recording a person's words without driving the run."""
    RunConfig.model_validate(journal.pin(run, PIN)).learn_secrets(location)


def scripts_of(agents: Iterable[Agent], root: Path) -> dict[str, str]:
    """The text of each script that these agents have as a tool."""
    return {path: text.read(root / path) for agent in agents for path in agent.scripts if (root / path).is_file()}


def kept_versions(location: Location, name: str) -> list[Agent]:
    journal = Journal.existing(location.journal)
    return [Agent.model_validate(version.definition) for version in journal.versions(name)] if journal else []
