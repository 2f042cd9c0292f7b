"""The notes at the start of a run: which engine and model each agent uses, who pays, and any warnings."""

import os
from collections.abc import Iterator

from depute import config
from depute.agents.definition import Agent
from depute.engines.engine import DEFAULT_MODEL
from depute.journal.changes import Change, changing
from depute.journal.events import Noted
from depute.journal.store import Journal
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.startup.resources import RunResources
from depute.workspace import consent, known_paths
from depute.workspace.sandbox import sandbox_choice


def describe(resources: RunResources, agent: Agent, choice: EngineChoice) -> str:
    """Describe an agent's engine, its model and who pays, and the same for the models that may take over."""
    others = {
        "escalates": resources.engines.escalation(agent, choice),
        "falls back": resources.engines.fallback(agent, choice),
    }
    clauses = [f"{verb} to {describe_choice(resources, other)}" for verb, other in others.items() if other]
    return "; ".join([describe_choice(resources, choice), *clauses])


def warnings(resources: RunResources) -> list[str]:
    found = [
        *resources.config.warnings,
        *(text for engine in resources.engines.created.values() for text in engine.warnings),
    ]
    found += [] if resources.goes_to_cluster else _sandbox_caveats(resources)
    found += [text for entry, choice in resources.probed for text in _caveats(resources, entry, choice)]
    return list(dict.fromkeys(found))


def record_agents(resources: RunResources, journal: Journal, run: str) -> None:
    """Record the versions of the run's agents, and the notes on who pays and the warnings."""
    with changing(journal, run) as change:
        for entry in resources.config.agents:
            _record_version(resources, journal, change, entry)
        for note in _notes(resources):
            change.add_event(note)


def record_new_notes(resources: RunResources, journal: Journal, run: str) -> None:
    """Record the notes that the run does not have yet. A worker calls this, as only it knows its keys and sandbox."""
    with changing(journal, run) as change:
        said = {event.data["text"] for event in journal.events(run, only=[Noted.type])}
        for note in _notes(resources):
            if note.text not in said:
                change.add_event(note)


def record_late_agent(
    resources: RunResources, journal: Journal, change: Change, entry: str, choice: EngineChoice
) -> None:
    """Record an agent that was not probed at the start, such as one that a bare `Agent` tool has called."""
    if all(entry != known for known, _ in resources.probed):
        if all(choice != known for _, known in resources.probed):
            line = f"{resources.config.agents[entry].name}: {describe_choice(resources, choice)}"
            change.add_event(Noted(text=line, is_routine=True))
        resources.probed.append((entry, choice))
        _record_version(resources, journal, change, entry)
        for warning in _caveats(resources, entry, choice):
            change.add_event(Noted(text=warning))


def _notes(resources: RunResources) -> list[Noted]:
    """A line for each engine, model and payer, with the agents that use it. Then the warnings."""
    names: dict[str, dict[str, None]] = {}
    for entry, choice in resources.probed:
        agent = resources.config.agents[entry]
        names.setdefault(describe(resources, agent, choice), {})[agent.name] = None
    engines = [Noted(text=f"{', '.join(agents)}: {words}", is_routine=True) for words, agents in names.items()]
    return [*engines, *(Noted(text=warning) for warning in warnings(resources))]


def describe_choice(resources: RunResources, choice: EngineChoice) -> str:
    model = "its default model" if choice.model == DEFAULT_MODEL else choice.model
    return f"{choice.engine} with {model}, {resources.engines.engine(choice.engine).payer(choice.model).words}"


def _record_version(resources: RunResources, journal: Journal, change: Change, entry: str) -> None:
    agent = resources.config.agents[entry]
    now = " and ".join(sorted({choice.model for known, choice in resources.probed if known == entry}))
    before = next((row.model for row in reversed(journal.versions(agent.name)) if row.model), now) if now else now
    if before != now:
        note = f"{agent.name} runs on {now}, and ran on {before} last time. It may delegate differently."
        change.add_event(Noted(text=note))
    change.keep_version(agent.name, agent.version, agent.model_dump(mode="json"), now)


def _sandbox_caveats(resources: RunResources) -> Iterator[str]:
    settings = resources.config.settings
    if reason := sandbox_choice.why_none(settings):
        if settings.sandbox == "auto" and consent.accepts_no_sandbox():
            yield f"There is no sandbox, so agents' commands can do all that you can: {reason}."
        return
    states = [
        name
        for engine in resources.engines.created.keys() & settings.engines
        for name in settings.engines[engine].state
    ]
    for name in [*settings.workspace.writable, *settings.workspace.readable, *states]:
        if (path := known_paths.path_of(name, os.environ)) and not (resources.location.root / path).exists():
            yield f"{config.FILE_NAME} opens the sandbox to {name}, which does not exist. Create it first."


def _caveats(resources: RunResources, entry: str, choice: EngineChoice) -> Iterator[str]:
    agent, able = resources.config.agents[entry], resources.engines.engine(choice.engine).capabilities
    yield from (f"{agent.path}: {problem}." for problem in agent.problems)
    asked = "" if agent.model == "inherit" or resources.engines.role(agent).model else agent.model or ""
    if asked.casefold() not in choice.model.casefold():
        yield f'{agent.name} asks for the model "{asked}", and runs on {choice.model}.'
    if not able.exact_tools:
        yield f"{agent.name} runs on {choice.engine}, which can't be held to just its tools."
    if not able.depute_tools and (agent.may_use("ask_decision") or agent.mcp_servers or agent.scripts):
        yield f"{agent.name} runs on {choice.engine}, so it can't ask you or use depute's tools."
