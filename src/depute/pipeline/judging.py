"""Judging a change: first the checks, and then the verifier, who is not paid to read red work."""

from depute.errors import ThreadFailed
from depute.pipeline import briefs, events
from depute.pipeline.attempt import Attempt
from depute.pipeline.evidence import Objection
from depute.pipeline.results import Verdict
from depute.runtime.results import Expected
from depute.text import one_line
from depute.workspace.branch import Snapshot


async def check(attempt: Attempt, change: Snapshot) -> Objection | None:
    async with attempt.stage("checks"):
        return await run_checks(attempt, change, landing=False)


async def run_checks(attempt: Attempt, change: Snapshot, *, landing: bool) -> Objection | None:
    results = await attempt.work.checker.examine(change, attempt.task.verify, landing=landing)
    await attempt.record(events.AttemptChecked, checks=results)
    for result in results:
        if result.objects:
            return Objection("checks", f'the check "{result.name}" {result.outcome}', result.report())
    if not change.patch and not any(result.ok for result in results):
        return Objection("builder", "nothing was changed, and no check shows that the task was already done")
    return None


async def verify(attempt: Attempt, change: Snapshot) -> Objection | None:
    work, task = attempt.work, attempt.task
    async with attempt.stage("verifier"):
        brief = briefs.for_verifier(attempt, change, await work.branch.diff(change))
        expected = Expected(Verdict, lambda verdict: verdict.problems(task.criteria))
        try:
            verdict = await work.consult("verifier", brief, expected, change.commit, task.id, attempt.label)
        except ThreadFailed as failure:
            return Objection("unjudged", f"the verifier gave no verdict: {failure}")
        await attempt.record(events.AttemptJudged, patch=change.patch, verdict=verdict)
    if verdict.passes(task.criteria):
        return None
    unmet = [f"{each.id} is not met: {each.evidence}" for each in verdict.criteria if not each.met]
    reasons = list(filter(None, [verdict.feedback, *unmet])) or ["it gave no reason"]
    return Objection("verifier", f"the verifier objects: {one_line(reasons[0], 200)}", "\n\n".join(reasons))
