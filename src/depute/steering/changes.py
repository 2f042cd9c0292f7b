"""Finds the commits that make up the change of a work, or of one of its tasks."""

from dataclasses import dataclass, field

from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.pipeline.state.task import TaskProgress
from depute.steering.run_ref import RunRef
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git

_PLAIN = ("--no-ext-diff", "--find-renames")


@dataclass(frozen=True)
class Shown:
    """A change, as the arguments of the git command that prints it. There are none if nothing has changed."""

    arguments: list[str] = field(default_factory=list)
    remark: str = ""


async def of(work: RunRef, task: str | None = None) -> Shown:
    progress = Progress.of(work.journal, work.id)
    if task is not None:
        return of_task(progress.task_named(task, work.id))
    base, tip = await span(work, progress)
    return Shown(["diff", *_PLAIN, base, tip, "--"]) if base != tip else Shown(remark=f"{work.id} has landed nothing.")


async def span(work: RunRef, progress: Progress) -> tuple[str, str]:
    """The commit at which the work's own change starts, and its last."""
    git, asked = Git(work.location.root), Request.of(work.journal, work.id)
    base = progress.delivery.base or asked.base
    tip = await Branch(git, work.id).tip_if_any() or progress.last_commit or base
    # A person may have rebased the branch. What it then shares with its base branch is not the work's.
    shared = (await git.try_run("merge-base", asked.started_on, tip)).stdout.strip() if asked.started_on else ""
    is_newer = shared and await git.is_ancestor(base, shared)
    if is_newer and not await git("rev-list", "-1", f"--grep=^Depute-Work: {work.id}$", shared, f"^{base}", "--"):
        return shared, tip
    return base, tip


def of_task(each: TaskProgress) -> Shown:
    name = each.task.id
    saved = [attempt for attempt in each.attempts[each.built_from :] if attempt.snapshot]
    if saved and (last := saved[-1].snapshot):
        remark = f"{name} has not landed. This is its attempt {saved[-1].number}."
        return Shown(["diff", *_PLAIN, last.base, last.commit, "--"], remark)
    if commits := each.commits or list(filter(None, [each.commit])):
        # Of a merge, this shows only how its conflicts were resolved.
        return Shown(["show", *_PLAIN, "--format=", "--no-show-signature", "--remerge-diff", *commits, "--"])
    return Shown(remark=f"{name} needed no change." if each.state == "done" else f"{name} has no saved attempt.")
