"""Reads the CI results that GitHub has for a commit, and leaves out those that a later run has replaced."""

import os
from collections.abc import Sequence

from depute.forges.forge import Job
from depute.forges.rest import Json, job


def standing(
    runs: Sequence[Json], suites: Sequence[Json], workflow_runs: Sequence[Json]
) -> list[tuple[Job, Json | None]]:
    """The jobs that count, each with its check run. A workflow that has jobs still to report has none."""
    newest = {(each["workflow_id"], each["event"]): each for each in sorted(workflow_runs, key=lambda each: each["id"])}
    replaced = {each["check_suite_id"] for each in workflow_runs if each not in newest.values()}
    # depute must not wait for the workflow that it runs in, nor for the next one that a review has queued behind it.
    replaced |= {each["check_suite_id"] for each in workflow_runs if str(each["id"]) == os.environ.get("GITHUB_RUN_ID")}
    replaced |= {each["check_suite_id"] for each in workflow_runs if each["event"].startswith("pull_request_review")}
    cancelled = {suite["id"] for suite in suites if _state(suite) == "cancelled"}
    last_of_name = {run["name"]: run["id"] for run in sorted(runs, key=lambda run: run["id"])}
    found: list[tuple[Job, Json | None]] = []
    for run in runs:
        suite = (run.get("check_suite") or {}).get("id")
        # A job that sums up the others fails when they are cancelled, which says nothing about the code.
        state = "cancelled" if suite in cancelled and _state(run) == "failure" else _state(run)
        output = "\n\n".join(filter(None, (run["output"].get(part) for part in ("title", "summary", "text"))))
        result = job(run["name"], state, run["html_url"], output)
        if suite not in replaced and not (result.state == "cancelled" and last_of_name[run["name"]] != run["id"]):
            found.append((result, run))
    unreported = [suite for suite in suites if _has_unreported_jobs(suite) and suite["id"] not in replaced]
    return found + [(job("GitHub Actions", _state(suite), None, None), None) for suite in unreported]


def is_actions(check: Json) -> bool:
    return (check["app"] or {}).get("slug") == "github-actions"


def _state(check: Json) -> str | None:
    state: str | None = check["conclusion"] if check["status"] == "completed" else check["status"]
    return state


def _has_unreported_jobs(suite: Json) -> bool:
    """Whether a check suite is an Actions workflow that is unfinished, or that ended without any job.

    Other apps' suites are ignored: every installed app gets a suite, and an app that runs no checks leaves its suite
    queued for ever.
    """
    return is_actions(suite) and (suite["status"] != "completed" or not suite["latest_check_runs_count"])
