"""What a run fixes when it starts, so that editing a file never changes a run under way."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from depute import config, engines
from depute.agents.definition import Agent
from depute.config import Settings
from depute.engines.engine import Engine
from depute.errors import UsageError
from depute.journal.records import Json
from depute.journal.store import Journal
from depute.workspace.location import Location

PIN = "setup"


class Setup(BaseModel):
    settings: Settings
    agents: dict[str, Agent]

    @classmethod
    def resumed(cls, journal: Journal, run: str, location: Location) -> Self:
        """As pinned, but with today's limits."""
        pinned = cls.model_validate(journal.pin(run, PIN))
        settings = pinned.settings.model_copy(update={"limits": config.load(location.root).limits})
        return cls(settings=settings, agents=pinned.agents)

    def as_pin(self) -> Json:
        return self.model_dump(mode="json", by_alias=True)


class Staff:
    """The engine and model on which each agent works."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._engines: dict[str, Engine] = {}

    def hire(self, name: str) -> tuple[Agent, Engine]:
        """The agent with its engine and model settled. Raises `UsageError` if they can't be used."""
        settings, agent = self.setup.settings, self.setup.agents[name]
        role = settings.roles.get(name, config.Role())
        engine_name = role.engine or agent.engine or settings.engine or "api"
        if engine_name not in self._engines:
            self._engines[engine_name] = engines.create(engine_name, settings)
        engine = self._engines[engine_name]
        model = engine.probe(role.model or agent.model or settings.model)
        return agent.model_copy(update={"engine": engine_name, "model": model}), engine

    def probe(self, names: Iterable[str]) -> None:
        """Settle these agents' engines and models for the whole run."""
        if self.setup.settings.sandbox == "required":
            raise UsageError(f'{config.FILE_NAME} says sandbox = "required", and this depute has no sandbox.')
        for name in names:
            self.setup.agents[name], _ = self.hire(name)

    async def close(self) -> None:
        for engine in self._engines.values():
            await engine.close()
