"""The build loop: build, check, prove, verify, land."""

from functools import partial
from typing import Annotated

from depute.journal.tagged import Tagged
from depute.pipeline.attempt import Attempt, next_attempt
from depute.pipeline.escalation import escalate
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection
from depute.pipeline.state.role_results import Task
from depute.pipeline.tasks.build import build
from depute.pipeline.tasks.judge import check, verify
from depute.pipeline.tasks.land import land
from depute.pipeline.tasks.merge_queue import MergeQueue
from depute.pipeline.tasks.prove import require_proof
from depute.pipeline.work import Work
from depute.workspace.branches.branch import Snapshot

_Judged = Annotated[Snapshot | Objection, Tagged(change=Snapshot, objection=Objection)]


async def run_task(work: Work, task: Task, queue: MergeQueue) -> None:
    """Build a task until it lands or its attempts run out."""
    while attempt := await next_attempt(work, task):
        with attempt.scope.entered():
            objection = await _try(attempt, queue)
            if objection is None:
                return
            await attempt.record(events.AttemptRefused, objection=objection)
        await queue.leave()
    await escalate(work, task)


async def _try(attempt: Attempt, queue: MergeQueue) -> Objection | None:
    conflict = attempt.task_state.resolves
    await attempt.record(events.AttemptStarted, base=conflict.base if conflict else await attempt.work.branch.tip())
    await attempt.hand_out()
    change = await build_and_judge(attempt)
    return change if isinstance(change, Objection) else await land(attempt, change, queue)


async def build_and_judge(attempt: Attempt) -> Snapshot | Objection:
    """Do all of an attempt except its landing. On a cluster, a worker runs this part."""
    # The step's name is part of a stored key, so it stays although the step does more than prove.
    return await attempt.work.step("prove", _Judged, partial(_build_and_judge, attempt))


async def _build_and_judge(attempt: Attempt) -> Snapshot | Objection:
    change = await build(attempt)
    if isinstance(change, Objection):
        return change
    objection = await check(attempt, change) or await require_proof(attempt, change) or await verify(attempt, change)
    return objection or change
