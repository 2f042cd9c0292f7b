"""A cluster's three servers, each tried before a run is made for it."""

import socket
from urllib.parse import urlsplit

from depute.config import ClusterSettings
from depute.errors import UsageError, refusing
from depute.journal.database import JournalError
from depute.journal.store import Journal
from depute.runtime import host
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.location import Location

_TEMPORAL_PORT = 7233


async def require_cluster(location: Location, *commits: str) -> None:
    """If there is one, see that it answers, and hand its workers these commits."""
    if location.cluster:
        if host.worker.get() is None:  # A worker waits for them.
            journal(location.cluster)
            temporal(location.cluster)
        await remote(ClusterRemote(location, location.cluster.remote), *commits)


def journal_to_add_to(location: Location) -> Journal:
    """Earlier runs can be copied only into an empty journal, so the first run on a cluster would shut them out."""
    _ = location.identity  # In a plain folder, a journal that has none is taken for a stranger's.
    found = Journal(location.journal)
    if location.cluster and not found.runs() and (advice := left_behind(location)):
        raise UsageError(advice)
    return found


def left_behind(location: Location) -> str:
    """What to do about the runs from before the cluster, if there are any."""
    earlier = Journal.existing(location.journal_folder)
    return (
        "The runs from before [cluster] was set are not in the cluster's journal. Take them along with "
        f"`depute copy-journal`, or leave them behind by moving {location.journal_folder} away."
    ) * bool(earlier and earlier.runs())


def journal(settings: ClusterSettings) -> str:
    try:
        return Journal(settings.journal_url).database.name
    except JournalError as error:
        raise UsageError(str(error)) from None


def temporal(settings: ClusterSettings) -> str:
    try:
        address = urlsplit(f"//{settings.temporal}")
        socket.create_connection((address.hostname, address.port or _TEMPORAL_PORT), timeout=10).close()
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Temporal at {settings.temporal} cannot be reached ({error}). Start it, or mend `temporal` in [cluster]."
        ) from None
    return settings.temporal


async def remote(cluster_remote: ClusterRemote, *commits: str) -> str:
    with refusing():
        await (cluster_remote.share(*commits) if commits else cluster_remote.refs("HEAD"))
    return cluster_remote.name
