"""The build phase. Each task starts as soon as its dependencies have landed, longest remaining path first."""

from functools import partial

from depute.errors import Parked
from depute.journal.scope import Scope
from depute.pipeline import baseline
from depute.pipeline.pull_request import sync
from depute.pipeline.state import graph
from depute.pipeline.state.outcome import Next, Outcome
from depute.pipeline.state.task import TaskProgress
from depute.pipeline.tasks.loop import run_task
from depute.pipeline.tasks.merge_queue import MergeQueue
from depute.pipeline.work import Work
from depute.runtime.parallel import ParkableTaskGroup
from depute.workspace.worktrees import manifests


async def build(work: Work) -> Outcome:
    if work.request.destination and work.progress.tasks and not work.progress.has_begun:
        await work.claim_files(work.progress.planned_files)
        await sync.catch_up(work)  # The base may have moved while a gate was open.
    if work.progress.in_state("pending", "running"):
        await baseline.require_a_passing_check(work)
    try:
        await _Schedule(work).run()
    except Parked:
        # A task that waits for an answer must not hold up a replan. The task asks again afterwards.
        if not work.progress.replans_wanted:
            raise
    return Next("plan" if work.progress.replans_wanted else "conclude")


class _Schedule:
    """Starts each task when it is ready, within the limit on parallel builders."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._group = ParkableTaskGroup(work.run, work.settings.limits.parallel)
        self._queue = MergeQueue(work, self._group)
        self._tasks = [each.task for each in work.progress.tasks.values() if each.state != "removed" or each.skipped]
        self._paths = graph.path_lengths(self._tasks)
        self._started: set[str] = set()
        self._locks: dict[str, set[str]] = {}
        """The lock files that each task rewrites.

        Two rewrites of one lock file never merge, so those tasks take turns.
        """
        self._locked: set[str] = set()

    async def run(self) -> None:
        known = [*await self._work.branch.files(), *(name for task in self._tasks for name in task.files)]
        locks = list(filter(manifests.is_lock, known))
        self._locks = {task.id: manifests.locks_touched(task.files, locks) for task in self._tasks}
        await self._group.join(self._start_ready)

    def _start_ready(self) -> None:
        self._work.catch_up()  # A person may have retried or skipped a task.
        waiting = [each for each in self._work.progress.in_state("running", "pending") if self._may_go(each)]
        for each in sorted(waiting, key=lambda each: (each.state != "running", -self._paths[each.task.id])):
            name = each.task.id
            if name not in self._started and not self._locks[name] & self._locked:
                self._started.add(name)
                self._locked |= self._locks[name]
                self._group.add(Scope.fixed("task", name), partial(self._build_task, each), priority=-self._paths[name])

    def _may_go(self, each: TaskProgress) -> bool:
        progress = self._work.progress
        ready = all(progress.tasks[name].state in ("done", "removed") for name in each.task.depends_on)
        return each.state == "running" or (each.state == "pending" and ready and not progress.replans_wanted)

    async def _build_task(self, each: TaskProgress) -> None:
        self._work.catch_up()
        while self._may_go(each):
            await run_task(self._work, each.task, self._queue)
        self._started.remove(each.task.id)
        self._locked -= self._locks[each.task.id]
        self._start_ready()
