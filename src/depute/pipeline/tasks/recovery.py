"""What a person can do about a task that did not land: try again, mend it themselves, or go on without it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from depute.config import Settings
from depute.errors import UsageError
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.events import Event
from depute.journal.store import Journal
from depute.pipeline.state import events
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.role_results import Criterion
from depute.pipeline.state.task import TaskProgress
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import Git, readable
from depute.workspace.location import Location, locate
from depute.workspace.worktrees import opened
from depute.workspace.worktrees.checkouts import capture_checkout
from depute.workspace.worktrees.pool import Pool


@dataclass(frozen=True)
class Opened:
    """A worktree that was opened for a person, with things that they should know about it."""

    folder: Path
    remarks: list[str]


class TaskRecovery:
    """A person's actions on the tasks of a work. Each is only recorded, for the work's driver to act on."""

    def __init__(self, journal: Journal, run: str, location: Location, settings: Settings) -> None:
        self._journal = journal
        self._run = run
        self._location = location
        self._settings = settings
        self._branch = Branch.of(location, run)
        self._progress = Progress.of(journal, run)
        # Making the pool repairs the opened folders of a repository that has moved, so it is not made lazily.
        self._pool = Pool(location, run + opened.POOL_SUFFIX, settings)

    def retry(self, task: str | None, note: str) -> None:
        """Reopen the task, or with none named every stuck task, or else every task that was stopped midway.

        If there is no such task, reopen the phase that failed or was stopped.
        """
        tasks = self._progress.tasks.values()
        stuck = list(filter(self._needs_a_person, tasks)) or list(filter(self._was_stopped, tasks))
        chosen = [self._stuck(task)] if task else stuck
        state = self._journal.run(self._run).state
        if not chosen and state not in ("failed", "cancelled"):
            raise UsageError(f"{self._run} has no failed task. `depute status {self._run}` says what it needs.")
        new: list[Event] = [events.TaskReopened(task=each.task.id, hint=note) for each in chosen]
        if note and not chosen and state == "cancelled":  # The agent that was stopped has had its brief already.
            new.append(events.MessageSent(text=note))
        hint = note if not chosen and state == "failed" else ""
        self._record(chosen, [*new, events.FreshStart(), events.WorkReopened(hint=hint)])

    async def submit(self, task: str, folder: Path, note: str) -> None:
        """Offer the files in `folder` as the task's next attempt."""
        each = self._stuck(task)
        change = await self._saved(each, folder)
        reopened = events.TaskReopened(task=each.task.id, hint=note, submitted=change)
        self._record([each], [reopened, events.FreshStart(), events.WorkReopened()])

    def skip(self, task: str) -> list[Criterion]:
        """Go on without the task. Return the criteria that stay unmet."""
        each = self._progress.task_named(task, self._run)
        if each.state in ("done", "removed"):
            raise UsageError(f"{each.task.id} is {each.state}, so there is nothing to skip.")
        if each.state == "running" and not (
            self._gates_of([each]) or self._needs_a_person(each) or self._was_stopped(each)
        ):
            raise UsageError(f"{each.task.id} is under way. Let it end, or stop it with `depute cancel {self._run}`.")
        self._record([each], [events.TaskSkipped(task=each.task.id), events.WorkReopened()])
        assert self._progress.requirement
        return [criterion for criterion in self._progress.requirement.criteria if criterion.id in each.task.criteria]

    async def open(self, task: str) -> Opened:
        """Make a worktree with the task's last attempt on the branch's tip, or return the one that is open already."""
        each = self._progress.task_named(task, self._run)
        saved = next(
            (attempt.snapshot for attempt in reversed(each.attempts[each.built_from :]) if attempt.snapshot), None
        )
        owner = f"{each.task.id} after attempt {len(each.attempts)}"
        remarks = [last.left_out.report for last in each.attempts[-1:] if last.left_out.what]
        pool = self._pool
        # A folder whose owner is not recorded would be taken as free, and reset with a person's files in it.
        pool.worktrees = [worktree for worktree in pool.worktrees if worktree.owner or not worktree.folder.exists()]
        async with pool.borrow("agent", await self._branch.tip(), owner) as worktree:
            if worktree.owner is None:
                if saved and saved.patch and (conflicts := await worktree.apply(saved.commit)):
                    remarks.append(f"These conflict with what has landed since: {', '.join(map(readable, conflicts))}.")
                await worktree.prepare()
                if failed := worktree.setup_failure:
                    remarks.append(f"The setup command failed there ({failed.ending}).")
                worktree.assign(owner)
            elif not all(os.path.lexists(worktree.folder / path) for path in worktree.installed):
                remarks.append(f"What `setup` made there has been removed. Run: {self._settings.workspace.setup}")
        return Opened(worktree.folder, remarks)

    async def _saved(self, each: TaskProgress, folder: Path) -> Snapshot:
        theirs = locate(folder) if folder.is_dir() else None
        if theirs is None or theirs.git_dir != self._location.git_dir:
            raise UsageError(
                f"{folder} is not a checkout of this repository. `depute open {self._run} {each.task.id}` makes one."
            )
        found = await Git(theirs.root).try_run("merge-base", "HEAD", await self._branch.tip())
        if found.code:
            raise UsageError(f"What is checked out in {folder} shares no history with {self._branch.name}.")
        tree = await capture_checkout(theirs.root, self._location, self._settings, found.stdout.strip())
        name = f"{each.task.id}/attempt-{len(each.attempts) + 1}"
        return await self._branch.save_tree(name, tree, found.stdout.strip())

    def _stuck(self, task: str) -> TaskProgress:
        each = self._progress.task_named(task, self._run)
        if not (self._needs_a_person(each) or self._was_stopped(each) or each.skipped):
            state = f"{each.state} ({each.reason})" if each.state == "blocked" else each.state
            advice = "Only a task that failed, was stopped or was skipped can be tried again."
            raise UsageError(f"{each.task.id} is {state}. {advice}")
        return each

    def _needs_a_person(self, each: TaskProgress) -> bool:
        """Whether the task has failed, or has used up its attempts and the work waits or was aborted there."""
        was_aborted = self._journal.run(self._run).state == "cancelled"
        return each.state == "failed" or (each.was_refused and (was_aborted or bool(self._gates_of([each]))))

    def _was_stopped(self, each: TaskProgress) -> bool:
        """Whether the work was cancelled in the middle of an attempt that can't have reached the branch."""
        is_under_way = each.state == "running" and not each.attempts[-1].cleared
        return is_under_way and self._journal.run(self._run).state == "cancelled"

    def _gates_of(self, tasks: Sequence[TaskProgress]) -> list[str]:
        names = {each.task.id for each in tasks}
        return [gate.id for gate in self._journal.gates(self._run, "open") if gate.question.task in names]

    def _record(self, tasks: Sequence[TaskProgress], new: Sequence[Event]) -> None:
        if self._progress.revisions.pending:
            raise UsageError(f"A revision of {self._run} is undecided. Approve or reject that first.")
        with changing(self._journal, self._run) as change:
            self._progress.catch_up(self._journal, self._run)
            if is_driven := lease.is_held(self._journal, self._run):
                self._require_build_phase(tasks)
            change.keep_gates({gate.id for gate in self._journal.gates(self._run, "open")} - set(self._gates_of(tasks)))
            for event in new:
                self._progress.record(change, event)
            if not is_driven:
                change.set_state("paused", "A person has stepped in.")

    def _require_build_phase(self, tasks: Sequence[TaskProgress]) -> None:
        """Refuse unless the driver is sure to see the change. It looks for one whenever another task ends."""
        for each in tasks:
            if not (self._needs_a_person(each) or each.skipped or each.state == "blocked"):
                raise UsageError(f"{each.task.id} has not failed, and {self._run} is running. Cancel the work first.")
        if not [each for each in self._progress.in_state("running") if each not in tasks]:
            raise UsageError(f"{self._run} is about to stop, with no other task under way. Try again when it has.")
