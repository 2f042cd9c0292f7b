"""Looks for news on a pull request while its work waits: a comment, a push, a conflict, or its end."""

import asyncio
import time

from depute.forges.forge import CI, Feedback
from depute.journal.events import Noted
from depute.pipeline import summary
from depute.pipeline.pull_request import comments, sync
from depute.pipeline.state.outcome import Next, Outcome
from depute.pipeline.work import Work


async def ci_on(work: Work, head: str) -> CI:
    return (await work.remote.forge.ci(head)).without(work.settings.forge.ignore_checks)


class Lookout:
    """One wait of a work for other people. The pauses between looks grow, up to `watch_interval`."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._deadline = time.monotonic() + work.settings.forge.ci_wait
        self._pause = 0.25
        self._reason = ""
        self._base: str | None = None
        self.said: list[Feedback] = []
        """What had been said on the pull request at the latest look."""

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._deadline and not self._work.destination.watch

    async def news(self) -> Outcome | None:
        """Where the work has to go on, if anything has happened."""
        work, destination = self._work, self._work.destination
        if ending := await sync.ended_elsewhere(work):
            return ending
        head = await work.branch.tip()
        if not work.progress.delivery.is_published(head) or await work.remote.tip(destination.branch) != head:
            return Next("publish")
        self.said = await comments.everything(work)
        if await comments.unread(work, self.said):
            return Next("answer")
        if self._reason and (base := await work.remote.tip(destination.base_branch)) != self._base:
            self._base = base
            return Next("remediate") if await sync.conflicts_with_base(work) else None
        return None

    async def wait(self, reason: str) -> None:
        """Pause until the next look, and say why whenever the reason is new."""
        work = self._work
        work.merge_lock.give_up()
        if reason != self._reason:
            self._reason, note = reason, Noted(text=f"Pull request #{work.pull} waits: {reason}.", is_routine=True)
            await summary.write(work)
            await work.write(lambda change: change.add_event(note))
        self._pause = min(self._pause * 1.5, work.settings.forge.watch_interval)
        await asyncio.sleep(self._pause)
