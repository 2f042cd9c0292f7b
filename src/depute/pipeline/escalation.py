"""What happens to a task whose attempts have run out."""

from depute.journal.records import Answer, Question
from depute.journal.scope import Scope
from depute.pipeline import events
from depute.pipeline.results import Task
from depute.pipeline.work import Work
from depute.text import count

RETRY = "Retry, with a hint"
REPLAN = "Replan the unfinished tasks"
SKIP = "Skip this task and go on"
ABORT = "Abort the work"


async def escalate(work: Work, task: Task) -> None:
    history = work.progress.tasks[task.id]
    last = history.objections[-1]
    reason = f"after {count(len(history.attempts), 'attempt')}, {last.summary}"
    with Scope.fixed("escalation", work.revision, task.id, len(history.attempts)).entered():
        if last.kind == "replan":
            await work.record(events.ReplanRequested(task=task.id, reason=last.detail))
        elif work.run.auto:
            await work.record(events.TaskFailed(task=task.id, reason=reason))
        else:
            await work.record(_consequence(task, reason, await _ask(work, task, reason, last.detail)))


async def _ask(work: Work, task: Task, reason: str, detail: str) -> Answer:
    summary = f"{task.id} ({task.title}) has not landed: {reason}."
    subject = {"detail": detail, "takes_note": [RETRY, REPLAN]}
    question = Question("decision", summary, [RETRY, REPLAN, SKIP, ABORT], 1, task=task.id, subject=subject)
    while _option(answer := await work.run.ask(question)) == ABORT:
        await work.run.stop_once(f"aborted when {task.id} did not land")
    return answer


def _consequence(task: Task, reason: str, answer: Answer) -> events.TaskEvent:
    option = _option(answer)
    if option == SKIP:
        return events.TaskSkipped(task=task.id)
    if option == REPLAN:
        return events.ReplanRequested(task=task.id, reason=f"It did not land: {reason}. {answer.note}".strip())
    own_words = "" if option == RETRY else answer.chosen
    return events.TaskReopened(task=task.id, hint=f"{own_words} {answer.note}".strip())


def _option(answer: Answer) -> str | None:
    """The option that an answer means: in full, or by its first word. Anything else is a hint."""
    said = answer.chosen.casefold()
    options = (RETRY, REPLAN, SKIP, ABORT)
    return next((o for o in options if said in (o.casefold(), o.split()[0].rstrip(",").casefold())), None)
