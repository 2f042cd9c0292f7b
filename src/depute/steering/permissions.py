"""Collects every permission that a repository asks for, so that the user can be asked about them all at once."""

from contextlib import suppress

from depute import config
from depute.agents import rosters
from depute.agents.catalog import Catalog
from depute.agents.definition import EVERYONE, Agent
from depute.errors import DeputeError, UsageError
from depute.pipeline import roles
from depute.runtime.startup import agent_permissions, pinned
from depute.workspace import consent, trusted_settings
from depute.workspace.consent import Permission
from depute.workspace.location import Location


def asked_by(location: Location) -> list[Permission]:
    """The permissions of the settings, and of every agent and skill. Nothing is run."""
    root, catalog = location.root, Catalog.of(location.root)
    of_settings = trusted_settings.permissions(config.read_unchecked(root), root)
    of_journal = [*location.foreign_journal(), *(each for each in of_settings if each.name == "cluster")]
    may_open_journal = not consent.missing(location, of_journal)

    def kept(name: str) -> list[Agent]:
        with suppress(DeputeError):
            return pinned.kept_versions(location, name) if may_open_journal else []
        return []

    agents = list(rosters.gather([EVERYONE], catalog, kept).values())
    for name in pinned.BUILT_IN_ROLES:
        with suppress(UsageError):  # A faulty agent file is reported when a work starts.
            agents.append(roles.role(name, root))
    of_agents = agent_permissions.of(root, agents, catalog.skills.values(), pinned.scripts_of(agents, root))
    return list({each.digest: each for each in [*of_settings, *of_journal, *of_agents]}.values())
