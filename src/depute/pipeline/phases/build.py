"""Tasks in parallel. Each starts the moment its dependencies have landed, longest remaining path first."""

from functools import partial

from depute.errors import Parked
from depute.journal.scope import Scope
from depute.pipeline import graph
from depute.pipeline.outcome import Next, Outcome
from depute.pipeline.progress import TaskProgress
from depute.pipeline.task import run_task
from depute.pipeline.work import Work
from depute.runtime.branches import Branches


async def build(work: Work) -> Outcome:
    try:
        await _Schedule(work).run()
    except Parked:
        # A task that waits for an answer doesn't hold up an amendment. It asks again afterwards.
        if not work.progress.replans_wanted:
            raise
    return Next("plan" if work.progress.replans_wanted else "conclude")


class _Schedule:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._branches = Branches(work.run, work.run.settings.limits.parallel)
        self._paths = graph.path_lengths(each.task for each in work.progress.tasks.values() if each.state != "removed")
        self._started: set[str] = set()

    async def run(self) -> None:
        self._start_ready()
        await self._branches.join()

    def _start_ready(self) -> None:
        for each in self._work.progress.in_state("running", "pending"):
            name = each.task.id
            if name not in self._started and self._may_go(each):
                self._started.add(name)
                self._branches.add(Scope.fixed("task", name), partial(self._carry, each), priority=-self._paths[name])

    def _may_go(self, each: TaskProgress) -> bool:
        progress = self._work.progress
        ready = all(progress.tasks[name].state in ("done", "removed") for name in each.task.depends_on)
        return each.state == "running" or (each.state == "pending" and ready and not progress.replans_wanted)

    async def _carry(self, each: TaskProgress) -> None:
        while self._may_go(each):
            await run_task(self._work, each.task)
        self._start_ready()
