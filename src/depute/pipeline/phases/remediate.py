"""The remediate phase: one round of fix tasks for a base conflict, review findings or a red CI. Then a gate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from depute.pipeline import fixes
from depute.pipeline.escalation import AGAIN, END, WAIVE, ask_about_fixes
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.work import Work
from depute.text import listed, one_line


@dataclass(frozen=True)
class _Trouble:
    """Something that stops the work, with a way to plan its fix."""

    origin: events.Origin
    summary: str
    detail: str
    plan: Callable[[str], events.FixesPlanned]
    """Plans the fix tasks, given a person's hint."""


async def remediate(work: Work) -> Outcome:
    # The head is stored, so that the gate's answer still applies if a person mends the branch before answering.
    progress, head = work.progress, await work.step("head", str, work.branch.tip)
    if progress.in_state("pending"):
        return Next("build")
    if progress.rounds["review"]:
        await _waive(work, [each.id for each in progress.review.having("open") if not each.reaches("high")], "auto")
    trouble = _trouble(work, head)
    if trouble is None:
        return Next("review")
    if not progress.rounds[trouble.origin]:
        await work.record(trouble.plan(""))
        return Next("build")
    return await _ask(work, trouble, head)


def _trouble(work: Work, head: str) -> _Trouble | None:
    progress = work.progress
    if (conflict := progress.delivery.conflict) and conflict.head == head:
        summary = f"The branch conflicts with its base in {listed(conflict.paths)}"
        return _Trouble("base", summary, "", partial(fixes.for_conflict, progress, conflict))
    if progress.review.covers(head) and (found := progress.review.having("open")):
        lines = [f"{each.id} {each.finding.severity}, {each.place}: {each.finding.summary}" for each in found]
        summary = "The review still finds:\n" + "\n".join(one_line(line, 300) for line in lines)
        return _Trouble("review", summary, found[0].finding.scenario, partial(fixes.for_findings, progress, found))
    if (ci := progress.delivery.ci) and ci.head == head and ci.failures:
        summary = f"CI is red in {listed(list(ci.failures))}"
        return _Trouble("ci", summary, "\n".join(ci.failures.values()), partial(fixes.for_ci, progress, ci))
    return None


async def _ask(work: Work, trouble: _Trouble, head: str) -> Outcome:
    failed = [each for each in work.progress.in_state("failed") if each.origin == trouble.origin]
    if unjudged := [each for each in failed if all(objection.is_the_engines for objection in each.objections)]:
        reason = f"The engine failed, and no fix was judged. {unjudged[0].task.id} failed: {unjudged[0].reason}."
        for each in unjudged:  # Reopened, so that the round continues when the work is resumed.
            await work.record(events.TaskReopened(task=each.task.id, hint=""), each.task.id)
        return Blocked(reason, resumable=True)
    summary = f"Its one round of fixes is spent. {trouble.summary}"
    chosen, hint = await ask_about_fixes(
        work, summary, trouble.detail, head, trouble.origin, waivable=trouble.origin == "review"
    )
    if chosen == END:
        return Blocked(f"{trouble.summary}.")
    if chosen == WAIVE:
        await _waive(work, [each.id for each in work.progress.review.having("open")], "user")
    elif chosen == AGAIN:
        await work.record(events.FindingsMended(findings=[each.id for each in work.progress.review.having("open")]))
        await work.record(events.FreshStart())
    else:
        await work.record(trouble.plan(hint))
    return Next("build")


async def _waive(work: Work, findings: list[str], by: str) -> None:
    if findings:
        await work.record(events.FindingsWaived(findings=findings, by=by), by)
