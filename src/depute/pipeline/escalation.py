"""Escalation: the questions for a person when a task's attempts, or a work's rounds of fixes, have run out."""

from depute.journal.records import Question
from depute.journal.scope import Scope
from depute.pipeline.state import events
from depute.pipeline.state.role_results import Task
from depute.pipeline.work import Work
from depute.text import count

RETRY = "Retry, with a hint"
REPLAN = "Replan the unfinished tasks"
SKIP = "Skip this task and go on"
ABORT = "Abort the work"

FIX = "Try another fix, with a hint"
WAIVE = "Waive these findings, and go on"
AGAIN = "Check again: I have mended it"
END = "End the work as failed"


async def escalate(work: Work, task: Task) -> None:
    history = work.progress.tasks[task.id]
    last = history.objections[-1]
    when = "in your own fix" if history.submitted else f"after {count(len(history.attempts), 'attempt')}"
    reason = f"{when}, {last.summary}"
    with Scope.fixed("escalation", task.id, len(history.attempts)).entered():
        if last.kind == "replan":
            await work.record(events.ReplanRequested(task=task.id, reason=last.detail))
        elif work.auto:
            await work.record(events.TaskFailed(task=task.id, reason=reason))
        else:
            await work.record(await _ask(work, task, reason, last.detail))


async def _ask(work: Work, task: Task, reason: str, detail: str) -> events.TaskEvent:
    summary = f"{task.id} ({task.title}) has not landed: {reason}."
    question = Question(
        "decision", summary, [RETRY, REPLAN, SKIP, ABORT], 1, task=task.id, detail=detail, takes_note=[RETRY, REPLAN]
    )
    while (answer := await work.ask(question)).option(question) == ABORT:
        await work.stop_once(f"aborted when {task.id} did not land")
    if answer.option(question) == SKIP:
        return events.TaskSkipped(task=task.id)
    if answer.option(question) == REPLAN:
        return events.ReplanRequested(task=task.id, reason=f"It did not land: {reason}. {answer.note}".strip())
    await work.record(events.FreshStart())
    return events.TaskReopened(task=task.id, hint=answer.hint(question))


async def ask_about_fixes(
    work: Work, summary: str, detail: str, *about: str, waivable: bool = False
) -> tuple[str, str]:
    """Ask a person how to go on, even under --auto, and return their option and hint. Free text means `FIX`."""
    options = [FIX, WAIVE, AGAIN, END] if waivable else [FIX, AGAIN, END]
    question = Question(
        "decision", summary, options, 1, needs_person=True, detail=detail, takes_note=[FIX], another_round=FIX
    )
    answer = await work.ask(question, *about)
    return answer.option(question) or FIX, answer.hint(question)
