"""Checking a cluster's three servers (the journal, Temporal and the git remote) before a run is made for it."""

import socket
from urllib.parse import urlsplit

from depute.config import ClusterSettings
from depute.errors import UsageError, refusing
from depute.journal.database import JournalError
from depute.journal.store import Journal
from depute.runtime.host import Host
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.location import Location

_TEMPORAL_PORT = 7233


async def require_cluster(location: Location, host: Host, *commits: str) -> None:
    """If a cluster is set, check that its servers answer, and push these commits to its git remote."""
    if location.cluster:
        if not host.is_worker:  # A worker does not give up on these servers: it waits for them.
            journal(location.cluster)
            temporal(location.cluster)
        await remote(ClusterRemote(location, location.cluster.remote), *commits)


def left_behind(location: Location) -> str:
    """Advice on the runs that were made here before the cluster was set up. Empty if there are none."""
    earlier = Journal.existing(location.journal_folder)
    if not (earlier and earlier.runs()):
        return ""
    return (
        "The runs from before [cluster] was set are not in the cluster's journal. Take them along with "
        f"`depute copy-journal`, or leave them behind by moving {location.journal_folder} away."
    )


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
