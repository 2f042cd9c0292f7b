"""Telling the user who works on a run, who pays, and what is not as they might think."""

import os
from collections.abc import Iterator

from depute import config
from depute.agents.definition import Agent
from depute.engines.engine import DEFAULT_MODEL
from depute.journal.changes import Change, changing
from depute.journal.events import Noted
from depute.journal.store import Journal
from depute.runtime.startup.engine_choice import EngineChoice, Staff
from depute.workspace import consent, known_paths
from depute.workspace.sandbox import sandbox_choice


def terms(staff: Staff, agent: Agent, choice: EngineChoice) -> str:
    """Its engine, its model and who pays, and the same for its fallback."""
    fallback = staff.fallback(agent, choice)
    return _described(staff, choice) + (f"; falls back to {_described(staff, fallback)}" if fallback else "")


def warnings(staff: Staff) -> list[str]:
    found = [*staff.setup.warnings, *(text for engine in staff.engines.values() for text in engine.warnings)]
    found += [] if staff.is_remote else _sandbox_caveats(staff)
    found += [text for entry, choice in staff.probed for text in _caveats(staff, entry, choice)]
    return list(dict.fromkeys(found))


def record_agents(staff: Staff, journal: Journal, run: str) -> None:
    """Keep the run's agent versions in the journal, with who pays and the warnings."""
    with changing(journal, run) as change:
        for entry in staff.setup.agents:
            _keep(staff, journal, change, entry)
        for note in _notes(staff):
            change.add_event(Noted(text=note))


def report(staff: Staff, journal: Journal, run: str) -> None:
    """For a worker, which alone knows its keys and its sandbox: say what no other has said yet."""
    with changing(journal, run) as change:
        said = {event.data["text"] for event in journal.events(run, only=[Noted.type])}
        for note in _notes(staff):
            if note not in said:
                change.add_event(Noted(text=note))


def record_late_agent(staff: Staff, journal: Journal, change: Change, entry: str, choice: EngineChoice) -> None:
    """Enrol an agent that the preflight could not foresee, such as one from a bare roster."""
    if all(entry != known for known, _ in staff.probed):
        if all(choice != known for _, known in staff.probed):
            change.add_event(Noted(text=f"{staff.setup.agents[entry].name}: {_described(staff, choice)}"))
        staff.probed.append((entry, choice))
        _keep(staff, journal, change, entry)
        for warning in _caveats(staff, entry, choice):
            change.add_event(Noted(text=warning))


def _notes(staff: Staff) -> list[str]:
    """A line for each engine, model and payer, with the agents that use it. Then the warnings."""
    names: dict[str, dict[str, None]] = {}
    for entry, choice in staff.probed:
        agent = staff.setup.agents[entry]
        names.setdefault(terms(staff, agent, choice), {})[agent.name] = None
    return [*(f"{', '.join(agents)}: {words}" for words, agents in names.items()), *warnings(staff)]


def _described(staff: Staff, choice: EngineChoice) -> str:
    model = "its default model" if choice.model == DEFAULT_MODEL else choice.model
    return f"{choice.engine} with {model}, {staff.engine(choice.engine).payer(choice.model).words}"


def _keep(staff: Staff, journal: Journal, change: Change, entry: str) -> None:
    agent = staff.setup.agents[entry]
    now = " and ".join(sorted({choice.model for known, choice in staff.probed if known == entry}))
    before = next((row.model for row in reversed(journal.versions(agent.name)) if row.model), now) if now else now
    if before != now:
        note = f"{agent.name} runs on {now}, and ran on {before} last time. It may delegate differently."
        change.add_event(Noted(text=note))
    change.keep_version(agent.name, agent.version, agent.model_dump(mode="json"), now)


def _sandbox_caveats(staff: Staff) -> Iterator[str]:
    settings = staff.setup.settings
    if reason := sandbox_choice.why_none(settings):
        if settings.sandbox == "auto" and consent.accepts_no_sandbox():
            yield f"There is no sandbox, so agents' commands can do all that you can: {reason}."
        return
    states = [name for engine in staff.engines.keys() & settings.engines for name in settings.engines[engine].state]
    for name in [*settings.workspace.writable, *settings.workspace.readable, *states]:
        if (path := known_paths.path_of(name, os.environ)) and not (staff.location.root / path).exists():
            yield f"{config.FILE_NAME} opens the sandbox to {name}, which does not exist. Create it first."


def _caveats(staff: Staff, entry: str, choice: EngineChoice) -> Iterator[str]:
    agent, able = staff.setup.agents[entry], staff.engine(choice.engine).capabilities
    yield from (f"{agent.path}: {problem}." for problem in agent.problems)
    asked = "" if agent.model == "inherit" or staff.role(agent).model else agent.model or ""
    if asked.casefold() not in choice.model.casefold():
        yield f'{agent.name} asks for the model "{asked}", and runs on {choice.model}.'
    if not able.exact_tools:
        yield f"{agent.name} runs on {choice.engine}, which can't be held to just its tools."
    if not able.depute_tools and (agent.may_use("ask_decision") or agent.mcp_servers or agent.scripts):
        yield f"{agent.name} runs on {choice.engine}, so it can't ask you or use depute's tools."
