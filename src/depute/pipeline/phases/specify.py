"""The specify phase: the specifier drafts the requirement, until a person approves it."""

from dataclasses import replace
from functools import partial

from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.pipeline import briefs
from depute.pipeline.context import redraft
from depute.pipeline.documents.requirement_file import publish_draft
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.state.request import RowJob
from depute.pipeline.state.role_results import Criterion, Plan, Requirement, Specification, Task
from depute.pipeline.work import Work
from depute.runtime.threads.spec import Expected
from depute.text import one_line


async def specify(work: Work) -> Outcome:
    if work.request.has_no_planner:
        await _take_as_it_is(work)
        return Next("build")
    try:
        async with work.stage("specifier"):
            await work.record(events.RequirementApproved(requirement=await _agree(work)))
    except ThreadFailed as failure:
        return Blocked(f"The specifier gave no requirement: {failure}.")
    return Next("plan")


async def _take_as_it_is(work: Work) -> None:
    """Use the request as the only criterion and task, or each row as one. An existing pull request needs no task."""
    request, found = work.request, work.progress.delivery.investigation
    lines = (one_line(line).lstrip("# ") for line in request.text.splitlines())
    title = one_line(next(filter(None, lines), request.text), 72)
    criteria = [Criterion(id="AC-1", text=request.text)]
    description = request.text + (f"\n\nAn investigator found:\n\n{found.evidence}" if found else "")
    task = Task(id="TASK-01", title=title, description=description, criteria=["AC-1"], verify=request.verify)
    tasks = [] if request.is_pull else [task]
    if request.rows:
        tasks = [_task_for(row, number) for number, row in enumerate(request.rows, 1)]
        criteria = [Criterion(id=f"AC-{number}", text=row.text) for number, row in enumerate(request.rows, 1)]
    requirement = Requirement(title=title, summary="", criteria=criteria)
    await work.record(events.RequirementApproved(requirement=requirement))
    await _publish(work, requirement, None)
    await work.record(events.PlanApproved(plan=Plan(design="", tasks=tasks)))


def _task_for(row: RowJob, number: int) -> Task:
    title = one_line(row.text.strip().partition("\n")[0], 72)
    return Task(id=f"TASK-{number:02}", title=title, description=row.text, criteria=[f"AC-{number}"], verify=row.verify)


async def _agree(work: Work) -> Requirement:
    draft: Requirement | None = None
    notes: list[str] = []
    while True:
        brief, previous = briefs.for_specifier(work, draft, notes), draft
        given = await work.run_role("specifier", brief, Expected(Specification, Specification.problems), work.base)
        draft = given.requirement
        await work.record(events.RequirementDrafted(requirement=draft, found=given.found, task=given.only_task))
        # A step, because writing the file again on a replay would wipe out the person's edit.
        await work.step("publish", None, partial(_publish, work, draft, previous))
        changes = redraft.explained(notes, previous, draft)
        answer = await work.ask(replace(_question(draft, given.assumptions), detail=changes))
        if answer.edit:
            draft = Requirement.model_validate(answer.edit)
        if answer.approved:
            return draft
        notes.append(answer.note)


async def _publish(work: Work, draft: Requirement, previous: Requirement | None) -> None:
    publish_draft(work.request.root, work.id, draft, previous)


def _question(draft: Requirement, assumptions: list[str]) -> Question:
    lines = [draft.title, *(f"{criterion.id}: {criterion.text}" for criterion in draft.criteria)]
    lines += [f"Not a goal: {non_goal}" for non_goal in draft.non_goals]
    lines += [f"Assumed: {assumption}" for assumption in assumptions]
    return Question("requirement", "\n".join(lines), subject=draft.model_dump(mode="json"))
