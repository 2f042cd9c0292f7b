"""The plan phase: the planner drafts or amends a plan until a person approves. A small work may have one already."""

import math
from dataclasses import replace
from functools import partial

from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.pipeline import baseline, briefs, new_project
from depute.pipeline.context import redraft
from depute.pipeline.state import events, graph
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.state.role_results import NewPlan, Plan, Requirement
from depute.pipeline.work import Work
from depute.runtime.threads.spec import Expected
from depute.text import count, one_line, quote_if_unprintable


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
    specified = await work.step("specified", Plan | None, partial(_as_specified, work))
    while True:
        previous = draft
        draft = specified if specified and draft is None else await _draft(work, draft, notes)
        await work.record(events.PlanDrafted(plan=draft))
        await baseline.take(work)
        question = _question(work, draft, await baseline.advice_on_variables(work))
        answer = await work.ask(replace(question, detail=redraft.explained(notes, previous, draft)))
        if answer.edit:
            await work.record(events.RequirementApproved(requirement=Requirement.model_validate(answer.edit)))
            notes.append("I have edited the requirement. Make the plan fit it as it now stands.")
        elif answer.approved and not answer.plan_edits:
            return draft
        notes += filter(None, [answer.note, answer.plan_edits])


async def _as_specified(work: Work) -> Plan | None:
    """The specifier's one task as the plan, if it gave one that fits the requirement as that now stands."""
    specified = work.progress.specified
    if not (specified and specified.task) or work.progress.plan or work.request.new:
        return None
    plan = Plan(design="", tasks=[specified.task])
    fits = specified.requirement == work.requirement and not graph.problems(plan, work.requirement, {}, [])
    return plan if fits else None


async def _draft(work: Work, rejected: Plan | None, notes: list[str]) -> Plan:
    tasks = work.progress.tasks
    landed = {name: each.task for name, each in tasks.items() if each.state == "done" or each.retiring}
    begun = [name for name, each in tasks.items() if each.commits and name not in landed and not each.skipped]
    skipped = [each.task for each in tasks.values() if each.skipped]
    kind = NewPlan if work.request.new else Plan

    def problems(plan: Plan) -> list[str]:
        lost = set(begun).difference(task.id for task in plan.tasks)
        stranded = [f"{name} has code on the branch from before a revision, so it must stay" for name in sorted(lost)]
        return stranded + graph.problems(plan, work.requirement, landed, skipped)

    expected = Expected(kind, problems)
    brief = briefs.for_planner(work, rejected, notes)
    draft = graph.amended(await work.run_role("planner", brief, expected, await work.branch.tip()), landed.values())
    if not work.request.new:
        return Plan(design=draft.design, tasks=draft.tasks)
    if landed and work.progress.plan:
        return new_project.with_earlier_checks(draft, work.progress.plan)
    return new_project.with_scaffolding_first(draft)


def _question(work: Work, draft: Plan, advice: str) -> Question:
    tasks = work.progress.would_build(draft)
    lines = [f"{count(len(tasks), 'task')} to build{_time_in_checks(work, len(tasks))}"]
    if draft.setup:
        lines.append(f"Setup: {quote_if_unprintable(draft.setup)}")
    lines += [f"Check {one_line(name)}: {quote_if_unprintable(check.run)}" for name, check in draft.checks.items()]
    lines += [f"Amended because of {task}: {one_line(reason)}" for task, reason in work.progress.replans_wanted.items()]
    for task in tasks:
        after = f" (after {', '.join(task.depends_on)})" if task.depends_on else ""
        lines.append(f"{task.id}: {task.title}{after}")
        lines += [f"    {remark}" for remark in task.marks]
        lines += [f"    $ {quote_if_unprintable(command)}" for command in task.verify]
    if advice:
        lines.append(f"A check already fails before any change. {advice}")
    return Question("plan", "\n".join(lines), subject=draft.model_dump(mode="json"))


def _time_in_checks(work: Work, tasks: int) -> str:
    """An estimate of the time in checks, from the baseline, if each task lands alone at its first attempt."""
    each_attempt, slow = work.checker.seconds("attempt"), work.checker.seconds("land")
    if not each_attempt + slow:
        return ""
    seconds = math.ceil(tasks * (2 * each_attempt + slow))
    return f", and about {f'{seconds} s' if seconds < 120 else f'{round(seconds / 60)} min'} in checks"
