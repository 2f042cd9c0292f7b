"""Progress on standard error: a live tree in a terminal, and plain lines anywhere else."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text
from rich.tree import Tree

from depute.cli import report
from depute.cli.stream import Stream, as_line
from depute.cli.terminal import dim, echo
from depute.journal.database import JournalError
from depute.steering.formatting import elapsed, spend
from depute.steering.run_ref import RunRef
from depute.text import one_line

_NOT_PROGRESS = {"message", "thread_changed", "run_changed"}
_ABOVE_THE_TREE = {
    "noted",
    "wait_begun",
    "degraded",
    "provider_paused",
    "gate_answered",
    "revision_approved",
    "revision_dropped",
    "attempt_refused",
    "task_landed",
    "task_failed",
    "attempt_flagged",
    "fixes_planned",
    "reviewed",
    "investigated",
    "published",
    "ci_reported",
    "pull_merged",
    "comments_read",
    "comment_answered",
}


class Display:
    """Shows a run's events and the state of its tasks and threads while the run is driven."""

    def __init__(self, target: RunRef) -> None:
        self._target = target
        self._stream = Stream(target, after=_last_seen(target))
        self._started = time.time()
        self._console = Console(stderr=True)
        self._live: Live | None = None
        self._hidden = False
        self._is_cut_off = False

    async def keep_current(self) -> None:
        try:
            while True:
                if not self._hidden:
                    self._keep_up()
                await asyncio.sleep(0.25)
        finally:
            self._clear()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Leave the terminal to a prompt. What happens meanwhile is printed afterwards."""
        self._clear()
        self._hidden = True
        try:
            yield
        finally:
            self._hidden = False

    def _keep_up(self) -> None:
        """Update the display. If the journal is down, as a cluster's may be, say so once and keep trying."""
        try:
            self._update()
        except JournalError as error:
            if not self._is_cut_off:
                self._console.print(Text(one_line(str(error), 400)))
            self._is_cut_off = True
        else:
            self._is_cut_off = False

    def _update(self) -> None:
        self._print_events()
        if self._console.is_interactive:
            if self._live is None:
                self._live = Live(
                    console=self._console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
                )
                self._live.start()
            self._live.update(self._tree(), refresh=True)

    def _clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        with suppress(JournalError):
            self._print_events()

    def _print_events(self) -> None:
        for record in self._stream.new():
            if not self._console.is_interactive and record.type not in _NOT_PROGRESS:
                echo(as_line(record), err=True)
            elif record.type in _ABOVE_THE_TREE:
                self._console.print(Text.from_ansi(as_line(record)))

    def _tree(self) -> Tree:
        status = self._target.status
        totals = f"{elapsed(self._started, None)} · {spend(status.usage)}"
        tree = Tree(_line(f"{report.heading(status)}  {dim(totals)}"), guide_style="dim")
        if rows := status.run.summary.rows:
            tree.add(_line(report.progress_bar(rows)))
        room = max(self._console.height - 4, 4)
        at_work_first = sorted(status.run.issues, key=lambda row: row.state != "running")
        for line in report.issue_table(at_work_first[:room]):
            tree.add(_line(line))
        unfinished = self._target.journal.threads(status.run.id, "running", "waiting", "queued")
        threads = sorted(unfinished, key=lambda thread: thread.state == "queued")[:room]
        # When they don't all fit, the tasks that are under way are the ones to see.
        by_interest = sorted(status.tasks, key=lambda task: task.state not in ("running", "waiting"))
        shown = {task.id for task in by_interest[: max(room - len(threads), room // 2)]}
        nodes = {task.id: tree.add(_line(report.task_line(task))) for task in status.tasks if task.id in shown}
        for thread in threads:
            nodes[thread.id] = nodes.get(thread.parent or thread.task or "", tree).add(
                _line(report.thread_line(thread))
            )
        if left_out := len(status.tasks) - len(shown):
            tree.add(_line(dim(f"and {left_out} more")))
        return tree


def _last_seen(target: RunRef) -> int:
    """The last event that an earlier driver showed. Later ones, such as startup notes, are still to be shown."""
    stops = target.journal.events(target.id, only=["run_changed"])
    return stops[-1].seq if stops else 0


def _line(styled: str) -> Text:
    return Text.from_ansi(styled, no_wrap=True, overflow="ellipsis")
