"""The merge queue. The tree that becomes the branch's tip is a tree on which the checks passed.

Tasks that are ready together are committed one on top of another, and share one run of the checks.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from depute.journal.scope import Scope
from depute.pipeline import events
from depute.pipeline.attempt import Attempt
from depute.pipeline.check_result import CheckResult, Objection, carried_over, objection_in
from depute.pipeline.proposing import propose
from depute.pipeline.work import Work
from depute.runtime.branches import Branches
from depute.workspace.branch import Snapshot


@dataclass(frozen=True)
class Landed:
    landed: Snapshot


@dataclass(frozen=True)
class Red:
    """The commit below it is green."""

    red: Snapshot
    checks: list[CheckResult]


@dataclass(frozen=True)
class Thinned:
    """It is green, but tests that ran below it no longer do, and nobody has been told of that."""

    thinned: Snapshot
    checks: list[CheckResult]


@dataclass(frozen=True)
class Rewritten:
    """A hook or the rebase has altered the changed lines, so the verdict on them is void."""

    rewritten: Snapshot
    parent: str


Landing = Landed | Red | Thinned | Rewritten | Objection


@dataclass
class _Entry:
    attempt: Attempt
    change: Snapshot
    made_on: str
    """Its parent, if `change` has been through the hooks. On that commit it can land as it is."""
    outcome: Landing | None = None


_Stack = Sequence[tuple[_Entry, Snapshot]]


class MergeQueue:
    def __init__(self, work: Work, tasks: Branches) -> None:
        self._work = work
        self._tasks = tasks
        self._entries: list[_Entry] = []
        self._round: asyncio.Task[None] | None = None

    async def submit(self, attempt: Attempt, change: Snapshot, made_on: str) -> Landing:
        # A crash may have fallen between the branch's move and its record.
        if (cleared := attempt.progress.cleared) and await self._work.branch.holds(cleared.commit):
            return Landed(cleared)
        entry = _Entry(attempt, change, made_on)
        self._entries.append(entry)
        if self._work.checker.seconds("land"):
            self._tasks.step_aside()
        while entry.outcome is None:
            if self._round is None or self._round.done():
                self._round = asyncio.create_task(self._land_a_batch())
            await self._round
        return entry.outcome

    async def leave(self) -> None:
        """Call before building again: a task gives up its place among the builders while it queues for slow checks."""
        await self._tasks.step_back()

    async def _land_a_batch(self) -> None:
        await self._wait_for_company()
        tip = await self._work.branch.tip()
        stack = await self._stacked_on(tip)
        green, results = await self._bisect(stack)
        if not green or await self._advance(tip, stack[:green], results[green]):
            for entry, proposal in stack[:green]:
                entry.outcome = Landed(proposal)
            for entry, proposal in stack[green : green + 1]:
                checks = results[green + 1]
                entry.outcome = Red(proposal, checks) if objection_in(checks) else Thinned(proposal, checks)
        self._entries = [entry for entry in self._entries if entry.outcome is None]

    async def _wait_for_company(self) -> None:
        """A task that is nearly ready would otherwise cost a whole run of the slow checks."""
        ready = {entry.attempt.task.id for entry in self._entries}
        holds_up = any(ready & set(each.task.depends_on) for each in self._work.progress.in_state("pending"))
        deadline = time.monotonic() + self._work.checker.seconds("land") * (0.25 if holds_up else 1)
        while len(self._entries) < self._tasks.unfinished and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def _stacked_on(self, tip: str) -> _Stack:
        """One that has trouble above another stays queued: the other may be the cause, and may not land."""
        stack: list[tuple[_Entry, Snapshot]] = []
        for entry in self._entries:
            parent, change = stack[-1][1].commit if stack else tip, entry.change
            proposal = change if entry.made_on == parent else await propose(entry.attempt, change, parent)
            if isinstance(proposal, Snapshot) and proposal.patch == change.patch:
                stack.append((entry, proposal))
            elif parent == tip:
                entry.outcome = Rewritten(proposal, tip) if isinstance(proposal, Snapshot) else proposal
        return stack

    async def _bisect(self, stack: _Stack) -> tuple[int, dict[int, list[CheckResult]]]:
        """How many of the stack can land, and the results at each height that was tried. The whole goes first."""
        results: dict[int, list[CheckResult]] = {}
        green, height, red = 0, len(stack), len(stack) + 1
        while height > green:
            commands = [command for entry, _ in stack[:height] for command in entry.attempt.task.verify]
            results[height] = await self._work.checker.examine_landing(
                _as_one(stack[0][1].base, stack[:height]), commands
            )
            green, red = (height, red) if _may_land(stack[:height], results[height]) else (green, height)
            height = (green + red) // 2
        return green, results

    async def _advance(self, tip: str, stack: _Stack, results: list[CheckResult]) -> bool:
        for entry, proposal in stack:
            attempt = entry.attempt
            own = await self._work.checker.bearing_on(proposal, attempt.task.verify, results)
            own = carried_over(own, attempt.progress.checks)
            with Scope.fixed("cleared", attempt.scope.key, proposal.commit, stack[-1][1].tree).entered():
                await attempt.record(events.AttemptCleared, snapshot=proposal, checks=own)
        return await self._work.branch.advance(_as_one(tip, stack))


def _may_land(stack: _Stack, results: list[CheckResult]) -> bool:
    is_flagged = any(entry.attempt.progress.flags for entry, _ in stack)
    return not any(result.objects or (result.lost and not is_flagged) for result in results)


def _as_one(base: str, stack: _Stack) -> Snapshot:
    top = stack[-1][1]
    return Snapshot(base, top.commit, top.tree, patch="")
