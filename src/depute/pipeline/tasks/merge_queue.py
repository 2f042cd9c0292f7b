"""The merge queue. The tree that becomes the branch's tip is a tree on which the checks passed.

Tasks that are ready together are committed one on top of another, and each commit has its quick checks on its own
tree. They then share one run of all their commands and of the slow checks.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from depute.journal.scope import Scope
from depute.journal.tagged import Tagged
from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult, Objection, carried_over, objection_in
from depute.pipeline.tasks.commit import propose
from depute.pipeline.work import Work
from depute.runtime.parallel import ParkableTaskGroup
from depute.workspace.branches.branch import Snapshot


@dataclass(frozen=True)
class Landed:
    """The commit is on the branch."""

    landed: Snapshot


@dataclass(frozen=True)
class ChecksFailed:
    """The commit fails its checks, while the commit below it passes."""

    red: Snapshot
    checks: list[CheckResult]


@dataclass(frozen=True)
class LostTests:
    """The commit passes, but it stops tests from running that its attempt was not known to remove."""

    thinned: Snapshot
    checks: list[CheckResult]


@dataclass(frozen=True)
class Rewritten:
    """A hook or a rebase has altered the change or a check's result, so the change must be judged again."""

    rewritten: Snapshot
    parent: str
    """The commit on which the change can land as it is. Empty if the change must be committed again."""


Landing = Annotated[
    Landed | ChecksFailed | LostTests | Rewritten | Objection,
    Tagged(landed=Landed, checks_failed=ChecksFailed, tests_lost=LostTests, rewritten=Rewritten, objection=Objection),
]


@dataclass
class _Entry:
    """A change that waits in the queue."""

    attempt: Attempt
    change: Snapshot
    made_on: str
    """The parent of `change`, if it has been through the hooks. On that commit, it can land as it is."""
    outcome: Landing | None = None


@dataclass(frozen=True)
class _Checked:
    """A stacked commit that has passed its quick checks, with their results."""

    entry: _Entry
    proposal: Snapshot
    checks: list[CheckResult]


_Stack = Sequence[tuple[_Entry, Snapshot]]


