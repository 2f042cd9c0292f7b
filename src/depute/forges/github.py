"""The client for GitHub and GitHub Enterprise."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import httpx2

from depute.forges.forge import CI, CloseReason, Job, MergeMethod, NotFound, Pull
from depute.forges.rest import LABEL_COLOUR, Json, Query, RestForge, job, segment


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

    def _merge_request(self, head: str, method: MergeMethod, title: str) -> tuple[str, Json]:
        return "PUT", {"sha": head, "merge_method": method, "commit_title": title, "commit_message": ""}

    async def ci(self, commit: str) -> CI:
        path = f"{self._repo}/commits/{segment(commit)}"
        # Read the suites before the runs: a suite that has finished by now can't add a run that the second request
        # would miss.
        suites = [suite async for suite in self._list(f"{path}/check-suites", key="check_suites")]
        runs = [run async for run in self._list(f"{path}/check-runs", {"filter": "latest"}, key="check_runs")]
        workflows = [
            job("GitHub Actions", _state(suite), None, None) for suite in suites if _has_unreported_jobs(suite)
        ]
        return CI((*await self._statuses(commit), *[await self._job(run) for run in runs], *workflows))

    async def _job(self, run: Json) -> Job:
        output = (run["output"].get(part) for part in ("title", "summary", "text"))
        found = job(run["name"], _state(run), run["html_url"], "\n\n".join(filter(None, output)))
        if found.state != "red" or not _is_actions(run):
            return found
        log = await self._client.log(f"{self._repo}/actions/jobs/{run['id']}/logs")
        return replace(found, report=log or found.report)


def _state(check: Json) -> str | None:
    state: str | None = check["conclusion"] if check["status"] == "completed" else check["status"]
    return state


def _is_actions(check: Json) -> bool:
    return (check["app"] or {}).get("slug") == "github-actions"


def _has_unreported_jobs(suite: Json) -> bool:
    """Whether a check suite is an Actions workflow that is unfinished, or that ended without any job.

    Other apps' suites are ignored: every installed app gets a suite, and an app that runs no checks leaves its suite
    queued for ever.
    """
    return _is_actions(suite) and (suite["status"] != "completed" or not suite["latest_check_runs_count"])
