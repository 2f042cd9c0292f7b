"""The close phase: closes the issue, and its parent issue once all of the parent's sub-issues are closed."""

from depute.forges.forge import CloseReason
from depute.pipeline import standing
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Done, Outcome
from depute.pipeline.work import Work


async def close(work: Work) -> Outcome:
    remote, issue, found = work.remote, work.request.issue, work.progress.delivery.investigation
    if issue is None or issue.is_pull or work.progress.unmet or await standing.reasons_to_wait(work):
        return Done()
    is_invalid = found is not None and found.verdict == "invalid" and work.progress.plan is None
    await _close(work, issue.number, "not_planned" if is_invalid else "completed")
    if issue.parent and all(each.state == "closed" for each, _ in await remote.sub_issues(issue.parent)):
        await _close(work, issue.parent, "completed")
    return Done()


async def _close(work: Work, number: int, reason: CloseReason) -> None:
    if (await work.remote.forge.issue(number)).state == "open":
        await work.remote.forge.close_issue(number, reason)
    await work.record(events.IssueClosed(issue=number), str(number))
