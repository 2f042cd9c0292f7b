"""What an attempt's commit leaves out of its builder's files: which of them count, and what follows for the attempt."""

from collections.abc import Iterator
from dataclasses import replace

from depute.journal.summary import Summary
from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection
from depute.pipeline.state.progress import Progress
from depute.runtime.threads import written_files
from depute.workspace.branches.left_out import LeftOut, Meant, name_for
from depute.workspace.worktrees import ignored_files


async def carried(attempt: Attempt) -> str | None:
    """The commit of what was left out of the task's latest saved files, even if those have landed."""
    if attempt.task_state.retiring:
        return None
    branch = attempt.work.branch
    for number in range(attempt.number, 0, -1):
        name = replace(attempt, number=number).name
        if await branch.git.resolve(branch.saved_ref(name)):
            return await branch.git.resolve(branch.saved_ref(name_for(name)))
    return None


def meant(attempt: Attempt, carried: str | None) -> Meant:
    """Where a planner has listed the task's files, another that the builder wrote and git ignores may be scratch."""
    work, task = attempt.work, attempt.task
    builders = [each.id for each in work.journal.threads(work.id) if (each.task, each.agent) == (task.id, "builder")]
    own = written_files.by_threads(work.journal, work.id, builders, f"{task.title}\n{task.description}")
    needed = [*attempt.files, *_last(attempt).needed]
    if attempt.task_state.origin == "plan" and task.files:
        return Meant(needed, own, carried)
    return Meant([*needed, *own], [], carried)


async def record(attempt: Attempt, left_out: LeftOut) -> None:
    """The run's notes get it at once, so that `status` tells of it even if the work parks or is cancelled."""
    if left_out.report or left_out.is_made_good:
        await attempt.record(events.FilesLeftOut, left_out=left_out)
        await attempt.work.write(lambda change: change.update(Summary, notes=list(remarks(attempt.work.progress))))


def remarks(progress: Progress) -> Iterator[str]:
    """The latest of what each task has left out, unless that has landed since, or is among the work's doubts."""
    for name, task in progress.tasks.items():
        last = next((each for each in reversed(task.attempts) if each.left_out != LeftOut()), None)
        is_doubt = task.state == "done" and task.attempts and task.attempts[-1].left_out.needed
        if last and last.left_out.report and not is_doubt:
            yield f"{name} attempt {last.number}: {last.left_out.report}"


async def record_for_submitted(attempt: Attempt, changed: list[str]) -> None:
    """A person's fix still lacks what its builder's did, unless it has that file or moves that submodule."""
    last = _last(attempt)

    def lacking(paths: list[str]) -> list[str]:
        return [path for path in paths if not ignored_files.is_within(path, changed)]

    still = LeftOut(last.ref, lacking(last.in_submodules), lacking(last.ignored))
    await record(attempt, still if still.needed else LeftOut(is_made_good=bool(last.needed)))


def objection(attempt: Attempt) -> Objection | None:
    """An attempt goes back for this once, and only if another can follow. After that it may land, unverified."""
    left_out = attempt.state.left_out
    if not left_out.needed or attempt.is_last or any(each.left_out.needed for each in attempt.earlier):
        return None
    return Objection("builder", f"no commit could take {left_out.what}")


def _last(attempt: Attempt) -> LeftOut:
    saved = (each for each in reversed(attempt.task_state.attempts[: attempt.number - 1]) if each.snapshot)
    return next((each.left_out for each in saved), LeftOut())
