"""Lands an attempt's change through the merge queue, and judges it again if the queue had to alter it."""

from dataclasses import replace
from functools import partial

from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection, objection_in
from depute.pipeline.state.proof import Proof
from depute.pipeline.tasks.guard import guard
from depute.pipeline.tasks.judge import check, verify
from depute.pipeline.tasks.merge_queue import ChecksFailed, Landed, Landing, LostTests, MergeQueue, Rewritten
from depute.pipeline.tasks.prove import prove
from depute.workspace.branches.branch import Snapshot


async def land(attempt: Attempt, change: Snapshot, queue: MergeQueue) -> Objection | None:
    work, offered, made_on = attempt.work, change, ""
    if attempt.state.proof is None:  # The attempt was judged by a release that had no proof, or it needs no proof.
        await prove(attempt, change)
    while True:
        async with attempt.stage("commit"):
            submit = partial(queue.submit, attempt, offered, made_on)
            landing: Landing = await work.step("land", Landing, submit)
        match landing:
            case Landed(proposal):
                await work.record(attempt.task_state.landing(proposal))
                return None
            case ChecksFailed(proposal, checks):
                await attempt.record(events.AttemptChecked, checks=checks)
                return await _as_conflict_if_not_its_own(attempt, change, proposal, objection_in(checks))
            case LostTests(offered, checks):
                made_on = offered.base
                if objection := await guard(attempt, offered, checks) or await verify(attempt, offered):
                    return objection
            case Rewritten(offered, made_on):
                if objection := await _judged_again(attempt, change, offered):
                    return objection
                # If the proof differs from what the commit's trailers say, make the commit again.
                made_on = (
                    made_on if _prove_the_same(await prove(attempt, change), await prove(attempt, offered)) else ""
                )
            case Objection():
                return landing


async def _judged_again(attempt: Attempt, change: Snapshot, rewritten: Snapshot) -> Objection | None:
    if objection := await _as_conflict_if_not_its_own(attempt, change, rewritten, await check(attempt, rewritten)):
        return objection
    await prove(attempt, rewritten)
    return await verify(attempt, rewritten)


def _prove_the_same(one: Proof | None, other: Proof | None) -> bool:
    return (one and one.criteria) == (other and other.criteria)


async def _as_conflict_if_not_its_own(
    attempt: Attempt, change: Snapshot, proposal: Snapshot, objection: Objection | None
) -> Objection | None:
    """Turn a failure that shows only together with other tasks' changes into a conflict, which costs no attempt."""
    if objection is None or objection.kind != "checks" or proposal.base == change.base:
        return objection
    slow = {name for name, check in attempt.work.settings.checks.items() if check.when == "land"}
    unproven = any(result.blocks_landing and result.name in slow for result in attempt.state.checks)
    if unproven and objection_in(await attempt.work.checker.run_before_landing(change, [])):
        return objection
    return replace(objection, kind="conflict", summary=f"beside the work that landed meanwhile, {objection.summary}")
