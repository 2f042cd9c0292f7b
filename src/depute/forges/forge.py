"""The `Forge` protocol, with the records that it returns and the errors that it raises."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from depute.errors import DeputeError
from depute.forges.address import Address

MergeMethod = Literal["merge", "fast-forward-only", "rebase", "squash"]
CloseReason = Literal["completed", "not_planned"]


class ForgeError(DeputeError):
    """A request to the forge failed."""


class Denied(ForgeError):
    """The forge refused the token, which is invalid or lacks a permission."""


class NotFound(ForgeError):
    """The requested resource does not exist, or the token may not see it."""


class Uncertain(ForgeError):
    """A write to the forge may or may not have happened. Look for its effect before sending it again."""


@dataclass(frozen=True)
class Repository:
    """A repository's settings on the forge, and whether this account may push to it."""

    default_branch: str
    can_push: bool


@dataclass(frozen=True)
class Issue:
    """An issue on the forge, or a pull request read as an issue."""

    number: int
    title: str
    body: str
    state: Literal["open", "closed"]
    labels: frozenset[str]
    author: str
    url: str
    is_pull: bool
    """Whether this is a pull request. Pull requests share their numbers, comments and labels with issues."""


@dataclass(frozen=True)
class Comment:
    """A comment on an issue or a pull request."""

    id: int
    body: str
    author: str
    url: str


@dataclass(frozen=True)
class Feedback:
    """Something said on a pull request: a review, a comment on a line, or a comment in its conversation."""

    kind: Literal["review", "line", "comment"]
    id: int
    body: str
    author: str
    url: str
    verdict: Literal["approved", "changes", "dismissed"] | None = None
    path: str = ""
    line: int = 0
    hunk: str = ""
    """The part of the diff that ends in the line."""
    thread: str = ""
    """What the comments of one discussion on a line share. The forge that made it can reply to it."""
    is_resolved: bool = False

    @property
    def key(self) -> str:
        return f"{self.kind}-{self.id}"


@dataclass(frozen=True)
class Pull:
    """A pull request on the forge."""

    number: int
    title: str
    body: str
    state: Literal["open", "closed", "merged"]
    author: str
    url: str
    branch: str
    head: str
    """The commit at the tip of `branch`. It may lag a moment behind a push."""
    base: str
    from_fork: bool
    merged_commit: str | None


@dataclass(frozen=True)
class Job:
    """One CI result for a commit: a commit status or a check run."""

    name: str
    state: Literal["pending", "green", "red", "skipped", "cancelled"]
    url: str = ""
    report: str = ""
    """The end of a red job's log where the forge holds one, and otherwise the job's description."""


@dataclass(frozen=True)
class CI:
    """All the CI jobs that have reported on one commit."""

    jobs: tuple[Job, ...]

    @property
    def state(self) -> Literal["none", "pending", "green", "red"]:
        """The overall state, which is red as soon as one job is red. A cancelled job has yet to give its result."""
        states = {job.state for job in self.jobs}
        if "red" in states:
            return "red"
        if states & {"pending", "cancelled"}:
            return "pending"
        return "green" if "green" in states else "none"

    @property
    def failures(self) -> list[Job]:
        return [job for job in self.jobs if job.state == "red"]

    def without(self, patterns: Sequence[str]) -> "CI":
        """The jobs whose names match none of these patterns, in which `*` stands for any text."""
        ignored = [re.compile(".*".join(map(re.escape, each.split("*"))), re.IGNORECASE) for each in patterns]
        return CI(tuple(job for job in self.jobs if not any(each.fullmatch(job.name) for each in ignored)))


@dataclass(frozen=True)
class Merged:
    """The outcome of a merge that succeeded."""

    commit: str


@dataclass(frozen=True)
class HeadMoved:
    """A merge failed because the pull request's head is not the expected commit. Someone else may have merged it."""

    head: str


