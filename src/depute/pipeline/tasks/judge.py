"""Judges an attempt's change: first by the checks, and only if those pass by the verifier."""

from dataclasses import replace

from depute.errors import ThreadFailed
from depute.pipeline import briefs
from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection, carried_over, is_evidence, objection_in
from depute.pipeline.state.role_results import Verdict
from depute.pipeline.tasks.guard import guard
from depute.runtime.threads.spec import Expected
from depute.text import one_line
from depute.workspace.branches.branch import Snapshot


async def check(attempt: Attempt, change: Snapshot) -> Objection | None:
    if objection := _refused_before(attempt, change):
        return objection
    async with attempt.stage("checks"):
        results = carried_over(
            await attempt.work.checker.run_until_failure(change, attempt.task.verify), attempt.state.checks
        )
        await attempt.record(events.AttemptChecked, checks=results)
        if objection := objection_in(results):
            return objection
        if not (change.patch or attempt.task_state.commits or is_evidence(results)):
            return Objection("builder", "nothing was changed, and no check shows that the task was already done")
        return await guard(attempt, change, results)


def _refused_before(attempt: Attempt, change: Snapshot) -> Objection | None:
    """Repeat the verifier's objection to an identical change, unless a person or the planner has added something."""
    history, progress = attempt.task_state, attempt.work.progress
    if any(sent.task in (None, attempt.task.id) for _, sent in progress.messages):
        return None
    has_news = history.hints or history.submitted or history.redo or progress.amended
    for earlier in attempt.earlier:
        objection, is_same = earlier.objection, earlier.snapshot and earlier.snapshot.patch == change.patch
        if (
            objection
            and objection.kind == "verifier"
            and is_same
            and not (has_news and earlier.number <= history.attempts_before_retry)
        ):
            summary = f"it is the same change as in attempt {earlier.number}, where {objection.summary}"
            return None if attempt.state.has_reached_verifier else replace(objection, summary=summary)
    return None


async def verify(attempt: Attempt, change: Snapshot) -> Objection | None:
    work, task = attempt.work, attempt.task
    async with attempt.stage("verifier"):
        brief = briefs.for_verifier(attempt, change, await work.branch.diff(change))
        expected = Expected(Verdict, lambda verdict: verdict.problems(task.criteria))
        try:
            verdict = await work.run_role("verifier", brief, expected, change.commit, task.id, attempt.label)
        except ThreadFailed as failure:
            return Objection("unjudged", f"the verifier gave no verdict: {failure}")
        await attempt.record(events.AttemptJudged, patch=change.patch, verdict=verdict)
    if verdict.passes(task.criteria):
        return None
    unmet = [f"{each.id} is not met: {each.evidence}" for each in verdict.criteria if not each.met]
    reasons = list(filter(None, [verdict.feedback, *unmet])) or ["it gave no reason"]
    return Objection("verifier", f"the verifier objects: {one_line(reasons[0], 200)}", "\n\n".join(reasons))
