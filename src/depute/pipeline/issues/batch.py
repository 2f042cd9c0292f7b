"""A batch: one work for each of many issues, under one budget. A stuck issue holds up only those that depend on it."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from graphlib import CycleError, TopologicalSorter

from depute.concurrency import stop
from depute.errors import DeputeError, Paused
from depute.forges.dependencies import depends_on
from depute.forges.forge import Forge, NotFound
from depute.journal.database import JournalError
from depute.journal.events import Noted
from depute.journal.summary import IssueRow, Summary
from depute.pipeline import start
from depute.pipeline.checks.guarded_files import lists
from depute.pipeline.issues import intake
from depute.pipeline.state.progress import Progress
from depute.runtime.ending import Ending
from depute.runtime.run import Run
from depute.runtime.slots import Slot
from depute.text import count, one_line
from depute.workspace.branches.branch import Branch

RETRY_SECONDS = 600
"""How often `--watch` tries a paused work again."""


class BatchOptions(intake.Options):
    """What the user asked `depute orchestrate` for."""

    issues: list[int]
    label: str | None = None


class IssueBatch:
    """Starts the work of each issue when its dependencies are closed, and keeps a row of status for each."""

    def __init__(self, run: Run, forge: Forge, batch: BatchOptions) -> None:
        self._run = run
        self._forge = forge
        self._options = batch
        stored = run.journal.run(run.id).issues
        self._rows = {row.issue: row if row.state == "done" else replace(row, state="pending") for row in stored}
        self._closed: set[int] = set()
        self._workers: dict[int, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(run.settings.limits.parallel)
        self._claims: dict[int, Collection[str]] = {}
        """The files that each issue plans to change, from when it starts building until its worker ends."""
        self._last_seen: dict[int, object] = {}

    async def carry_out(self) -> Ending:
        try:
            await self._take_in([*self._options.issues, *self._rows])
            while await self._start_ready() or await self._has_more_money() or self._options.watch:
                await self._wait()
        finally:
            await stop(*self._workers.values())
            await self._save()
        return self._ending()

    async def _take_in(self, numbers: Collection[int]) -> None:
        label = self._options.label
        labelled = await self._forge.labelled_issues(label) if label else []
        for issue in [*[await self._forge.issue(number) for number in dict.fromkeys(numbers)], *labelled]:
            row = self._rows.setdefault(issue.number, IssueRow(issue.number, one_line(issue.title, 72)))
            row.needs = [each for each in depends_on(issue.body, self._forge.address) if each != issue.number]
            if issue.state == "closed" and not row.work:
                row.state, row.outcome = "done", "was closed already"

    async def _start_ready(self) -> bool:
        """Start each issue whose dependencies are closed. Return whether any issue is being worked on."""
        cycles = _cycles({row.issue: row.needs for row in self._rows.values() if row.state != "done"})
        for row in [row for row in self._rows.values() if row.state in ("pending", "blocked")]:
            if waits := [f"#{number}" for number in row.needs if not await self._is_closed(number)]:
                row.state, row.outcome = "blocked", cycles.get(row.issue) or f"needs {', '.join(waits)}"
            elif row.issue not in self._workers:
                row.state, row.outcome = "pending", ""
                self._workers[row.issue] = asyncio.create_task(self._work_on(row))
        await self._save()
        return bool(self._workers)

    async def _is_closed(self, number: int) -> bool:
        row = self._rows.get(number)
        if number not in self._closed and not (row and row.state in ("pending", "running")):
            try:
                self._closed |= {number} if (await self._forge.issue(number)).state == "closed" else set()
            except (NotFound, Paused):
                return False
        return number in self._closed

    async def _wait(self) -> None:
        timeout = self._run.settings.forge.watch_interval if self._options.watch else None
        if self._workers:
            await asyncio.wait(self._workers.values(), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(timeout or 0)
        for number in [number for number, worker in self._workers.items() if worker.done()]:
            self._workers.pop(number).result()
            # A finished work may unblock a paused one. Gitea, for one, can refuse a merge until the base has moved.
            if self._rows[number].state == "done":
                self._retry_paused()
        if self._options.watch:
            await self._look_for_news()

    async def _look_for_news(self) -> None:
        try:
            await self._take_in([])
            for row in list(filter(self._may_have_news, self._rows.values())):
                seen = await self._signs_of(row)
                row.state = row.state if self._last_seen.get(row.issue) == seen else "pending"
                self._last_seen[row.issue] = seen
        except Paused as outage:
            await self._note(f"The forge can't be watched for now: {outage}")

    def _may_have_news(self, row: IssueRow) -> bool:
        if row.work and row.state == "done":
            return self._run.journal.run(row.work).summary.is_ready_to_merge
        return bool(row.work) and row.state in ("waiting", "paused")

    async def _signs_of(self, row: IssueRow) -> object:
        """A value that changes when a stopped work may be able to go on: a comment, a review, an answer, or time."""
        places = [row.issue, *([self._forge.address.number(row.pull)] if row.pull else [])]
        comments = [comment.id for number in places for comment in await self._forge.comments(number)]
        gates = [gate.id for gate in self._run.journal.gates(row.work or "", "open")]
        reviews = await self._forge.feedback(places[-1]) if row.pull else []
        state = (await self._forge.pull(places[-1])).state if row.pull else None
        return comments, reviews, state, gates, row.state == "paused" and time.time() // RETRY_SECONDS

    async def _has_more_money(self) -> bool:
        """If works have paused for lack of budget, ask for more at the batch's gate.

        Return whether any has restarted.
        """
        has_paused = any(row.state == "paused" for row in self._rows.values())
        if not (has_paused and self._run.budget.reached()):
            return False
        async with self._run.budget.request():
            self._retry_paused()
        return await self._start_ready()

    def _retry_paused(self) -> None:
        for row in self._rows.values():
            if row.state == "paused":
                row.state = "pending"

    async def _work_on(self, row: IssueRow) -> None:
        slot = Slot(self._slots)
        async with slot.held():
            try:
                await self._drive(row, slot)
            except JournalError:
                raise
            except (DeputeError, Paused) as error:
                row.state, row.outcome = "paused", one_line(str(error), 300)
            finally:
                self._claims.pop(row.issue, None)
        await self._note(f"#{row.issue} {row.state}: {row.outcome}")

    async def _drive(self, row: IssueRow, slot: Slot) -> None:
        journal, location = self._run.journal, self._run.location
        budget = journal.run(self._run.id).budget
        submitted = self._run.config.model_copy(deep=True) if self._run.host.is_worker else None
        options = self._options.model_copy(update={"watch": False})  # The batch watches for all of its works.
        taken = await intake.take(
            location, self._forge, row.issue, options, budget, config=submitted, host=self._run.host
        )
        row.work, row.state = taken.run, "running"
        await self._note(f"#{row.issue} is {row.work}: {row.title}")
        if (progress := Progress.of(journal, taken.run)).has_begun:
            self._claims[row.issue] = progress.planned_files
        driver = start.in_batch(taken, self._run, self._forge, partial(self._claim, row, slot))
        try:
            await Branch.of(location, taken.run).fetch(force=True)
            ending = await driver.drive()
        finally:
            await driver.resources.close()
        delivery = Progress.of(journal, taken.run).delivery
        if delivery.sub_issues:
            await self._take_in(delivery.sub_issues)
        row.state, row.outcome = ending.state, one_line(ending.reason, 300) or delivery.outcome
        row.pull = delivery.published.url if delivery.published else None

    async def _claim(self, row: IssueRow, slot: Slot, files: Collection[str]) -> None:
        """Wait for the issues that are changing any of these files, so as to build on their result."""
        while rivals := [
            number for number, theirs in self._claims.items() if number != row.issue and _overlap(files, theirs)
        ]:
            await self._note(f"#{row.issue} waits for #{rivals[0]}, which changes the same files")
            async with slot.lent():
                while rivals[0] in self._claims:
                    await asyncio.sleep(0.1)
        self._claims[row.issue] = files

    async def _note(self, text: str) -> None:
        await self._run.write(lambda change: change.add_event(Noted(text=text)))
        await self._save()

    async def _save(self) -> None:
        rows = [replace(row) for row in self._rows.values()]
        works = [self._run.journal.run(row.work) for row in self._rows.values() if row.work and row.state == "done"]
        is_in_doubt = any(work.summary.in_doubt for work in works)
        await self._run.write(lambda change: change.update(Summary, issues=rows, in_doubt=is_in_doubt))

    def _ending(self) -> Ending:
        left = [row for row in self._rows.values() if row.state != "done"]
        if not left:
            return Ending("done")
        is_lost = all(row.state in ("failed", "cancelled", "blocked") for row in left)
        cycles = _cycles({row.issue: row.needs for row in left})
        has_fault = any(row.state != "blocked" or row.issue in cycles for row in left)
        reason = f"{count(len(left), 'issue')} of {len(self._rows)} did not finish."
        return Ending("failed" if is_lost and has_fault else "paused", reason)


def _overlap(files: Collection[str], others: Collection[str]) -> bool:
    return any(lists(files, path) for path in others) or any(lists(others, path) for path in files)


def _cycles(needs: dict[int, list[int]]) -> dict[int, str]:
    """A description of the dependency cycle, for each issue that is in one."""
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        rest = _cycles({number: each for number, each in needs.items() if number not in cycle})
        return rest | dict.fromkeys(cycle, f"in a cycle: {' -> '.join(f'#{number}' for number in cycle)}")
    return {}
