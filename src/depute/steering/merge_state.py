"""Which works the user's current branch has merged."""

from collections.abc import Sequence
from dataclasses import replace

from depute.runtime.reporting.status import Status
from depute.workspace.git import Git
from depute.workspace.location import Location


def filled_in(statuses: Sequence[Status], location: Location) -> list[Status]:
    """The statuses with `is_merged` set. This takes two git commands, however many works there are."""
    needed = [_commits_of(status) for status in statuses]
    if not (asked := "".join(f"{commit}\n" for commits in needed for commit in commits)):
        return list(statuses)
    git, listing = Git(location.root), ("rev-list", "--ignore-missing", "--stdin")
    present = git.run_sync(*listing, "--no-walk", stdin=asked).stdout.split()
    apart = git.run_sync(*listing, stdin=f"{asked}^HEAD\n")
    merged = set() if apart.code else set(present).difference(apart.stdout.split())
    return [
        replace(status, is_merged=bool(commits) and merged.issuperset(commits))
        for status, commits in zip(statuses, needed, strict=True)
    ]


def _commits_of(status: Status) -> list[str]:
    if status.run.state == "running":
        return []
    if squash := status.run.summary.squashed_as:
        return [squash]
    return [task.commit for task in status.tasks if task.commit]
