"""Choosing the engine and the model that each agent runs on."""

from dataclasses import dataclass

from depute import config, engines
from depute.agents.definition import Agent
from depute.engines.engine import Capabilities, Engine
from depute.errors import UsageError
from depute.runtime.startup.pinned import RunConfig


@dataclass(frozen=True)
class EngineChoice:
    """The engine and model of a thread. The thread's children inherit them unless they name their own."""

    engine: str
    model: str

    @property
    def provider(self) -> str:
        """The name under which an outage or a rate limit is tracked. Threads with the same one wait together."""
        provider, colon, _ = self.model.partition(":")
        if self.engine == "api":
            return provider
        return f"{self.engine} on {provider}" if colon else self.engine


class EngineChooser:
    """Picks each agent's engine and model from the run's settings, and holds the engines that it has made."""

    def __init__(self, run_config: RunConfig) -> None:
        self._config = run_config
        self.created: dict[str, Engine] = {}
        self.lost: dict[str, str] = {}
        """The providers that the run has given up on in favour of a fallback, each with the reason."""
        self.unusable: dict[str, str] = {}
        """The agents that start on their fallback because their own engine failed its probe, each with the reason."""

    def engine(self, name: str) -> Engine:
        if name not in self.created:
            self.created[name] = engines.create(name, self._config.settings)
        return self.created[name]

    def capabilities(self) -> dict[str, Capabilities]:
        return {name: self.engine(name).capabilities for name in dict.fromkeys([*engines.BUILT_IN, *self.created])}

    def role(self, agent: Agent) -> config.Role:
        """The agent's `[roles.NAME]` table in the settings, or an empty one."""
        return self._config.settings.roles.get(agent.name, config.Role())

    def choose(self, agent: Agent, parent: EngineChoice | None = None) -> EngineChoice:
        """The agent's engine and model, or else its fallback. Raises `UsageError` if neither can be used."""
        role = self.role(agent)
        name = role.engine or agent.engine or (parent and parent.engine) or self._default_engine(agent)
        self.engine(name)  # Raises for a misspelt name, which is no reason to fall back.
        try:
            return self._probe(name, agent, role.model or agent.model, parent)
        except UsageError as error:
            if role.fallback is None or role.fallback == name:
                raise
            self.unusable[agent.name] = str(error)
            return self._probe_fallback(agent, role.fallback)

    def fallback(self, agent: Agent, choice: EngineChoice) -> EngineChoice | None:
        """Where the agent goes if `choice` fails. None if it has no fallback, or is on it already."""
        name = self.role(agent).fallback
        found = self._probe_fallback(agent, name) if name and name != choice.engine else None
        return None if found == choice else found

    def escalation(self, agent: Agent, choice: EngineChoice) -> EngineChoice | None:
        """The agent's `escalate` model: on its own engine if that can run it, and otherwise on `api`."""
        if (model := self.role(agent).escalate) is None:
            return None
        try:
            return self._probe(choice.engine, agent, model, choice)
        except UsageError:
            if ":" not in model or choice.engine == "api":
                raise
            return self._probe("api", agent, model, None)

    async def close(self) -> None:
        for engine in self.created.values():
            await engine.close()

    def _default_engine(self, agent: Agent) -> str:
        """The engine in the settings; else `api` if a model is given as `provider:name`; else the first that works."""
        settings = self._config.settings
        if settings.engine:
            return settings.engine
        if any(":" in (model or "") for model in (self.role(agent).model, agent.model, settings.model)):
            return "api"
        if self._config.found_engine is None:
            self._config.found_engine = self._first_that_works()
        return self._config.found_engine

    def _first_that_works(self) -> str:
        reasons = []
        for name in engines.BUILT_IN:
            try:
                self.engine(name).probe(None, self._config.settings.model)
                return name
            except UsageError as error:
                reasons.append(f"\n  {error}")
        raise UsageError(f"No engine can be used. Mend any one of these:{''.join(reasons)}")

    def _probe(self, name: str, agent: Agent, wanted: str | None, parent: EngineChoice | None) -> EngineChoice:
        """Check that the agent can run on this engine, and find its model there. Raises `UsageError` if it can't."""
        engine, settings = self.engine(name), self._config.settings
        if agent.ask and not engine.capabilities.confirmations:
            raise UsageError(
                f"{agent.name} needs confirmations, and {name} can't hold a call for one. Change its engine."
            )
        if not settings.workspace.network and not engine.capabilities.exact_tools:
            raise UsageError(
                f"{config.FILE_NAME} says network = false, and {name} can't be kept from running commands with the "
                f"network that it needs for its model. Change the engine of {agent.name}."
            )
        is_default = name == (settings.engine or self._config.found_engine or name)
        # A model name without a provider means something only to the default engine, for which it was set.
        general = settings.model if is_default or ":" in (settings.model or "") else None
        inherited = parent.model if parent and parent.engine == name else general
        wanted = None if wanted == "inherit" else wanted
        model = engine.probe(wanted, inherited or self._config.found_models.get(name))
        if not (inherited or wanted):
            self._config.found_models[name] = model
        return EngineChoice(name, model)

    def _probe_fallback(self, agent: Agent, name: str) -> EngineChoice:
        """Probe a `provider:model` on `api`. On another engine, try the agent's own model and then the default."""
        if ":" in name:
            return self._probe("api", agent, name, None)
        try:
            return self._probe(name, agent, self.role(agent).model or agent.model, None)
        except UsageError:
            return self._probe(name, agent, None, None)
