"""Copies a local journal, and the commits that it names, to the cluster."""

from depute.errors import UsageError, refusing
from depute.journal import copying
from depute.journal.store import Journal
from depute.pipeline.state.request import Request
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.location import Location


async def move_in(location: Location) -> dict[str, int]:
    """Copy the commits and then the journal, so that workers can fetch all that it names. Return the rows by table."""
    cluster_remote, source = ClusterRemote.of(location), Journal.existing(location.journal_folder)
    if cluster_remote is None:
        raise UsageError("depute.toml has no [cluster], so there is nowhere to copy the journal to.")
    if source is None:
        raise UsageError("Nothing has been run here without the cluster, so there is no journal to copy.")
    target = Journal(location.journal)
    with refusing():
        if bases := [Request.of(source, run.id).base for run in source.runs() if run.kind == "work"]:
            await cluster_remote.share(*bases)
        if not target.runs():
            # The rest of refs/depute/ stays here, because it holds the user's uncommitted work.
            patterns = ("refs/depute/WORK-*", "refs/depute/RUN-*", "refs/heads/depute/*")
            await cluster_remote.push(*(f"{pattern}:{pattern}" for pattern in patterns))
    return copying.copy(source, target)
