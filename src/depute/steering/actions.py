"""Records a person's answer, revision or task recovery, and returns the driver that should carry the run on.

The driver is made before anything is recorded, so that a missing API key leaves the run as it was.
"""

import asyncio
from collections.abc import Callable, Coroutine

from depute.errors import refusing
from depute.journal.records import Answer, Gate
from depute.pipeline import stored_work
from depute.pipeline.revisions.requester import RevisionRequester
from depute.pipeline.state.revision import Ask
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.runtime import gates
from depute.runtime.driver import Driver
from depute.runtime.startup import pinned
from depute.steering import dispatch
from depute.steering.run_ref import RunRef

Reply = Callable[[Gate], Answer]
RevisionRequest = Callable[[RevisionRequester], Coroutine[None, None, Ask]]


def answer(
    target: RunRef, wanted: str | None, reply: Reply, *, seen: str | None = None, no_run: bool = False
) -> Driver | None:
    """Answer a gate. Return None under `no_run`, or if another process drives the run and will see the answer."""
    gate = gates.pick(target.journal, target.id, wanted)
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    given = reply(gate)
    no_run = no_run or not dispatch.can_drive(target)
    driver = None if no_run or target.is_driven else dispatch.driver(target)
    dispatch.record(target, gate, given, seen)
    return None if no_run or target.is_driven else driver or dispatch.driver(target)


def revise(target: RunRef, change: RevisionRequest, *, reload: bool = False, no_run: bool = False) -> Driver | None:
    requester = stored_work.revision_requester(target.journal, _idle_work(target).id, target.location)
    with refusing():
        ask = asyncio.run(change(requester))
    if driver := _driver_if_needed(target, reload, no_run):
        roles = {"specifier": ask.needs_specifier, "planner": ask.needs_planner}
        driver.resources.probe(role for role, is_needed in roles.items() if is_needed)
    requester.record(ask)
    return None if no_run else driver


def step_in(target: RunRef, act: Callable[[TaskRecovery], None], *, reload: bool, no_run: bool) -> Driver | None:
    driver = _driver_if_needed(_idle_work(target), reload, no_run)
    with refusing():
        act(stored_work.task_recovery(target.journal, target.id, target.location))
    return None if no_run else driver


def _idle_work(target: RunRef) -> RunRef:
    target.require_work()
    target.require_idle()
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    dispatch.catch_up(target)
    return target


def _driver_if_needed(target: RunRef, reload: bool, no_run: bool) -> Driver | None:
    """The run's driver, if one is needed. `reload` needs one even under `no_run`: making it pins the new settings."""
    return dispatch.driver(target, reload=reload) if reload or not no_run else None
