"""The stand-in's GraphQL. It knows only depute's few queries, and holds each to GitHub's published schema."""

import json
from functools import cache

import graphql

from support.forges.forge import INSTALLED


@cache
def _schema():
    path = INSTALLED / "github-graphql.json"
    assert path.exists(), "GitHub's GraphQL schema is not installed. Run `make forges`."
    data = json.loads(path.read_bytes())
    return graphql.build_client_schema(data.get("data", data), assume_valid=True)


def answer(server, me, query, variables):
    document = graphql.parse(query)
    problems = graphql.validate(_schema(), document)
    assert not problems, problems

    def repository(_, owner, name, **__):
        return {"pullRequest": lambda _, number: _pull(server.repositories[f"{owner}/{name}"], number)}

    def enqueue(_, input):
        name, number = input["pullRequestId"].split("#")
        state = server.repositories[f"maintainer/{name}"]
        pull = state.pulls_get(me, int(number))
        if unmet := state._unmet(pull) + ["Head has moved"] * (pull["head"]["sha"] != input["expectedHeadOid"]):
            raise graphql.GraphQLError(f"Pull request {unmet[0]}")
        state.queue.append(int(number))
        return {"mergeQueueEntry": {"id": "1"}}

    root = {"viewer": {"login": me}, "repository": repository, "enqueuePullRequest": enqueue}
    return graphql.execute_sync(_schema(), document, root, variable_values=variables).formatted


def _pull(state, number):
    firsts = [each["id"] for each in state.line_comments.get(number, []) if "in_reply_to_id" not in each]
    threads = [
        {"isResolved": key in state.resolved, "comments": {"nodes": [{"fullDatabaseId": str(key)}]}} for key in firsts
    ]
    return {
        "id": f"{state.name}#{number}",
        "isMergeQueueEnabled": state.queue is not None,
        "isInMergeQueue": number in (state.queue or []),
        "reviewThreads": {"pageInfo": {"hasNextPage": False}, "nodes": threads},
    }
