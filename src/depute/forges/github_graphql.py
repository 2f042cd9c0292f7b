"""The few things that GitHub tells only through GraphQL: an App's login, resolved discussions and the merge queue."""

from dataclasses import dataclass

from depute import text
from depute.forges.address import Address, run_by_github
from depute.forges.client import Client
from depute.forges.forge import ForgeError
from depute.forges.rest import Json

_OF_PULL = """query($owner: String!, $name: String!, $number: Int!, %s) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } }
}"""
_QUEUE = _OF_PULL % ("", "id isMergeQueueEnabled isInMergeQueue")
_THREADS = _OF_PULL % (
    "$after: String",
    """reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }""",
)
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } }
}"""


@dataclass(frozen=True)
class GraphQL:
    """Queries about one repository. An older server that lacks a field is taken to lack the feature."""

    address: Address
    client: Client

    async def login(self) -> str:
        login = (await self._send("query { viewer { login } }"))["viewer"]["login"]
        return f"{login.removesuffix('[bot]')}[bot]"

    async def resolved_threads(self, number: int) -> set[str]:
        """The id of the first comment of each resolved discussion."""
        found, after = set[str](), None
        while threads := (await self._of_pull(_THREADS, number, after=after)).get("reviewThreads"):
            firsts = (first for each in threads["nodes"] if each["isResolved"] for first in each["comments"]["nodes"])
            found.update(str(first["fullDatabaseId"]) for first in firsts)
            if not threads["pageInfo"]["hasNextPage"]:
                break
            after = threads["pageInfo"]["endCursor"]
        return found

    async def queue(self, number: int) -> Json:
        """The pull request's `id`, `isMergeQueueEnabled` and `isInMergeQueue`."""
        return await self._of_pull(_QUEUE, number)

    async def enqueue(self, pull_id: str, head: str) -> None:
        await self._send(_ENQUEUE, id=pull_id, head=head)

    async def _of_pull(self, query: str, number: int, **variables: object) -> Json:
        owner, name = self.address.repository.split("/")
        try:
            found = await self._send(query, owner=owner, name=name, number=number, **variables)
        except Unsupported:
            return {}
        return dict(found["repository"]["pullRequest"])

    async def _send(self, query: str, **variables: object) -> Json:
        # An Enterprise Server has /api/graphql beside /api/v3.
        path = "/graphql" if run_by_github(self.address.host) else "/../graphql"
        reply = await self.client.request("POST", path, {"query": query, "variables": variables}, accept=(404,))
        body = self.client.decode(reply) if reply.is_success else {}
        errors = body.get("errors") or []
        said = text.one_line("; ".join(each["message"] for each in errors), 500).rstrip(".")
        if not body or any(each.get("extensions", {}).get("code") == "undefinedField" for each in errors):
            raise Unsupported(f"{reply.url} does not know this query: {said or reply.reason_phrase}.")
        if errors:
            raise ForgeError(said)
        return dict(body["data"])


class Unsupported(ForgeError):
    """The server has no GraphQL, or lacks a field."""
