"""Creating a run in the journal: the last step of starting a work, a job or a batch."""

from collections.abc import Mapping, Sequence

from depute.errors import UsageError
from depute.journal.changes import create_run
from depute.journal.records import ID_PREFIXES, Json, RunKind
from depute.journal.store import Journal
from depute.runtime.startup import cluster_preflight, pinned, startup_notes
from depute.runtime.startup.resources import RunResources
from depute.text import one_line
from depute.workspace.branches.numbering import last_number
from depute.workspace.location import Location


async def create(
    resources: RunResources,
    kind: RunKind,
    title: str,
    pins: Mapping[str, Json],
    budget: float | None,
    *,
    commits: Sequence[str] = (),
    used_ids: Sequence[str] = (),
    issue: str | None = None,
) -> tuple[Journal, str]:
    """Add a run with its pinned settings and agents, and return the journal and the run's id.

    `commits` are what a cluster's workers need to start from. `used_ids` are ids that the journal may not know.
    """
    location = resources.location
    if resources.travels:
        await cluster_preflight.require_cluster(location, resources.host, *commits)
    after = await last_number(location, ID_PREFIXES[kind], *used_ids)
    journal = _journal_to_add_to(location)
    all_pins = {**pins, pinned.PIN: resources.config.as_pin()}
    run = create_run(journal, kind, one_line(title, 72), all_pins, budget, after, issue)
    startup_notes.record_agents(resources, journal, run)
    return journal, run


def _journal_to_add_to(location: Location) -> Journal:
    """Open the journal, but refuse a cluster's first run while earlier local runs have not been copied there.

    `copy-journal` needs an empty journal, so that first run would shut the earlier ones out.
    """
    _ = location.identity  # Outside git, a journal in a folder with no identity is treated as someone else's.
    found = Journal(location.journal)
    if location.cluster and not found.runs() and (advice := cluster_preflight.left_behind(location)):
        raise UsageError(advice)
    return found
