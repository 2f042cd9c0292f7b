"""What depute asks of a forge, and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from depute.errors import DeputeError
from depute.forges.address import Address

MergeMethod = Literal["merge", "squash", "rebase"]
CloseReason = Literal["completed", "not_planned"]


class ForgeError(DeputeError):
    """The forge would not do what was asked."""


class Denied(ForgeError):
    """The token is bad, or lacks a permission."""


class NotFound(ForgeError):
    """There is no such thing, or the token may not see it."""


class Uncertain(ForgeError):
    """A write may or may not have happened. Look for its effect, and send it again only if there is none."""


@dataclass(frozen=True)
class Repository:
    default_branch: str
    can_push: bool
    merge_methods: tuple[MergeMethod, ...]


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    state: Literal["open", "closed"]
    labels: frozenset[str]
    author: str
    url: str
    is_pull: bool
    """Pull requests are numbered with the issues, and take comments and labels as they do."""


@dataclass(frozen=True)
class Comment:
    id: int
    body: str
    author: str
    url: str


@dataclass(frozen=True)
class Pull:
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
    """A commit status or a check run."""

    name: str
    state: Literal["pending", "green", "red", "skipped"]
    url: str = ""
    report: str = ""
    """The end of a red job's log where the forge holds one, and otherwise the job's description."""


@dataclass(frozen=True)
class CI:
    jobs: tuple[Job, ...]

    @property
    def state(self) -> Literal["none", "pending", "green", "red"]:
        """Red as soon as one job is. A skipped job is no obstacle, but no evidence either."""
        states = {job.state for job in self.jobs}
        return (
            "red" if "red" in states else "pending" if "pending" in states else "green" if "green" in states else "none"
        )

    @property
    def failures(self) -> list[Job]:
        return [job for job in self.jobs if job.state == "red"]


@dataclass(frozen=True)
class Merged:
    commit: str


@dataclass(frozen=True)
class HeadMoved:
    """The pull request's head is not the pinned commit. Someone else may even have merged it."""

    head: str


@dataclass(frozen=True)
class NotMergeable:
    """It conflicts with its base or lags behind it, or the forge has yet to find out. Update it or ask again."""

    reason: str


@dataclass(frozen=True)
class Refused:
    """A rule stands in the way, such as a required status or review, or the pull request is closed."""

    reason: str


MergeOutcome = Merged | HeadMoved | NotMergeable | Refused


class Forge(Protocol):
    """One repository, as one account sees it.

    Any call may raise `ForgeError`, or `Paused` when the forge stays down. After `Uncertain`, look before you
    repeat `create_issue`, `add_comment` or `create_pull`; every other call is safe to repeat. Text is sent as it is
    given: see `markup`.
    """

    @property
    def address(self) -> Address: ...

    def git_environment(self) -> dict[str, str]:
        """Variables with which git can fetch from and push to `address.git_url`. They hold the token."""

    async def me(self) -> str: ...

    async def repository(self) -> Repository: ...

    async def can_write(self, user: str) -> bool: ...

    async def issue(self, number: int) -> Issue: ...

    async def labelled_issues(self, label: str) -> list[Issue]:
        """The open issues with this label, oldest first, without pull requests."""

    async def own_issues(self, after: int = 0) -> list[Issue]:
        """The issues that this account opened since the one numbered `after`, oldest first, in any state."""

    async def create_issue(self, title: str, body: str) -> Issue: ...

    async def link_sub_issue(self, parent: int, child: int) -> bool:
        """False where the server or the repository has no such links."""

    async def close_issue(self, number: int, reason: CloseReason) -> None:
        """Gitea keeps no reason, and refuses while a sub-issue is open."""

    async def comments(self, number: int) -> list[Comment]:
        """Oldest first."""

    async def add_comment(self, number: int, body: str) -> Comment: ...

    async def edit_comment(self, comment: int, body: str) -> Comment: ...

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """Those that the repository lacks are created."""

    async def remove_label(self, number: int, label: str) -> None: ...

    async def pull_for(self, branch: str) -> Pull | None:
        """The newest pull request from this branch of the repository itself, in any state."""

    async def pull(self, number: int) -> Pull: ...

    async def create_pull(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    async def edit_pull(self, number: int, title: str, body: str) -> Pull: ...

    async def ci(self, commit: str) -> CI:
        """What has reported so far. A state that depute doesn't know is red."""

    async def merge(self, number: int, head: str, method: MergeMethod, title: str) -> MergeOutcome:
        """Merge only if the pull request's head is the commit `head`."""
