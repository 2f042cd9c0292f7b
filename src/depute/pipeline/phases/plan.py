"""The planner drafts the plan, or amends its unfinished tasks, until a person approves."""

from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.pipeline import briefs, events, graph
from depute.pipeline.outcome import Blocked, Next, Outcome
from depute.pipeline.results import Plan, Requirement
from depute.pipeline.work import Work
from depute.runtime.results import Expected
from depute.text import count


async def plan(work: Work) -> Outcome:
    try:
        async with work.stage("planner"):
            await work.record(events.PlanApproved(plan=await _agree(work)))
    except ThreadFailed as failure:
        if work.progress.plan is None:
            return Blocked(f"The planner gave no usable plan: {failure}.")
        for task in list(work.progress.replans_wanted):
            reason = f"it needs a new plan, and the planner gave none: {failure}"
            await work.record(events.TaskFailed(task=task, reason=reason), task)
    return Next("build")


async def _agree(work: Work) -> Plan:
    draft: Plan | None = None
    notes: list[str] = []
    while True:
        draft = await _draft(work, draft, notes)
        await work.record(events.PlanDrafted(plan=draft))
        answer = await work.run.ask(_question(work, draft))
        if answer.edit:
            await work.record(events.RequirementApproved(requirement=Requirement.model_validate(answer.edit)))
            notes.append("I have edited the requirement. Make the plan fit it as it now stands.")
        elif answer.approved:
            return draft
        notes += filter(None, [answer.note])


async def _draft(work: Work, rejected: Plan | None, notes: list[str]) -> Plan:
    landed = {each.task.id: each.task for each in work.progress.in_state("done")}
    skipped = [each.task for each in work.progress.tasks.values() if each.skipped]
    expected = Expected(Plan, lambda plan: graph.problems(plan, work.requirement, landed, skipped))
    brief = briefs.for_planner(work, rejected, notes)
    return graph.amended(await work.consult("planner", brief, expected, await work.branch.tip()), landed.values())


def _question(work: Work, draft: Plan) -> Question:
    tasks = work.progress.would_build(draft)
    lines = [f"{count(len(tasks), 'task')} to build"]
    lines += [f"Amended because of {task}: {reason}" for task, reason in work.progress.replans_wanted.items()]
    for task in tasks:
        lines.append(f"{task.id}: {task.title}" + f" (after {', '.join(task.depends_on)})" * bool(task.depends_on))
        lines += [f"    $ {command}" for command in task.verify]
    return Question("plan", "\n".join(lines), subject=draft.model_dump(mode="json"))
