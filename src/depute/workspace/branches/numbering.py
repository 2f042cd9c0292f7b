"""Finds the run ids that git's refs already use, so that a new journal does not give one of them out again."""

import re

from depute.errors import refusing
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.git import Git
from depute.workspace.location import Location


async def last_number(location: Location, kind: str, *others: str) -> int:
    """The highest number in an id of this kind (`WORK`, `RUN`), among the refs and the `others`."""
    names = list(others)
    if location.git_dir:
        patterns = ("refs/heads/depute", "refs/remotes/*/depute/*", "refs/depute")
        names.append(await Git(location.root)("for-each-ref", "--format=%(refname)", *patterns))
    if cluster_remote := ClusterRemote.of(location):
        with refusing():
            names += await cluster_remote.refs(f"refs/heads/depute/{kind}-*", f"refs/depute/{kind}-*")
    return max(map(int, re.findall(rf"\b{kind}-(\d{{1,9}})", " ".join(names))), default=0)
