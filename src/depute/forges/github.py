"""The client for GitHub and GitHub Enterprise."""

import html
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

import httpx2

from depute.forges import github_checks
from depute.forges.forge import (
    CI,
    CloseReason,
    Denied,
    Feedback,
    ForgeError,
    HeadMoved,
    Job,
    MergeMethod,
    MergeOutcome,
    NotFound,
    NotMergeable,
    Pull,
    Queued,
    Repository,
    Waiting,
)
from depute.forges.github_graphql import GraphQL
from depute.forges.rest import LABEL_COLOUR, Json, Query, RestForge, feedback, segment

_VERDICTS = {"APPROVED": "approved", "CHANGES_REQUESTED": "changes", "DISMISSED": "dismissed"}
_UPLOADED = re.compile(r"https://(?:private-)?user-images\.githubusercontent\.com/")
_NOT_MERGEABLE = {
    "unknown": "GitHub has not worked out whether it can merge",
    "behind": "The branch is behind its base",
}


class GitHub(RestForge):
    """The `Forge` for a repository on GitHub or GitHub Enterprise."""

    HEADERS: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    PERMISSIONS = (
        "A classic token needs the scope `repo`. A fine-grained one needs to write Contents, Issues and Pull requests, "
        "and to read Actions and Commit statuses; if it is refused the checks even so, use a classic one."
    )
    WRITE_INTERVAL = 1
    MERGE_SWITCHES: ClassVar[Mapping[MergeMethod, str]] = {
        "merge": "allow_merge_commit",
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase_merge",
    }
    AUTHOR_FILTER = "creator"
    ISSUE_FILTERS: ClassVar[Query] = {"sort": "created", "direction": "desc"}

    async def _list(self, path: str, query: Query | None = None, key: str | None = None) -> AsyncIterator[Json]:
        query, seen = {**(query or {}), "per_page": 100}, set()
        while True:
            reply = await self._client.request("GET", path, query=query)
            page = self._client.decode(reply)
            for item in page[key] if key else page:
                if item["id"] not in seen:  # A new item pushes an old one on to the next page.
                    seen.add(item["id"])
                    yield item
            if "next" not in reply.links:
                return
            # Use only the link's query, so that a link can't send the token to another host.
            query = dict(httpx2.URL(reply.links["next"]["url"]).params)

    @property
    def _graphql(self) -> GraphQL:
        return GraphQL(self.address, self._client)

    async def me(self) -> str:
        if not self._me:
            # An App's token, and a workflow's, belong to no user.
            reply = await self._client.request("GET", "/user", accept=(403,))
            if not reply.is_success and "integration" not in self._client.message(reply):
                raise self._client.error(reply)
            self._me = self._client.decode(reply)["login"] if reply.is_success else await self._graphql.login()
        return self._me

    async def repository(self) -> Repository:
        found = await super().repository()
        if found.can_push or not (await self.me()).endswith("[bot]"):
            return found
        # The API reports no permissions for an App, so ask git's own endpoint whether it would take a push.
        url, login = (
            f"{self.address.git_url}/info/refs?service=git-receive-pack",
            ("x-access-token", self._client.token.secret),
        )
        try:
            return replace(found, can_push=(await self._client.http.get(url, auth=login)).is_success)
        except httpx2.RequestError as error:
            raise ForgeError(f"{self.address.git_url} does not answer: {error}.") from None

    async def can_write(self, user: str) -> bool:
        if not user:
            return False
        try:
            access = await self._client.get(f"{self._repo}/collaborators/{segment(user)}/permission")
        except NotFound:
            return False
        return access["permission"] in ("admin", "write")

    async def link_sub_issue(self, parent: int, child: int) -> bool:
        path = f"{self._repo}/issues/{parent}/sub_issues"
        child_id = (await self._client.get(f"{self._repo}/issues/{child}"))["id"]
        reply = await self._client.request("POST", path, {"sub_issue_id": child_id}, accept=(404, 422))
        if reply.status_code == 422 and child_id not in [issue["id"] async for issue in self._list(path)]:
            raise self._client.error(reply)
        return reply.status_code != 404

    async def close_issue(self, number: int, reason: CloseReason) -> None:
        await self._client.edit(f"{self._repo}/issues/{number}", {"state": "closed", "state_reason": reason})

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if not labels:
            return
        known = await self._labels(self._repo)
        for name in labels:
            if name.casefold() not in known:  # 422 means that someone else has just created the label.
                await self._client.request(
                    "POST", f"{self._repo}/labels", {"name": name, "color": LABEL_COLOUR}, accept=(422,)
                )
        await self._client.request("POST", f"{self._repo}/issues/{number}/labels", {"labels": list(labels)})

    async def remove_label(self, number: int, label: str) -> None:
        await self._client.request("DELETE", f"{self._repo}/issues/{number}/labels/{segment(label)}", accept=(404,))

    async def pull_for(self, branch: str) -> Pull | None:
        return await self._newest_pull(branch, {"head": f"{self.address.owner}:{branch}", **self.ISSUE_FILTERS})

    async def pictures(self, number: int, most: int, largest: int) -> list[bytes]:
        # Only the HTML has the signed links through which a private repository's pictures can be read.
        path, pages = f"{self._repo}/issues/{number}", []
        for each in (path, f"{path}/comments"):
            query: Query = {} if each == path else {"per_page": 100}
            reply = await self._client.request("GET", each, query=query, media_type="application/vnd.github.html+json")
            pages.append(self._client.decode(reply))
        markup = "".join(post.get("body_html") or "" for post in [pages[0], *pages[1]])
        sources = dict.fromkeys(map(html.unescape, re.findall(r'<img\b[^>]*?\ssrc="([^"]+)"', markup)))
        own = re.escape(self.address.url) + r"/(?:user-attachments/assets|storage/user/\d+/files)/[\w-]+(?:\?.*)?"
        urls = [url for url in sources if re.fullmatch(own, url) or _UPLOADED.match(url)][:most]
        found = [await self._client.file(url, largest, with_token=not _UPLOADED.match(url)) for url in urls]
        return list(filter(None, found))

    async def feedback(self, number: int) -> list[Feedback]:
        path = f"{self._repo}/pulls/{number}"
        # The comments come first. One whose review is submitted between the two requests then shows with its review.
        lines = [each async for each in self._list(f"{path}/comments")]
        reviews = [each async for each in self._list(f"{path}/reviews")]
        drafts = {each["id"] for each in reviews if each["state"] == "PENDING"}
        found = [
            feedback("review", each, verdict=_VERDICTS.get(each["state"]))
            for each in reviews
            if each["id"] not in drafts
        ]
        resolved = await self._graphql.resolved_threads(number) if lines else set()
        for each in lines:
            if each["pull_request_review_id"] not in drafts:
                thread = str(each.get("in_reply_to_id") or each["id"])
                line = each.get("line") or each.get("original_line") or 0
                place = {"path": each["path"], "line": line, "hunk": each["diff_hunk"]}
                found.append(feedback("line", each, thread=thread, is_resolved=thread in resolved, **place))
        return found

    async def _reply_on_line(self, number: int, to: Feedback, body: str) -> bool:
        path = f"{self._repo}/pulls/{number}/comments/{to.thread}/replies"
        return (
            await self._client.request("POST", path, {"body": body}, accept=(404, 422), repeatable=False)
        ).is_success

    async def merge_methods(self, branch: str) -> set[MergeMethod]:
        allowed = await super().merge_methods(branch)
        with suppress(NotFound, Denied):  # Rulesets need a paid plan in a private repository.
            for rule in await self._rules(branch):
                allowed -= {"merge"} if rule["type"] == "required_linear_history" else set()
                allowed &= set(rule.get("parameters", {}).get("allowed_merge_methods") or allowed)
        with suppress(NotFound, Denied):  # Only administrators can read this, and only they could pass over it.
            protection = await self._client.get(f"{self._repo}/branches/{segment(branch)}/protection")
            allowed -= {"merge"} if protection.get("required_linear_history", {}).get("enabled") else set()
        return allowed

    async def _rules(self, branch: str) -> list[Json]:
        reply = await self._client.request(
            "GET", f"{self._repo}/rules/branches/{segment(branch)}", query={"per_page": 100}
        )
        return list(self._client.decode(reply))

    async def unmet_rule(self, number: int) -> Waiting | None:
        data = await self._client.get(f"{self._repo}/pulls/{number}")
        # A branch with a queue may be blocked for every merge but the queue's, and the queue holds to the rules itself.
        is_left_to_queue = data.get("mergeable_state") == "blocked" and await self._queue_id(number)
        return None if is_left_to_queue else _unmet(data)

    async def is_queued(self, number: int) -> bool:
        return bool((await self._graphql.queue(number)).get("isInMergeQueue"))

    async def _queue_id(self, number: int) -> str | None:
        queue = await self._graphql.queue(number)
        return str(queue["id"]) if queue.get("isMergeQueueEnabled") else None

    async def _merge(self, number: int, head: str, method: MergeMethod, title: str, message: str) -> MergeOutcome:
        data = await self._client.get(f"{self._repo}/pulls/{number}")
        if data["state"] == "open":
            if pull_id := await self._queue_id(number):
                return await self._enqueue(number, pull_id, head)
            # GitHub lets an administrator's merge pass over the rules, so it must not be sent until they are met.
            if data["head"]["sha"] != head:
                return HeadMoved(data["head"]["sha"])
            if unmet := _unmet(data):
                return unmet
            if reason := _NOT_MERGEABLE.get(data.get("mergeable_state")):
                return NotMergeable(reason)
        return await super()._merge(number, head, method, title, message)

    async def _enqueue(self, number: int, pull_id: str, head: str) -> Queued | Waiting:
        try:
            await self._graphql.enqueue(pull_id, head)
        except Denied:
            raise
        except ForgeError as refusal:
            if not await self.is_queued(number):
                return Waiting(f"the merge queue does not take it yet: {refusal}")
        return Queued()

    def _merge_request(self, head: str, method: MergeMethod, title: str, message: str) -> tuple[str, Json]:
        return "PUT", {"sha": head, "merge_method": method, "commit_title": title, "commit_message": message}

    async def ci(self, commit: str) -> CI:
        path = f"{self._repo}/commits/{segment(commit)}"
        # Read the suites before the runs: a suite that has finished by now can't add a run that the second request
        # would miss.
        suites = [suite async for suite in self._list(f"{path}/check-suites", key="check_suites")]
        runs = [run async for run in self._list(f"{path}/check-runs", {"filter": "latest"}, key="check_runs")]
        workflows: list[Json] = []
        if own := [suite for suite in suites if github_checks.is_actions(suite)]:
            listed = self._list(f"{self._repo}/actions/runs", {"head_sha": own[0]["head_sha"]}, key="workflow_runs")
            with suppress(NotFound, Denied):
                known = {suite["id"] for suite in suites}
                workflows = [each async for each in listed if each["check_suite_id"] in known]
        jobs = [await self._with_log(job, run) for job, run in github_checks.standing(runs, suites, workflows)]
        return CI((*await self._statuses(commit), *jobs))

    async def _with_log(self, job: Job, run: Json | None) -> Job:
        if job.state != "red" or not (run and github_checks.is_actions(run)):
            return job
        return replace(job, report=await self._client.log(f"{self._repo}/actions/jobs/{run['id']}/logs") or job.report)


def _unmet(pull: Json) -> Waiting | None:
    if pull.get("draft"):
        return Waiting("it is a draft")
    if pull.get("mergeable_state") == "blocked":
        return Waiting(f"the rules of {pull['base']['ref']} require a review or a check that it lacks")
    return None
