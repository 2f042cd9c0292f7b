"""Files that a builder wrote and no commit can hold, such as ignored ones, and what they mean for the attempt."""

from collections.abc import Iterator
from dataclasses import replace

from depute.journal.summary import Summary
from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection
from depute.pipeline.state.progress import Progress
from depute.runtime.threads import written_files
from depute.workspace.branches.left_out import IntendedFiles, LeftOut, name_for
from depute.workspace.worktrees import ignored_files


async def carried(attempt: Attempt) -> str | None:
    """The commit that holds the files left out of the task's latest saved attempt, even if that attempt landed."""
    if attempt.task_state.retiring:
        return None
    branch = attempt.work.branch
    for number in range(attempt.number, 0, -1):
        name = replace(attempt, number=number).name
        if await branch.git.resolve(branch.saved_ref(name)):
            return await branch.git.resolve(branch.saved_ref(name_for(name)))
    return None


def intended(attempt: Attempt, carried: str | None) -> IntendedFiles:
    """Which ignored files the task needs. If a planner listed the task's files, any other may be a scratch file."""
    work, task = attempt.work, attempt.task
    builders = [each.id for each in work.journal.threads(work.id) if (each.task, each.agent) == (task.id, "builder")]
    own = written_files.by_threads(work.journal, work.id, builders, f"{task.title}\n{task.description}")
    needed = [*attempt.files, *_last(attempt).needed]
    if attempt.task_state.origin == "plan" and task.files:
        return IntendedFiles(needed, own, carried)
    return IntendedFiles([*needed, *own], [], carried)


async def record(attempt: Attempt, left_out: LeftOut) -> None:
    """Record what was left out, and add it to the run's notes now, so that `status` shows it in a parked work."""
    if left_out.report or left_out.is_made_good:
        await attempt.record(events.FilesLeftOut, left_out=left_out)
        await attempt.work.write(lambda change: change.update(Summary, notes=list(remarks(attempt.work.progress))))


def remarks(progress: Progress) -> Iterator[str]:
    """A note for each task that has left files out, unless they have landed since or are among the work's doubts."""
    for name, task in progress.tasks.items():
        last = next((each for each in reversed(task.attempts) if each.left_out != LeftOut()), None)
        is_doubt = task.state == "done" and task.attempts and task.attempts[-1].left_out.needed
        if last and last.left_out.report and not is_doubt:
            yield f"{name} attempt {last.number}: {last.left_out.report}"


async def record_for_submitted(attempt: Attempt, changed: list[str]) -> None:
    """Record which of the builder's left-out files are still missing from a person's fix."""
    last = _last(attempt)

    def lacking(paths: list[str]) -> list[str]:
        return [path for path in paths if not ignored_files.is_within(path, changed)]

    still = LeftOut(last.ref, lacking(last.in_submodules), lacking(last.ignored))
    await record(attempt, still if still.needed else LeftOut(is_made_good=bool(last.needed)))


def objection(attempt: Attempt) -> Objection | None:
    """Object to left-out files, once, and only if another attempt can follow. Later attempts may land unverified."""
    left_out = attempt.state.left_out
    if not left_out.needed or attempt.is_last or any(each.left_out.needed for each in attempt.earlier):
        return None
    return Objection("builder", f"no commit could take {left_out.what}")


def _last(attempt: Attempt) -> LeftOut:
    saved = (each for each in reversed(attempt.task_state.attempts[: attempt.number - 1]) if each.snapshot)
    return next((each.left_out for each in saved), LeftOut())
