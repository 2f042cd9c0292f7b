"""Records a person's answer, revision or task recovery, and returns the driver that should carry the run on.

The driver is made before anything is recorded, so that a missing API key leaves the run as it was.
"""

import asyncio
from collections.abc import Callable, Coroutine

from depute.errors import refusing
from depute.journal.changes import changing
from depute.journal.records import Answer, Gate
from depute.pipeline import stored_work
from depute.pipeline.issues import follow_ups
from depute.pipeline.revisions.requester import RevisionRequester
from depute.pipeline.state.revision import Ask
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.pipeline.tasks.send import send as send_to_work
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
    requester = stored_work.revision_requester(target.journal, _work(target, idle=True).id, target.location)
    with refusing():
        ask = asyncio.run(change(requester))
    if driver := _driver_if_needed(target, reload, no_run):
        roles = {"specifier": ask.needs_specifier, "planner": ask.needs_planner}
        driver.resources.probe(role for role, is_needed in roles.items() if is_needed)
    requester.record(ask)
    return None if no_run else driver


def step_in(target: RunRef, act: Callable[[TaskRecovery], object], *, reload: bool, no_run: bool) -> Driver | None:
    """Retry or skip a task. Return None under `no_run`, or if another process drives the work and will see it."""
    _work(target, idle=reload)
    driver = None if target.is_driven else _driver_if_needed(target, reload, no_run)
    with refusing():
        act(stored_work.task_recovery(target.journal, target.id, target.location))
    return None if no_run or target.is_driven else driver or dispatch.driver(target)


def send(target: RunRef, text: str, task: str | None) -> str:
    """Send a message to a work's agents, and return a sentence that says who will read it."""
    target.require_work()
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    return send_to_work(target.journal, target.id, text, task)


def sync(target: RunRef, base: str | None, *, auto: bool) -> Driver | None:
    """Have a work bring in its moved base. Return None if there is nothing to bring in."""
    driver = dispatch.driver(_work(target, idle=True))
    with refusing():
        is_behind = asyncio.run(follow_ups.ask_for_sync(target.journal, target.id, target.location, base, auto))
    return driver if is_behind else None


def resume(target: RunRef, *, reload: bool = False) -> Driver | None:
    """The driver that carries a run on, or None if it is over. A work with an open pull request looks at it again."""
    record = target.journal.run(target.id)
    has_open_pull = record.state == "done" and record.summary.is_ready_to_merge
    if dispatch.is_over(target) and not has_open_pull:
        return None
    driver = dispatch.driver(target, reload=reload)
    if has_open_pull:
        with changing(target.journal, target.id) as change:
            follow_ups.take_up(change, target.journal, target.id)
    return driver


def open_pull(target: RunRef, options: follow_ups.PullOptions) -> Driver:
    """Have a work become a pull request, or take up the one that it has."""
    dispatch.driver(_work(target, idle=True))
    with refusing():
        asyncio.run(follow_ups.ask_for_pull(target.journal, target.id, target.location, options))
    return dispatch.driver(target)


def _work(target: RunRef, *, idle: bool) -> RunRef:
    target.require_work()
    if idle:
        target.require_idle()
    pinned.learn_secrets_of(target.journal, target.id, target.location)
    dispatch.catch_up(target)
    return target


def _driver_if_needed(target: RunRef, reload: bool, no_run: bool) -> Driver | None:
    """The run's driver, if one is needed. `reload` needs one even under `no_run`: making it pins the new settings."""
    return dispatch.driver(target, reload=reload) if reload or not no_run else None