class MergeQueue:
    """Lands the changes of a work's tasks, in batches, one batch at a time."""

    def __init__(self, work: Work, tasks: ParkableTaskGroup) -> None:
        self._work = work
        self._tasks = tasks
        self._entries: list[_Entry] = []
        self._round: asyncio.Task[None] | None = None

    async def submit(self, attempt: Attempt, change: Snapshot, made_on: str) -> Landing:
        # A crash may have come after the branch moved and before that was recorded.
        if (cleared := attempt.state.cleared) and await self._work.branch.holds(cleared.commit):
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
        """Take back a builder's slot, which a task gives up while it waits for slow checks. Call before building."""
        await self._tasks.step_back()

    async def _land_a_batch(self) -> None:
        """Land the commits below the first faulty one, and send that one back. Those above it stay queued.

        The lowest commit either lands or is sent back, so every round shortens the queue.
        """
        await self._wait_for_other_tasks()
        tip = await self._work.branch.tip()
        stack = await self._stacked_on(tip)
        checked, fault = await self._check_each(stack)
        green, shared = await self._bisect(checked)
        if green < len(checked):
            fault = _shared_fault(checked[: green + 1], shared[green + 1])
        if not green or await self._advance(tip, checked[:green], shared):
            for each in checked[:green]:
                each.entry.outcome = Landed(each.proposal)
            if fault:
                faulty, _ = stack[green]
                faulty.outcome = fault
        self._entries = [entry for entry in self._entries if entry.outcome is None]

    async def _wait_for_other_tasks(self) -> None:
        """Wait a while for other tasks to join the batch, since each batch costs a whole run of the slow checks."""
        ready = {entry.attempt.task.id for entry in self._entries}
        holds_up = any(ready & set(each.task.depends_on) for each in self._work.progress.in_state("pending"))
        deadline = time.monotonic() + self._work.checker.seconds("land") * (0.25 if holds_up else 1)
        while len(self._entries) < self._tasks.unfinished and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def _stacked_on(self, tip: str) -> _Stack:
        """Commit the queued changes one on top of another.

        A change that has trouble on top of another stays queued, because that other may be the cause and may not land.
        """
        stack: list[tuple[_Entry, Snapshot]] = []
        for entry in self._entries:
            parent, change = stack[-1][1].commit if stack else tip, entry.change
            proposal = change if entry.made_on == parent else await propose(entry.attempt, change, parent)
            if isinstance(proposal, Snapshot) and proposal.patch == change.patch:
                stack.append((entry, proposal))
            elif parent == tip:
                entry.outcome = Rewritten(proposal, tip) if isinstance(proposal, Snapshot) else proposal
        return stack

    async def _check_each(self, stack: _Stack) -> tuple[list[_Checked], Landing | None]:
        """Run each commit's quick checks on its own tree, up to the first fault."""
        checked: list[_Checked] = []
        for entry, proposal in stack:
            checks = await self._work.checker.run_all(proposal, entry.attempt.task.verify, slow=False)
            if fault := _own_fault(entry.attempt, proposal, checks):
                return checked, fault
            if self._claims_too_much(entry.attempt, checks):
                return checked, Rewritten(proposal, parent="")
            checked.append(_Checked(entry, proposal, checks))
        return checked, None

    def _claims_too_much(self, attempt: Attempt, checks: list[CheckResult]) -> bool:
        """Whether the commit's trailers list a check that is not green on it, as when the branch has turned red."""
        quick = [result for result in attempt.state.checks if not self._work.checker.is_slow(result)]
        green = {result.command for result in checks if result.is_green}
        return any(result.is_green and result.command not in green for result in quick)

    async def _bisect(self, stack: Sequence[_Checked]) -> tuple[int, dict[int, list[CheckResult]]]:
        """Find how many commits of the stack can land, trying them all first. Also return the results by height."""
        results: dict[int, list[CheckResult]] = {}
        green, height, red = 0, len(stack), len(stack) + 1
        while height > green:
            commands = [command for each in stack[:height] for command in each.entry.attempt.task.verify]
            whole = _as_one(stack[0].proposal.base, stack[:height])
            results[height] = await self._work.checker.run_before_landing(whole, commands)
            green, red = (height, red) if self._may_land(stack[:height], results[height]) else (green, height)
            height = (green + red) // 2
        return green, results

    def _may_land(self, stack: Sequence[_Checked], results: list[CheckResult]) -> bool:
        """Whether the stack can land. Only a lone commit may lose slow tests, since a batch hides which one did."""
        lost_slow_tests = any(result.lost for result in results if self._work.checker.is_slow(result))
        return not (_shared_fault(stack, results) or (lost_slow_tests and len(stack) > 1))

    async def _advance(self, tip: str, stack: Sequence[_Checked], shared: dict[int, list[CheckResult]]) -> bool:
        for height, each in enumerate(stack, start=1):
            attempt, proposal = each.entry.attempt, each.proposal
            slow = await self._work.checker.bearing_on(proposal, shared.get(height, []), is_alone=height == 1)
            own = carried_over(each.checks + slow, attempt.state.checks)
            with Scope.fixed("cleared", attempt.scope.key, proposal.commit, stack[-1].proposal.tree).entered():
                await attempt.record(events.AttemptCleared, snapshot=proposal, checks=own)
        return await self._work.branch.advance(_as_one(tip, stack))


def _own_fault(attempt: Attempt, proposal: Snapshot, checks: list[CheckResult]) -> ChecksFailed | LostTests | None:
    """What is wrong with a commit, going by results that compare it with its own parent."""
    if objection_in(checks):
        return ChecksFailed(proposal, checks)
    lost = Counter(name for result in checks for name in result.lost)
    return LostTests(proposal, checks) if lost - Counter(attempt.state.lost) else None


def _shared_fault(stack: Sequence[_Checked], results: list[CheckResult]) -> ChecksFailed | LostTests | None:
    """The top commit's fault in a run that the stack shared, given that the commits below it can land.

    Lost tests count only against a commit that ran alone. Any other stays queued, and is the lowest in the next batch.
    """
    top = stack[-1]
    if len(stack) == 1:
        return _own_fault(top.entry.attempt, top.proposal, results)
    return ChecksFailed(top.proposal, results) if objection_in(results) else None


def _as_one(base: str, stack: Sequence[_Checked]) -> Snapshot:
    top = stack[-1].proposal
    return Snapshot(base, top.commit, top.tree, patch="")
