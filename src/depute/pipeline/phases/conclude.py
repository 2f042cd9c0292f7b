"""Every landed task's commands once more, on the final tree. If that is red: one fix task, and then a question."""

from depute.journal.records import Question
from depute.pipeline import events
from depute.pipeline.evidence import CheckResult, listed
from depute.pipeline.outcome import Blocked, Done, Next, Outcome
from depute.pipeline.progress import TaskProgress
from depute.pipeline.results import Task
from depute.pipeline.work import Work
from depute.workspace.branch import Snapshot

FIX = "Try another fix, with a hint"
AGAIN = "Check again: I have mended it"
END = "End the work as failed"


async def conclude(work: Work) -> Outcome:
    progress = work.progress
    if progress.in_state("pending"):  # A person has reopened it meanwhile.
        return Next("build")
    red = [result for result in await _check_final_tree(work) if result.objects]
    fixes = [each for each in progress.tasks.values() if each.origin == "final"]
    faults = [f'On the final tree, the check "{each.name}" {each.outcome}.' for each in red]
    if failed := [each for each in progress.in_state("failed") if each not in fixes]:
        blocked = [each.task.id for each in progress.in_state("blocked")]
        reasons = [f"{each.task.id} failed: {each.reason}." for each in failed]
        return Blocked(" ".join([*reasons, *[f"That blocks {', '.join(blocked)}."] * bool(blocked), *faults]))
    if not red:
        for each in progress.in_state("failed"):
            await work.record(events.TaskSkipped(task=each.task.id), each.task.id)
        return Done()
    if not fixes and not progress.unmet:
        await _plan_a_fix(work, red)
        return Next("build")
    return await _ask(work, red, fixes, " ".join(faults))


async def _check_final_tree(work: Work) -> list[CheckResult]:
    async with work.stage("final"):
        tip = await work.branch.tip()
        whole = Snapshot(work.request.base, tip, await work.branch.tree(tip), patch="")
        commands = [command for each in work.progress.in_state("done") for command in each.task.verify]
        results = await work.checker.survey(whole, [*commands, *work.request.verify], slow=True)
        await work.record(events.FinalChecked(commit=tip, checks=results), f"{tip} {work.progress.fresh_starts}")
    return results


async def _ask(work: Work, red: list[CheckResult], fixes: list[TaskProgress], faults: str) -> Outcome:
    tried = f" {fixes[-1].task.id} did not mend that." if fixes else ""
    subject = {"detail": red[0].report(), "takes_note": [FIX]}
    question = Question("decision", faults + tried, [FIX, AGAIN, END], 1, needs_person=True, subject=subject)
    answer = await work.run.ask(question, red[0].tree)
    chosen = answer.option(question)
    hint = answer.hint(question)
    if chosen == END:
        return Blocked(faults)
    if chosen == AGAIN:
        await work.record(events.FreshStart())
    elif fixes and fixes[-1].state != "done":
        await work.record(events.TaskReopened(task=fixes[-1].task.id, hint=hint))
    else:
        await _plan_a_fix(work, red, hint)
    return Next("build")


async def _plan_a_fix(work: Work, red: list[CheckResult], hint: str = "") -> None:
    """It must turn them green, but for a suite that was red from the start."""
    hopeless = {result.command for result in work.progress.baseline if not result.ok and not result.own}
    description = [
        "Each task passed its checks when it landed, and with all of them together these fail. "
        "Find which later change broke them, and mend that without undoing what any task was for.",
        *(result.report() for result in red[:5]),
        *filter(None, [hint and f"The user adds: {hint}"]),
    ]
    task = Task(
        id=work.progress.new_ids(1)[0],
        title=f"Make {listed([result.name for result in red], 1)} pass again",
        description="\n\n".join(description),
        criteria=[],
        verify=[result.command for result in red if result.own or result.command not in hopeless],
    )
    await work.record(events.FixesPlanned(origin="final", tasks=[task]))
