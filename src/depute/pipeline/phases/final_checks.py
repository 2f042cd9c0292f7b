"""The final checks: every check and task command, on the finished tree. A failure gets one fix task, then a gate."""

from depute.pipeline import fixes
from depute.pipeline.escalation import AGAIN, END, ask_about_fixes
from depute.pipeline.proof.suite import missing_tests
from depute.pipeline.pull_request import sync
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.tasks.old_tests import OldTests
from depute.pipeline.work import Work
from depute.workspace.branches.branch import Snapshot


async def conclude(work: Work) -> Outcome:
    progress = work.progress
    if progress.in_state("pending"):  # A person has reopened a task meanwhile.
        return Next("build")
    if await sync.as_asked(work) == "conflicts":
        return Next("remediate")

    red = [result for result in await _check_final_tree(work) if result.blocks_landing]
    faults = [f'On the final tree, the check "{each.name}" {each.outcome}.' for each in red]
    # A failed fix task is not a fault in itself, because the fault that it was meant to mend will show again.
    if failed := [each for each in progress.in_state("failed") if each.origin == "plan"]:
        blocked = [each.task.id for each in progress.in_state("blocked")]
        reasons = [f"{each.task.id} failed: {each.reason}." for each in failed]
        if blocked:
            reasons.append(f"That blocks {', '.join(blocked)}.")
        return Blocked(" ".join([*reasons, *faults]))
    if not red:
        return Next("publish" if work.request.destination else "review")
    if progress.rounds["final"] or progress.unmet:
        return await _ask(work, red, " ".join(faults))
    await work.record(fixes.for_final_tree(progress, red, ""))
    return Next("build")


async def _check_final_tree(work: Work) -> list[CheckResult]:
    async with work.stage("final"):
        tip = await work.branch.tip()
        commands = [*work.progress.commands, *work.user_commands]
        whole = await work.total_change(tip)
        results = await work.checker.run_all(whole, commands, slow=True)
        proving = [name for each in work.progress.in_state("done") for name in each.proving_tests]
        gone, edited = await missing_tests(work.branch, tip, proving), await _edited_into_passing(work, whole)
        checked = events.FinalChecked(commit=tip, checks=results, gone=gone, edited=edited)
        await work.record(checked, f"{tip} {work.progress.fresh_starts}")
    return results


async def _edited_into_passing(work: Work, whole: Snapshot) -> list[str]:
    """The user's commands that pass only because their tests were edited, perhaps across several tasks."""
    if not work.user_commands or work.request.new:
        return []
    return [each.command for each in await (await OldTests.of(work, whole, work.user_commands)).edited_into_passing()]


async def _ask(work: Work, red: list[CheckResult], faults: str) -> Outcome:
    tried = [each for each in work.progress.tasks.values() if each.origin == "final"][-1:]
    summary = " ".join([faults, *(f"{each.task.id} did not mend that." for each in tried)])
    chosen, hint = await ask_about_fixes(work, summary, red[0].report(), red[0].tree)
    if chosen == END:
        return Blocked(faults)
    if chosen == AGAIN:
        await work.record(events.FreshStart())
    elif tried and tried[0].state != "done":
        await work.record(events.TaskReopened(task=tried[0].task.id, hint=hint))
    else:
        await work.record(fixes.for_final_tree(work.progress, red, hint))
    return Next("build")
