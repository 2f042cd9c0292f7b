"""Judging a change: first the checks, and then the verifier, who is not paid to read red work."""

import asyncio
from contextlib import AbstractAsyncContextManager

from depute.concurrency import alongside
from depute.errors import ThreadFailed
from depute.pipeline import briefs, events
from depute.pipeline.attempt import Attempt
from depute.pipeline.check_result import Objection, carried_over, is_evidence, objection_in
from depute.pipeline.checking.base_runs import PATIENCE
from depute.pipeline.results import Verdict
from depute.pipeline.weakening import guard
from depute.runtime.results import Expected
from depute.text import one_line
from depute.workspace.branch import Snapshot


def trying_the_base(attempt: Attempt) -> AbstractAsyncContextManager[asyncio.Task[None]]:
    """The task's commands run on its base meanwhile, unless this is a replay of an attempt that has been checked."""
    commands = [] if attempt.progress.checks else attempt.task.verify
    return alongside(attempt.work.checker.try_on_base(commands, attempt.progress.base))


async def check(attempt: Attempt, change: Snapshot, on_base: asyncio.Task[None] | None = None) -> Objection | None:
    checker = attempt.work.checker
    async with attempt.stage("checks"):
        results = await checker.examine(change, attempt.task.verify)
        if on_base and not objection_in(results):
            await asyncio.wait([on_base], timeout=PATIENCE)
        results = carried_over(await checker.beside_base(results, attempt.progress.base), attempt.progress.checks)
        await attempt.record(events.AttemptChecked, checks=results)
        if objection := objection_in(results):
            return objection
        if not (change.patch or attempt.history.commits or is_evidence(results)):
            return Objection("builder", "nothing was changed, and no check shows that the task was already done")
        return await guard(attempt, change, results)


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
