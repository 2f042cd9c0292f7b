"""Before the first token: the branch, and proof that a worktree can be set up."""

from depute.journal.events import Noted
from depute.pipeline import events
from depute.pipeline.checking.runner import paused_by_setup
from depute.pipeline.documents import publish_requirement
from depute.pipeline.outcome import Next, Outcome
from depute.pipeline.request import Request
from depute.pipeline.results import Criterion, Plan, Requirement, Task
from depute.pipeline.work import Work
from depute.text import one_line


async def prepare(work: Work) -> Outcome:
    request = work.request
    for warning in request.warnings:
        await work.record(Noted(text=warning))
    await work.branch.create(request.base)
    async with work.pool.borrow("agent", request.base) as worktree:
        await worktree.prepare()
        if (failed := worktree.setup_failure) and not request.new:
            raise paused_by_setup(failed)
    if not request.quick:
        return Next("specify")
    requirement, plan = _as_one_task(request)
    await work.record(events.RequirementApproved(requirement=requirement))
    publish_requirement(request.root, work.id, requirement)
    await work.record(events.PlanApproved(plan=plan))
    return Next("build")


def _as_one_task(request: Request) -> tuple[Requirement, Plan]:
    lines = (one_line(line).lstrip("# ") for line in request.text.splitlines())
    title = one_line(next(filter(None, lines), request.text), 72)
    requirement = Requirement(title=title, summary="", criteria=[Criterion(id="AC-1", text=request.text)])
    task = Task(id="TASK-01", title=title, description=request.text, criteria=["AC-1"], verify=request.verify)
    return requirement, Plan(design="", tasks=[task])
