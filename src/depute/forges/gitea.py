"""The client for Gitea, and for its fork Forgejo."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import ClassVar

from depute.forges.forge import CI, CloseReason, Denied, Job, MergeMethod, NotFound, Pull, Uncertain
from depute.forges.rest import LABEL_COLOUR, Json, Query, RestForge, segment

_WRITE_PERMISSIONS = ("write", "admin", "owner")


class Gitea(RestForge):
    """The `Forge` for a repository on Gitea or Forgejo."""

    HEADERS: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    PERMISSIONS = "It needs the scopes read:user, write:issue and write:repository, and an account with write access."
    WRITE_INTERVAL = 0
    MERGE_SWITCHES: ClassVar[Mapping[MergeMethod, str]] = {
        "merge": "allow_merge_commits",
        "squash": "allow_squash_merge",
        "rebase": "allow_rebase",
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

    def _merge_request(self, head: str, method: MergeMethod, title: str) -> tuple[str, Json]:
        return "POST", {"head_commit_id": head, "Do": method, "MergeTitleField": title, "MergeMessageField": ""}

    async def ci(self, commit: str) -> CI:
        return CI(tuple([await self._with_log(job, commit) for job in await self._statuses(commit)]))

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
