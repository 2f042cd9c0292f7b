"""Who may delegate to whom, and how deep that goes."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

from depute.agents.catalog import Catalog
from depute.agents.definition import EVERYONE, Agent
from depute.errors import UsageError

KeptVersions = Callable[[str], list[Agent]]
"""The earlier versions of the agent with this name."""

SHORTEST_VERSION = 4


def name_of(entry: str) -> str:
    return entry.partition("@")[0]


def gather(entries: Iterable[str], catalog: Catalog, kept: KeptVersions) -> dict[str, Agent]:
    """These agents and all that they can reach, each under its roster entry. `EVERYONE` may be among them."""
    found: dict[str, Agent] = {}
    named: list[tuple[str, str]] = [(entry, "") for entry in entries]
    # Agents that are only possibly needed are skipped if broken, so that one bad file can't stop every run.
    possible: list[tuple[str, str]] = []
    while named or possible:
        queue = named or possible
        entry, owner = queue.pop()
        if entry == EVERYONE:
            possible += [(name, owner) for name in catalog.agents if name not in found]
        elif entry not in found:
            try:
                found[entry] = agent = resolve(entry, catalog, kept)
            except UsageError as error:
                if queue is named:
                    raise UsageError(f"The roster of {owner} names {entry}. {error}" if owner else str(error)) from None
                continue
            queue += [(each, agent.name) for each in agent.roster]
            possible += [(EVERYONE, "")] if agent.scripts else []
            possible += [(each.agent, "") for each in catalog.skills.values() if each.agent and agent.may_use("Skill")]
    return found


def roster_of(agent: Agent, agents: Mapping[str, Agent]) -> dict[str, str]:
    """The entry behind each name that this agent may delegate to."""
    everyone = [entry for entry in sorted(agents) if "@" not in entry] if EVERYONE in agent.roster else []
    entries = (entry for entry in [*everyone, *agent.roster] if entry in agents)
    return {name_of(entry): entry for entry in entries if name_of(entry) not in agent.barred}


def check_depth(top: str, agents: Mapping[str, Agent], limit: int) -> None:
    """Refuse a chain of rosters that is deeper than the limit.

    A recursive roster is allowed, and stops at the limit.
    """

    def named_by(entry: str) -> list[str]:
        return [each for each in roster_of(agents[entry], agents).values() if each in agents[entry].roster]

    @cache
    def reach(entry: str) -> set[str]:
        found: set[str] = set()
        waiting = [entry]
        while waiting:
            new = set(named_by(waiting.pop())) - found
            found |= new
            waiting += new
        return found

    @cache
    def longest(entry: str) -> tuple[str, ...]:
        onward = [longest(each) for each in named_by(entry) if entry not in reach(each)]
        return (entry, *max(onward, key=len, default=()))

    chain = longest(top)
    if len(chain) - 1 > limit:
        raise UsageError(
            f"The roster {' -> '.join(chain)} is {len(chain) - 1} deep, and [limits] allows depth = {limit}. "
            "Raise it in depute.toml, or shorten the roster."
        )


def resolve(entry: str, catalog: Catalog, kept: KeptVersions) -> Agent:
    name, pinned, version = entry.partition("@")
    if not pinned:
        return catalog.agent(name)
    versions = {agent.version: agent for agent in [*kept(name), *filter(None, [catalog.agents.get(name)])]}
    matching = [agent for known, agent in versions.items() if known.startswith(version)]
    if len(version) < SHORTEST_VERSION or len(matching) != 1:
        raise UsageError(f'No version of "{name}" is "{version}". Known: {", ".join(versions) or "none"}.')
    return matching[0]
