"""The parts of the REST API that GitHub and Gitea share."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from depute.forges import tokens
from depute.forges.address import Address
from depute.forges.client import Client
from depute.forges.forge import (
    Comment,
    Feedback,
    HeadMoved,
    Issue,
    Job,
    Merged,
    MergeMethod,
    MergeOutcome,
    NotMergeable,
    Pull,
    Refused,
    Repository,
    Waiting,
)

Json = dict[str, Any]
Query = dict[str, str | int]

LABEL_COLOUR = "ededed"

_MERGE_REFUSALS = (404, 405, 409, 412, 422)
_TEMPORARY_REFUSAL = re.compile(
    r"try again later|not mergeable|conflict|was modified|behind|already in progress", re.IGNORECASE
)
_UNMET_RULE = re.compile(
    r"approv|review|status check|requested changes|work in progress|draft|conversation", re.IGNORECASE
)
_JOB_STATES: dict[str, Literal["pending", "green", "skipped", "cancelled"]] = {
    **dict.fromkeys(("cancelled", "stale"), "cancelled"),
    **dict.fromkeys(("pending", "queued", "in_progress", "waiting", "requested"), "pending"),
    **dict.fromkeys(("skipped", "neutral"), "skipped"),
    "success": "green",
}


class RestForge(ABC):
    """The base class of `GitHub` and `Gitea`, with the operations that work the same on both."""

    HEADERS: ClassVar[Mapping[str, str]]
    PERMISSIONS: ClassVar[str]
    """A sentence, for error messages, that says which permissions a token needs."""
    WRITE_INTERVAL: ClassVar[float]
    """The default number of seconds between two writes."""
    MERGE_SWITCHES: ClassVar[Mapping[MergeMethod, str]]
    """For each merge method, the repository's field that says whether the method is allowed."""
    AUTHOR_FILTER: ClassVar[str]
    """The query parameter that filters issues by author."""
    ISSUE_FILTERS: ClassVar[Query]

    def __init__(self, address: Address, client: Client) -> None:
        self.address = address
        self._client = client
        self._repo = f"/repos/{address.repository}"
        self._me = ""

    @abstractmethod
    def _list(self, path: str, query: Query | None = None, key: str | None = None) -> AsyncIterator[Json]:
        """Yield the items of every page of a list. If each page is an object, `key` names the field with the items."""

    @abstractmethod
    def _merge_request(self, head: str, method: MergeMethod, title: str, message: str) -> tuple[str, Json]:
        """Return the HTTP method and the body of a request to merge."""

    @abstractmethod
    async def _reply_on_line(self, number: int, to: Feedback, body: str) -> bool:
        """Reply in the discussion of a line. Return False if the forge does not take that."""

    def git_environment(self) -> dict[str, str]:
        return tokens.git_environment(self.address.git_url, self._client.token)

    async def me(self) -> str:
        self._me = self._me or (await self._client.get("/user"))["login"]
        return self._me

    async def repository(self) -> Repository:
        data = await self._client.get(self._repo)
        return Repository(
            default_branch=data["default_branch"],
            can_push=bool((data.get("permissions") or {}).get("push")) and not data.get("archived"),
        )

    async def merge_methods(self, branch: str) -> set[MergeMethod]:
        data = await self._client.get(self._repo)
        # An account that may not see the switches is told of none, and has to try each method.
        return {method for method, switch in self.MERGE_SWITCHES.items() if data.get(switch)} or {*self.MERGE_SWITCHES}

    async def issue(self, number: int) -> Issue:
        return _issue(await self._client.get(f"{self._repo}/issues/{number}"))

    async def labelled_issues(self, label: str) -> list[Issue]:
        # Both forges split the filter at commas, and Gitea ignores a label that doesn't exist.
        query: Query = {"state": "open"} if "," in label else {"state": "open", "labels": label}
        issues = [issue async for issue in self._issues(query) if label.casefold() in map(str.casefold, issue.labels)]
        return issues[::-1]

    async def own_issues(self, after: int = 0) -> list[Issue]:
        issues = []
        async for issue in self._issues({"state": "all", self.AUTHOR_FILTER: await self.me()}):
            if issue.number <= after:
                break
            issues.append(issue)
        return issues[::-1]

    async def _issues(self, query: Query) -> AsyncIterator[Issue]:
        """Yield the matching issues, newest first. The search API is avoided, because its index lags behind writes."""
        async for data in self._list(f"{self._repo}/issues", self.ISSUE_FILTERS | query):
            if not (issue := _issue(data)).is_pull:
                yield issue

    async def create_issue(self, title: str, body: str) -> Issue:
        return _issue(await self._client.create(f"{self._repo}/issues", {"title": title, "body": body}))

    async def comments(self, number: int) -> list[Comment]:
        return [_comment(data) async for data in self._list(f"{self._repo}/issues/{number}/comments")]

    async def add_comment(self, number: int, body: str) -> Comment:
        return _comment(await self._client.create(f"{self._repo}/issues/{number}/comments", {"body": body}))

    async def edit_comment(self, comment: int, body: str) -> Comment:
        return _comment(await self._client.edit(f"{self._repo}/issues/comments/{comment}", {"body": body}))

    async def reply(self, number: int, to: Feedback, body: str) -> None:
        if not (to.kind == "line" and await self._reply_on_line(number, to, body)):
            await self.add_comment(number, body)

    async def _labels(self, path: str) -> dict[str, Json]:
        return {label["name"].casefold(): label async for label in self._list(f"{path}/labels")}

    async def pull(self, number: int) -> Pull:
        return self._pull(await self._client.get(f"{self._repo}/pulls/{number}"))

    async def _newest_pull(self, branch: str, query: Query) -> Pull | None:
        async for data in self._list(f"{self._repo}/pulls", {"state": "all", **query}):
            if (pull := self._pull(data)).branch == branch and not pull.from_fork:
                return pull
        return None

    async def create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        request = {"head": branch, "base": base, "title": title, "body": body}
        return self._pull(await self._client.create(f"{self._repo}/pulls", request))

    async def edit_pull(self, number: int, title: str, body: str) -> Pull:
        return self._pull(await self._client.edit(f"{self._repo}/pulls/{number}", {"title": title, "body": body}))

    def _pull(self, data: Json) -> Pull:
        head, merged = data["head"], bool(data.get("merged_at"))
        return Pull(
            number=data["number"],
            title=data["title"],
            body=_body(data),
            state="merged" if merged else data["state"],
            author=_author(data),
            url=data["html_url"],
            # Gitea's `ref` changes once the branch is deleted. GitHub's `label` starts with "owner:".
            branch=(head.get("label") or head["ref"]).rpartition(":")[2],
            head=head["sha"],
            base=data["base"]["ref"],
            from_fork=(head.get("repo") or {}).get("id") != data["base"]["repo"]["id"],
            # Before the merge, GitHub puts the hash of a test merge in this field.
            merged_commit=data["merge_commit_sha"] if merged else None,
        )

    async def merge(self, number: int, head: str, method: MergeMethod, title: str, message: str = "") -> MergeOutcome:
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", head):
            raise ValueError(f"A merge is pinned to a full commit hash, not to {head!r}.")
        return await self._merge(number, head, method, title, message)

    async def _merge(self, number: int, head: str, method: MergeMethod, title: str, message: str) -> MergeOutcome:
        # Naming the head makes the request safe to retry. But the retry of a merge that worked is refused, so read the
        # pull request as well as the reply.
        verb, request = self._merge_request(head, method, title, message)
        reply = await self._client.request(verb, f"{self._repo}/pulls/{number}/merge", request, accept=_MERGE_REFUSALS)
        data = await self._client.get(f"{self._repo}/pulls/{number}")
        pull, reason = self._pull(data), self._client.message(reply)
        if pull.head != head and not reply.is_success:
            return HeadMoved(pull.head)
        if pull.merged_commit:
            return Merged(pull.merged_commit)
        if reply.is_success:
            return NotMergeable("The forge took the merge, but does not show it yet")
        if pull.state == "closed":
            return Refused("The pull request is closed")
        if data.get("mergeable_state") == "behind":
            return NotMergeable("The branch is behind its base")
        # Gitea also answers 409 when one of its git hooks rejects the merge.
        if (reply.status_code == 409 and "rejected" not in reason.lower()) or _TEMPORARY_REFUSAL.search(reason):
            return NotMergeable(reason)
        return Waiting(reason) if _UNMET_RULE.search(reason) else Refused(reason)

    async def _statuses(self, commit: str) -> list[Job]:
        """Fetch the latest commit status of each context.

        The reply's combined state is ignored, because it is "pending" when there are no statuses.
        """
        return [
            job(data["context"], data.get("state") or data.get("status"), data["target_url"], data["description"])
            async for data in self._list(f"{self._repo}/commits/{segment(commit)}/status", key="statuses")
        ]


