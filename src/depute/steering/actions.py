"""A person's word on a run. Each records it, and returns the driver that can carry the run on, if there is to be one.

The preflight comes first, so that a missing key leaves the run as it was.
"""

import asyncio
from collections.abc import Callable, Coroutine

from depute.errors import refusing
from depute.journal.records import Answer, Gate
from depute.pipeline import start
from depute.pipeline.revisions.requester import RevisionRequester
from depute.pipeline.state.revision import Ask
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.runtime import gates
from depute.runtime.driver import Driver
from depute.runtime.startup import pinned
from depute.steering import dispatch
from depute.steering.run_ref import RunRef

Reply = Callable[[Gate], Answer]
ChangeOfMind = Callable[[RevisionRequester], Coroutine[None, None, Ask]]


def answer(
    target: RunRef, wanted: str | None, reply: Reply, *, seen: str | None = None, no_run: bool = False
) -> Driver | None:
    """None if another process drives it, and will see the answer."""
    gate = gates.pick(target.journal, target.id, wanted)
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    given = reply(gate)
    no_run = no_run or not dispatch.can_drive(target)
    driver = None if no_run or target.is_driven else dispatch.driver(target)
    dispatch.record(target, gate, given, seen)
    return None if no_run or target.is_driven else driver or dispatch.driver(target)


def revise(target: RunRef, change: ChangeOfMind, *, reload: bool = False, no_run: bool = False) -> Driver | None:
    requester = start.revision_requester(target.journal, _idle_work(target).id, target.location)
    with refusing():
        ask = asyncio.run(change(requester))
    if driver := _proven_driver(target, reload, no_run):
        roles = {"specifier": ask.needs_specifier, "planner": ask.needs_planner}
        driver.resources.probe(role for role, is_needed in roles.items() if is_needed)
    requester.record(ask)
    return None if no_run else driver


def step_in(target: RunRef, act: Callable[[TaskRecovery], None], *, reload: bool, no_run: bool) -> Driver | None:
    driver = _proven_driver(_idle_work(target), reload, no_run)
    with refusing():
        act(start.task_recovery(target.journal, target.id, target.location))
    return None if no_run else driver


def _idle_work(target: RunRef) -> RunRef:
    target.require_work()
    target.require_idle()
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    dispatch.catch_up(target)
    return target


def _proven_driver(target: RunRef, reload: bool, no_run: bool) -> Driver | None:
    """Making one is what adopts changed settings."""
    return dispatch.driver(target, reload=reload) if reload or not no_run else None
