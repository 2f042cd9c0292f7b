"""The client for Gitea, and for its fork Forgejo."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import ClassVar
from urllib.parse import quote

from depute import text
from depute.forges.forge import CI, CloseReason, Denied, Feedback, Job, MergeMethod, NotFound, Pull, Uncertain, Waiting
from depute.forges.rest import LABEL_COLOUR, Json, Query, RestForge, feedback, segment

_WRITE_PERMISSIONS = ("write", "admin", "owner")
_VERDICTS = {"APPROVED": "approved", "REQUEST_CHANGES": "changes", "COMMENT": None}


class Gitea(RestForge):
    """The `Forge` for a repository on Gitea or Forgejo."""

    HEADERS: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    PERMISSIONS = "It needs the scopes read:user, write:issue and write:repository, and an account with write access."
    WRITE_INTERVAL = 0
    MERGE_SWITCHES: ClassVar[Mapping[MergeMethod, str]] = {
        "merge": "allow_merge_commits",
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase",
        "fast-forward-only": "allow_fast_forward_only_merge",
    }
    AUTHOR_FILTER = "created_by"
    ISSUE_FILTERS: ClassVar[Query] = {"type": "issues"}

    async def _list(self, path: str, query: Query | None = None, key: str | None = None) -> AsyncIterator[Json]:
        # Some lists have no Link header, some ignore `page`, and `limit` may be capped. So read until nothing is new.
        seen: set[int] = set()
        for number in count(1):
            reply = await self._client.request("GET", path, query={**(query or {}), "limit": 50, "page": number})
            page = self._client.decode(reply)
            items = page[key] if key else page
            new_items = [item for item in items or [] if item["id"] not in seen]
            if not new_items:
                return
            for item in new_items:
                seen.add(item["id"])
                yield item

    async def can_write(self, user: str) -> bool:
        if not user:
            return False
        path = f"{self._repo}/collaborators/{segment(user)}/permission"
        reply = await self._client.request("GET", path, accept=(403, 404))
        if reply.status_code == 403:  # Only an administrator may ask about someone else.
            return await self._is_writing_assignee(user)
        return reply.is_success and self._client.decode(reply)["permission"] in _WRITE_PERMISSIONS

    async def _is_writing_assignee(self, user: str) -> bool:
        """Work out from the list of assignees whether a user may write.

        That list holds the writers, but also the members of read-only teams, so raise `Denied` if the user is listed
        and there is such a team.
        """
        assignees = await self._client.get(f"{self._repo}/assignees")
        if user.casefold() not in (assignee["login"].casefold() for assignee in assignees):
            return False
        # Gitea answers 405 for a personal repository, which has no teams.
        reply = await self._client.request("GET", f"{self._repo}/teams", accept=(405,))
        teams = self._client.decode(reply) if reply.is_success else []
        if all((team["units_map"] or {}).get("repo.code", team["permission"]) in _WRITE_PERMISSIONS for team in teams):
            return True
        raise Denied(
            f"{self.address.repository} has a team that may not write, and only an administrator can see whether "
            f"{user} is in it. Make {await self.me()} an administrator of the repository."
        )

    async def link_sub_issue(self, parent: int, child: int) -> bool:
        path = f"{self._repo}/issues/{parent}/dependencies"
        child_id = (await self._client.get(f"{self._repo}/issues/{child}"))["id"]
        owner, name = self.address.repository.split("/")

        async def is_linked() -> bool:
            return child_id in [issue["id"] async for issue in self._list(path)]

        try:
            if not await is_linked():  # Gitea answers a duplicate link with 500, which looks like an outage.
                await self._client.create(path, {"owner": owner, "repo": name, "index": child})
        except NotFound:
            return False
        except Uncertain:
            if not await is_linked():
                raise
        return True

    async def close_issue(self, number: int, reason: CloseReason) -> None:
        await self._client.edit(f"{self._repo}/issues/{number}", {"state": "closed"})

    @cached_property
    def _label_lock(self) -> asyncio.Lock:
        """The lock for creating labels. Without it, two callers could each create a label of the same name."""
        return asyncio.Lock()

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        async with self._label_lock:
            known = await self._labels(self._repo)
            if any(name.casefold() not in known for name in labels):
                with suppress(NotFound, Denied):
                    known = await self._labels(f"/orgs/{self.address.owner}") | known
            for name in labels:
                if name.casefold() not in known:
                    label = {"name": name, "color": f"#{LABEL_COLOUR}"}
                    known[name.casefold()] = await self._client.create(f"{self._repo}/labels", label)
        ids = [known[name.casefold()]["id"] for name in labels]
        await self._client.request("POST", f"{self._repo}/issues/{number}/labels", {"labels": ids})

    async def remove_label(self, number: int, label: str) -> None:
        path = f"{self._repo}/issues/{number}"
        if found := (await self._labels(path)).get(label.casefold()):
            await self._client.request("DELETE", f"{path}/labels/{found['id']}")

    async def pull_for(self, branch: str) -> Pull | None:
        # Gitea can't filter by head, and its lookup by base and head returns only one of several matches.
        return await self._newest_pull(branch, {})

    async def pictures(self, number: int, most: int, largest: int) -> list[bytes]:
        path = f"{self._repo}/issues/{number}"
        posts = [await self._client.get(path), *[each async for each in self._list(f"{path}/comments")]]
        assets = [each for post in posts for each in post.get("assets") or []]
        names = [each["uuid"] for each in assets if re.search(r"(?i)\.(png|jpe?g|gif|webp)$", each["name"])]
        urls = [f"{self.address.url}/attachments/{segment(name)}" for name in names[:most]]
        return list(filter(None, [await self._client.file(url, largest, with_token=True) for url in urls]))

    async def _reviews(self, number: int) -> list[Json]:
        reviews = [each async for each in self._list(f"{self._repo}/pulls/{number}/reviews")]
        return sorted(reviews, key=lambda each: each["id"])

    async def feedback(self, number: int) -> list[Feedback]:
        found: list[Feedback] = []
        lines: list[Json] = []
        for review in await self._reviews(number):
            if review["state"] in _VERDICTS:
                verdict = _VERDICTS[review["state"]]
                found.append(
                    feedback("review", review, verdict="dismissed" if verdict and review["dismissed"] else verdict)
                )
                if review["comments_count"]:
                    lines += await self._client.get(f"{self._repo}/pulls/{number}/reviews/{review['id']}/comments")
        resolved = {_thread(each) for each in lines if each["resolver"]}
        for each in sorted(lines, key=lambda each: each["id"]):
            place = {
                "path": each["path"],
                "line": each["position"] or each["original_position"],
                "hunk": each["diff_hunk"],
            }
            found.append(feedback("line", each, thread=_thread(each), is_resolved=_thread(each) in resolved, **place))
        return found

    async def _reply_on_line(self, number: int, to: Feedback, body: str) -> bool:
        """Gitea has no replies. It shows a review's comment on the same line in the same discussion."""
        me = await self.me()
        if any(each["state"] == "PENDING" and each["user"]["login"] == me for each in await self._reviews(number)):
            return False  # A new review would publish the draft of the person whose token this is.
        side = to.thread.partition(" ")[0]
        review = {"event": "COMMENT", "comments": [{"path": to.path, side: to.line, "body": body}]}
        path = f"{self._repo}/pulls/{number}/reviews"
        return (await self._client.request("POST", path, review, accept=(404, 422), repeatable=False)).is_success

    async def unmet_rule(self, number: int) -> Waiting | None:
        """Only approvals are looked at. Gitea holds even an administrator's merge to its rules, unless it is forced."""
        branch = await self._client.get(f"{self._repo}/branches/{quote((await self.pull(number)).base)}")
        if not (required := branch.get("required_approvals")):
            return None
        reviews = await self._reviews(number)
        given = sum(each["state"] == "APPROVED" and each["official"] and not each["dismissed"] for each in reviews)
        return Waiting(f"it needs {text.count(required, 'approval')}, and has {given}") if given < required else None

    async def is_queued(self, number: int) -> bool:
        return False

    def _merge_request(self, head: str, method: MergeMethod, title: str, message: str) -> tuple[str, Json]:
        return "POST", {"head_commit_id": head, "Do": method, "MergeTitleField": title, "MergeMessageField": message}

    async def ci(self, commit: str) -> CI:
        jobs = [
            # Gitea Actions reports a cancelled job as a failure, and tells the two apart only in words.
            replace(job, state="cancelled") if job.report == "Has been cancelled" else job
            for job in await self._statuses(commit)
        ]
        return CI(tuple([await self._with_log(job, commit) for job in jobs]))

    async def _with_log(self, job: Job, commit: str) -> Job:
        """Add the log to a red Gitea Actions job.

        Gitea reports such a job as a status that links to the job's page. Only the repository's owner may list jobs, so
        for other accounts the job is returned unchanged.
        """
        if job.state != "red" or "/actions/runs/" not in job.url:
            return job
        actions = f"{self._repo}/actions"
        with suppress(NotFound, Denied):
            async for run in self._list(f"{actions}/runs", {"head_sha": commit}, key="workflow_runs"):
                async for each in self._list(f"{actions}/runs/{run['id']}/jobs", key="jobs"):
                    if each["html_url"].endswith(job.url):
                        log = await self._client.log(f"{actions}/jobs/{each['id']}/logs")
                        return replace(job, report=log or job.report)
        return job


def _thread(comment: Json) -> str:
    """The field that names the line's side of the diff, then the line and the file."""
    side = "new_position" if comment["position"] else "old_position"
    return f"{side} {comment['position'] or comment['original_position']} {comment['path']}"
