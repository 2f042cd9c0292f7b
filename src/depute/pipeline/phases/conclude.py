"""Every landed task's commands once more, on the final tree. If that is red: one fix task, and then a question."""

from depute.pipeline import events, fixes
from depute.pipeline.check_result import CheckResult
from depute.pipeline.escalation import AGAIN, END, hand_over
from depute.pipeline.outcome import Blocked, Next, Outcome
from depute.pipeline.work import Work


async def conclude(work: Work) -> Outcome:
    progress = work.progress
    if progress.in_state("pending"):  # A person has reopened it meanwhile.
        return Next("build")
    red = [result for result in await _check_final_tree(work) if result.objects]
    faults = [f'On the final tree, the check "{each.name}" {each.outcome}.' for each in red]
    # A fix that failed is no fault by itself: what it was meant to mend will show again.
    if failed := [each for each in progress.in_state("failed") if each.origin == "plan"]:
        blocked = [each.task.id for each in progress.in_state("blocked")]
        reasons = [f"{each.task.id} failed: {each.reason}." for each in failed]
        return Blocked(" ".join([*reasons, *[f"That blocks {', '.join(blocked)}."] * bool(blocked), *faults]))
    if not red:
        return Next("publish" if work.request.issue else "review")
    work.turn_to_merge.give_up()
    if progress.rounds["final"] or progress.unmet:
        return await _ask(work, red, " ".join(faults))
    await work.record(fixes.for_final_tree(progress, red, ""))
    return Next("build")


async def _check_final_tree(work: Work) -> list[CheckResult]:
    async with work.stage("final"):
        tip = await work.branch.tip()
        commands = [*work.progress.commands, *work.verify]
        results = await work.checker.survey(await work.whole(tip), commands, slow=True)
        await work.record(events.FinalChecked(commit=tip, checks=results), f"{tip} {work.progress.fresh_starts}")
    return results


async def _ask(work: Work, red: list[CheckResult], faults: str) -> Outcome:
    tried = [each for each in work.progress.tasks.values() if each.origin == "final"][-1:]
    summary = " ".join([faults, *(f"{each.task.id} did not mend that." for each in tried)])
    chosen, hint = await hand_over(work, summary, red[0].report(), red[0].tree)
    if chosen == END:
        return Blocked(faults)
    if chosen == AGAIN:
        await work.record(events.FreshStart())
    elif tried and tried[0].state != "done":
        await work.record(events.TaskReopened(task=tried[0].task.id, hint=hint))
    else:
        await work.record(fixes.for_final_tree(work.progress, red, hint))
    return Next("build")
