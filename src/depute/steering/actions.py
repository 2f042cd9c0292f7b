"""A person's word on a run. Each records it, and returns the driver that can carry the run on, if there is to be one.

The preflight comes first, so that a missing key leaves the run as it was.
"""

import asyncio
from collections.abc import Callable, Coroutine

from depute.errors import UsageError
from depute.journal.records import Answer, Gate
from depute.pipeline import works
from depute.pipeline.revising.asking import Asking
from depute.pipeline.revising.revision import Ask
from depute.runtime import gates
from depute.runtime.driver import Driver
from depute.steering import procedures
from depute.steering.target import Target

Reply = Callable[[Gate], Answer]
ChangeOfMind = Callable[[Asking], Coroutine[None, None, Ask]]


def answer(
    target: Target, wanted: str | None, reply: Reply, *, seen: str | None = None, no_run: bool = False
) -> Driver | None:
    """None if another process drives it, and will see the answer."""
    gate = gates.pick(target.journal, target.id, wanted)
    given = reply(gate)
    no_run = no_run or not procedures.can_drive(target)
    driver = None if no_run or target.is_driven else procedures.driver(target)
    procedures.record(target, gate, given, seen)
    return None if no_run or target.is_driven else driver or procedures.driver(target)


def revise(target: Target, change: ChangeOfMind, *, reload: bool = False, no_run: bool = False) -> Driver | None:
    if not target.is_work:
        raise UsageError(f"{target.id} is not a work, and has no requirement. `depute send` gives it a follow-up.")
    target.require_idle()
    procedures.catch_up(target)
    asking = works.asking(target.journal, target.id, target.location)
    ask = asyncio.run(change(asking))
    driver = procedures.driver(target, reload=reload) if reload or not no_run else None
    if driver:
        driver.staff.probe(["specifier"] * ask.needs_specifier + ["planner"] * ask.needs_planner)
    asking.record(ask)
    return None if no_run else driver
