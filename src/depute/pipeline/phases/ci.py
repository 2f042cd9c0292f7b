"""The CI phase: waits for the forge's CI on the pull request. If CI says nothing in time, the work pauses."""

import asyncio
import time

from depute.errors import Paused
from depute.forges.forge import CI
from depute.pipeline.pull_request import comments, lookout, sync
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Done, Next, Outcome
from depute.pipeline.work import Work
from depute.text import listed

LONGEST_PAUSE = 20


async def ci(work: Work) -> Outcome:
    head = await work.branch.tip()
    if not work.progress.delivery.is_published(head):
        return Next("publish")
    if await sync.conflicts_with_base(work):  # A forge may run no CI on a pull request that conflicts.
        return Next("remediate")
    if work.settings.forge.require_ci:
        async with work.stage("ci"):
            report = await _verdict(work, head)
        if report is None:
            return Next("publish")
        failures = {job.name: job.report for job in report.failures}
        await work.record(events.CiReported(head=head, failures=failures), f"{head} {report.state}")
        if failures:
            return Next("remediate")
    if work.destination.merge:
        return Next("merge")
    if await comments.unread(work):
        return Next("answer")
    return Next("watch") if work.destination.watch else Done()


async def _verdict(work: Work, head: str) -> CI | None:
    """Wait for CI's result. Return None if the pull request changes meanwhile.

    Jobs report one by one, so a green result counts only when two polls in a row agree.
    """
    wait = work.settings.forge.ci_wait
    deadline, pause, before = time.monotonic() + wait, 0.25, None
    while await work.remote.still_stands(work.pull, head):
        report = await lookout.ci_on(work, head)
        if report.state == "red" or (report.state == "green" and report == before):
            return report
        if report.state != "green" and time.monotonic() > deadline:
            silence = "has not finished" if report.jobs else "has reported nothing"
            if cancelled := [job.name for job in report.jobs if job.state == "cancelled"]:
                silence = f"has not run the cancelled {listed(cancelled)} again"
            raise Paused(
                f"After {wait:g} s, CI {silence} on {head[:8]}, so pull request #{work.pull} is not merged. "
                "Resume to wait again. With no CI, set require_ci = false in [forge], and resume with --reload."
            )
        await asyncio.sleep(min(pause, max(deadline - time.monotonic(), 0.25)))
        pause, before = min(pause * 1.5, LONGEST_PAUSE), report
    return None
