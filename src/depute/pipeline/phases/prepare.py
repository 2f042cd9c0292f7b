"""The prepare phase: creates the work's branch, and starts to set up a worktree before any token is spent."""

from depute.journal.events import Noted
from depute.pipeline.checks.runner import paused_by_setup
from depute.pipeline.state.outcome import Next, Outcome
from depute.pipeline.work import Work

PATIENCE = 10
"""Seconds that the first role waits for `setup`. One that is wrong fails at once, and a slow one goes on meanwhile."""


async def prepare(work: Work) -> Outcome:
    request, issue = work.request, work.request.issue
    for warning in request.warnings:
        await work.record(Noted(text=warning))
    await work.branch.create(issue.head if issue and issue.is_pull else request.base)
    if (failed := await work.pool.warm_up("agent", request.base, PATIENCE)) and not request.new:
        raise await paused_by_setup(failed, work.run, work.base)
    return Next("investigate" if issue and not issue.is_pull else "specify")