@dataclass(frozen=True)
class NotMergeable:
    """A merge failed for a reason that updating the branch or retrying may fix.

    The branch conflicts with its base or is behind it, or the forge has not finished checking.
    """

    reason: str


@dataclass(frozen=True)
class Waiting:
    """A merge has to wait for something that a rule requires, such as an approval or a check."""

    reason: str


@dataclass(frozen=True)
class Queued:
    """The pull request has joined the forge's merge queue, which will merge it."""


@dataclass(frozen=True)
class Refused:
    """A merge was refused for good: the pull request is closed, or a rule forbids the account or the method."""

    reason: str


MergeOutcome = Merged | HeadMoved | NotMergeable | Waiting | Queued | Refused


class Forge(Protocol):
    """The operations on one repository of a forge, as one account.

    Any call may raise `ForgeError`, or `Paused` when the forge stays down. After `Uncertain`, look for the effect
    before repeating `create_issue`, `add_comment`, `reply` or `create_pull`. Every other call is safe to repeat.
    Text is sent unchanged, so pass untrusted text through `markup` first.
    """

    @property
    def address(self) -> Address: ...

    def git_environment(self) -> dict[str, str]:
        """Variables with which git can fetch from and push to `address.git_url`. They hold the token."""

    async def me(self) -> str:
        """Return the login of the token's account."""

    async def repository(self) -> Repository: ...

    async def can_write(self, user: str) -> bool: ...

    async def issue(self, number: int) -> Issue: ...

    async def pictures(self, number: int, most: int, largest: int) -> list[bytes]:
        """Download up to `most` pictures that were uploaded to an issue or its comments, of `largest` bytes at most."""

    async def labelled_issues(self, label: str) -> list[Issue]:
        """The open issues with this label, oldest first, without pull requests."""

    async def own_issues(self, after: int = 0) -> list[Issue]:
        """The issues that this account opened since the one numbered `after`, oldest first, in any state."""

    async def create_issue(self, title: str, body: str) -> Issue: ...

    async def link_sub_issue(self, parent: int, child: int) -> bool:
        """Make `child` a sub-issue of `parent`. Return False if the server or repository has no such links."""

    async def close_issue(self, number: int, reason: CloseReason) -> None:
        """Close an issue. Gitea doesn't store the reason, and refuses while a sub-issue is open."""

    async def comments(self, number: int) -> list[Comment]:
        """List the comments on an issue or pull request, oldest first."""

    async def add_comment(self, number: int, body: str) -> Comment: ...

    async def edit_comment(self, comment: int, body: str) -> Comment: ...

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """Add labels to an issue or pull request, creating any that the repository lacks."""

    async def remove_label(self, number: int, label: str) -> None: ...

    async def pull_for(self, branch: str) -> Pull | None:
        """Find the newest pull request from this branch, in any state. Pull requests from forks are ignored."""

    async def pull(self, number: int) -> Pull: ...

    async def create_pull(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    async def edit_pull(self, number: int, title: str, body: str) -> Pull: ...

    async def feedback(self, number: int) -> list[Feedback]:
        """List the submitted reviews of a pull request and their comments on lines, each kind oldest first."""

    async def reply(self, number: int, to: Feedback, body: str) -> None:
        """Reply in the discussion of a line, or where that can't be done, in the pull request's conversation."""

    async def ci(self, commit: str) -> CI:
        """Fetch the CI jobs that have reported on a commit so far. A job in an unknown state counts as red."""

    async def merge_methods(self, branch: str) -> set[MergeMethod]:
        """The methods that the repository allows, as far as the account can read the rules of this base branch."""

    async def unmet_rule(self, number: int) -> Waiting | None:
        """What a pull request still lacks, even if this account could pass over that rule."""

    async def is_queued(self, number: int) -> bool:
        """Whether a pull request is in a merge queue."""

    async def merge(self, number: int, head: str, method: MergeMethod, title: str, message: str = "") -> MergeOutcome:
        """Merge a pull request, but only if its head is the commit `head`. It passes over no review or check."""
