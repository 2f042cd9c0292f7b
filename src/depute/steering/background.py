"""Runs for the dashboard and the MCP server. Each run is driven by a detached process, which outlives the server."""

import asyncio
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from depute import demo
from depute.errors import UsageError
from depute.jobs import start as jobs
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.store import Journal
from depute.pipeline.issues.follow_ups import PullOptions
from depute.pipeline.start import start_work
from depute.pipeline.state.request import WorkOptions
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.runtime.cancel import cancel_run, cancel_thread
from depute.runtime.driver import Driver
from depute.runtime.reporting.status import Status
from depute.steering import actions, dispatch, merging
from depute.steering.run_ref import RunRef
from depute.workspace.location import Location

# The shell exits at once and orphans the driver, so a client that kills its own child processes misses it.
_DETACHED = '"$@" </dev/null >>"$0" 2>&1 & echo $!'


class BackgroundRuns:
    """Starts and steers a repository's runs, each in a detached process. Bad input raises `UsageError`.

    Every method blocks and may start an event loop, so call it from a thread.
    """

    def __init__(self, location: Location) -> None:
        self.location = location
        self._journal: Journal | None = None

    @property
    def journal(self) -> Journal | None:
        """None until something has been run here."""
        self._journal = self._journal or Journal.existing(self.location.journal)
        return self._journal

    def target(self, run: str) -> RunRef:
        journal = self.journal or Journal.holding(run, self.location.journal)
        return RunRef(self.location, journal, journal.run(run).id)

    def statuses(self) -> list[Status]:
        """The status of every run, oldest first."""
        journal = self.journal
        return RunRef.statuses(self.location, journal, journal.runs()) if journal else []

    def start(self, options: WorkOptions, budget: float | None = None) -> RunRef:
        demo.refuse_other_work(self.location)
        driver = asyncio.run(start_work(self.location, options, budget))
        return self._carry_on(self.target(driver.run), driver)

    def answer(self, run: str, gate: str | None, reply: actions.Reply, seen: str | None = None) -> RunRef:
        """Answer a gate with a `reply` from `runtime.gates`: `approval`, `rejection` or `choice`.

        `seen` is the stamp of the requirement's edit that the person was shown, or empty if they were shown none.
        """
        target = self.target(run)
        return self._carry_on(target, actions.answer(target, gate, reply, seen=seen))

    def revise(self, run: str, words: str, *, auto: bool = False) -> RunRef:
        target = self.target(run)
        return self._carry_on(target, actions.revise(target, lambda requester: requester.revise(words.strip(), auto)))

    def overturn(self, run: str, decision: str, choice: str, *, auto: bool = False, literal: bool = False) -> RunRef:
        target = self.target(run)
        return self._carry_on(
            target,
            actions.revise(target, lambda requester: requester.overturn(decision, choice, auto, literal=literal)),
        )

    def resume(self, run: str, *, reload: bool = False) -> RunRef:
        target = self.target(run)
        target.require_idle()
        if not dispatch.can_drive(target):
            raise UsageError(f"{target.id} lives in a program of yours. Run that again to carry it on.")
        return self._carry_on(target, actions.resume(target, reload=reload))

    def cancel(self, run: str) -> RunRef:
        target = self.target(run)
        cancel_run(target.journal, target.id)
        return self._carry_on(target, None)

    def cancel_thread(self, run: str, thread: str) -> RunRef:
        target = self.target(run)
        cancel_thread(target.journal, target.id, thread)
        return target

    def step_in(self, run: str, act: Callable[[TaskRecovery], object], *, reload: bool = False) -> RunRef:
        """Retry or skip a task."""
        target = self.target(run)
        return self._carry_on(target, actions.step_in(target, act, reload=reload, no_run=False))

    def follow_up(self, run: str, thread: str | None, words: str) -> RunRef:
        """Continue a finished thread of a run that is not a work."""
        target = self.target(run)
        target.require_idle()
        return self._carry_on(target, jobs.send(target.journal, target.id, self.location, thread, words))

    def sync(self, run: str) -> RunRef:
        target = self.target(run)
        if (driver := actions.sync(target, None, auto=False)) is None:
            raise UsageError(f"{target.id} is level with its base already.")
        return self._carry_on(target, driver)

    def open_pull(self, run: str, options: PullOptions) -> RunRef:
        target = self.target(run)
        return self._carry_on(target, actions.open_pull(target, options))

    def merge(self, run: str, seen: str, *, squash: bool) -> str:
        """Merge a work, and say what happened. `seen` is the stamp of the `Ends` that the person was shown."""
        target = self.target(run)
        target.require_work()
        target.require_idle()
        dispatch.catch_up(target)
        if asyncio.run(merging.Ends.of(target)).stamp != seen:
            raise UsageError("The work or your current branch has changed since it was shown. Read it again first.")
        return asyncio.run(merging.merge_work(target, lambda *_: None, squash=squash))

    def _carry_on(self, target: RunRef, driver: Driver | None) -> RunRef:
        """Resume the run in a detached process.

        `driver` only shows that it can be driven: that process makes its own.
        """
        dispatch.refresh(target)
        if driver:
            driver.journal.database.close()
            pid = self._detach(target.id)
            with suppress(lease.Busy), changing(target.journal, target.id) as change:
                lease.reserve(change.connection, target.id, pid)
                change.set_run(state="running", reason="")
        return target

    def _detach(self, run: str) -> int:
        log = self.location.journal_folder / "logs" / f"{run}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        # -P keeps a folder called depute in the user's repository from being imported in our place.
        command = ["/bin/sh", "-c", _DETACHED, str(log), sys.executable, "-P", "-m", "depute", "resume", run]
        return int(subprocess.check_output(command, cwd=self.location.root, start_new_session=True))