def job(name: str, state: str | None, url: str | None, description: str | None) -> Job:
    """Build a `Job` from a forge's fields. An unknown state counts as red."""
    return Job(name, _JOB_STATES.get(state or "", "red"), url or "", description or state or "")


def feedback(kind: Literal["review", "line"], data: Json, **fields: Any) -> Feedback:
    return Feedback(kind, data["id"], _body(data), _author(data), data["html_url"], **fields)


def segment(name: str) -> str:
    """Quote a name for use as one segment of a URL's path."""
    return quote(name, safe="")


def _issue(data: Json) -> Issue:
    return Issue(
        number=data["number"],
        title=data["title"],
        body=_body(data),
        state=data["state"],
        labels=frozenset(label if isinstance(label, str) else label["name"] for label in data["labels"] or []),
        author=_author(data),
        url=data["html_url"],
        is_pull=data.get("pull_request") is not None,
    )


def _comment(data: Json) -> Comment:
    return Comment(data["id"], _body(data), _author(data), data["html_url"])


def _body(data: Json) -> str:
    return str(data.get("body") or "").replace("\r\n", "\n")


def _author(data: Json) -> str:
    """Return a post's author, or "" if the account is deleted or Gitea imported the post under the importer's name."""
    return "" if data.get("original_author") else str((data.get("user") or {}).get("login", ""))
