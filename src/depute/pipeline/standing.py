"""Decides whether each criterion is proven, and what keeps a work from being verified. Every view uses this."""

from collections.abc import Iterator

from depute.pipeline.state.progress import Progress
from depute.pipeline.state.proof import CriterionProof, weakest
from depute.pipeline.state.task import TaskProgress
from depute.pipeline.work import Work
from depute.text import count, listed, one_line


def of_criteria(progress: Progress) -> dict[str, CriterionProof]:
    """The standing of each criterion whose tasks have all ended, or that has a task which will not land."""
    found = {}
    for name, tasks in serving(progress).items():
        shares = [share for each in tasks if (share := _share(progress, each, name))]
        if tasks and (len(shares) == len(tasks) or any(each.standing == "unproven" for each in shares)):
            found[name] = weakest(shares)
    return found


def serving(progress: Progress) -> dict[str, list[TaskProgress]]:
    """For each criterion of the approved requirement, the tasks that serve it."""
    found: dict[str, list[TaskProgress]] = (
        {name: [] for name in progress.requirement.texts} if progress.requirement else {}
    )
    for each in progress.tasks.values():
        if each.skipped or not (each.state == "removed" or each.retiring):
            for name in found.keys() & each.task.criteria:
                found[name].append(each)
    return found


async def doubts(work: Work) -> list[str]:
    """The reasons why the work is not verified, one sentence each. A work with none and a landed task is verified."""
    return [
        *await _on_the_branch(work),
        *_on_criteria(work.progress),
        *_on_tasks(work.progress),
        *_on_checks(work.progress),
    ]


def is_held_to_proof(work: Work) -> bool:
    """Whether the work needs proof. It needs none under `--no-checks`, or if there was nothing to build."""
    return bool(work.progress.in_state("done") or work.progress.unmet) and not work.request.no_checks


async def reasons_to_wait(work: Work) -> list[str]:
    """The doubts that keep depute from merging a work, or closing its issue, by itself."""
    return await doubts(work) if is_held_to_proof(work) else []


def _share(progress: Progress, task: TaskProgress, criterion: str) -> CriterionProof | None:
    """What one task shows about a criterion, or None while the task is still to be built."""
    name = task.task.id
    if task.skipped or task.state in ("failed", "blocked"):
        fate = "was skipped" if task.skipped else "is blocked" if task.state == "blocked" else "failed"
        return CriterionProof("unproven", reason=f"{name} {fate}")
    if task.state != "done":
        return None
    share = task.standing_of(criterion)
    if progress.final_commit:
        if red := [each.name for each in progress.final if each.blocks_landing and each.command in task.task.verify]:
            return CriterionProof("unproven", reason=f"`{red[0]}` fails on the final tree")
        if share.tests and set(share.tests) <= set(progress.tests_gone):
            return CriterionProof("unproven", reason=f"a later change took out or hollowed out {listed(share.tests)}")
    return share


async def _on_the_branch(work: Work) -> list[str]:
    """Doubts about a branch that differs from what landed. No verdict covers a move by a person or an agent."""
    lines = await work.branch.git("rev-list", "--parents", f"{work.base}..{await work.branch.tip()}")
    found = {commit: parents for commit, *parents in map(str.split, lines.splitlines())}
    landed = work.progress.landed
    has_updates = work.request.destination or work.progress.delivery.has_synced
    updates = {commit for commit, parents in found.items() if has_updates and len(parents) > 1}
    updates |= {work.request.base} if work.request.is_on_uncommitted else set()
    lost = [name for name in landed if name not in found and not await work.branch.holds(name)]
    notes = [f"{landed[name]}'s commit {name[:8]} is no longer on the branch." for name in lost]
    if others := found.keys() - landed.keys() - updates:
        notes.append(f"The branch has {count(len(others), 'commit')} that depute did not land, and no verifier read.")
    return notes


def _on_criteria(progress: Progress) -> Iterator[str]:
    if progress.unmet:
        yield f"Left unmet by skipped tasks: {', '.join(progress.unmet)}."
    landed = {name for each in progress.in_state("done") for name in each.task.criteria}
    by_reason: dict[str, list[str]] = {}
    for name, each in of_criteria(progress).items():
        if each.standing == "unproven" and name in landed and name not in progress.unmet:
            by_reason.setdefault(each.reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"{listed(names, 8)} {'is' if len(names) == 1 else 'are'} unproven: {reason.removesuffix('.')}."


def _on_tasks(progress: Progress) -> Iterator[str]:
    for name, each in progress.tasks.items():
        if each.origin == "comments" and (each.skipped or each.state == "failed"):
            yield f"{name} did not land, so a change that a reviewer asked for is not made."
        if each.skipped and each.commits:
            yield f"{name} was skipped, so its code from before the revision is still on the branch."
        if each.state == "done" and each.attempts and (left_out := each.attempts[-1].left_out).needed:
            yield f"Not all of {name} landed. {left_out.report}"
        elif each.state == "done" and not each.verified and not each.task.criteria:
            yield f"{name} is unverified: {_why_unverified(each)}."


def _why_unverified(task: TaskProgress) -> str:
    if undone := task.attempts[-1].undone:
        return f"its builder left undone: {one_line(undone, 300).removesuffix('.')}"
    return task.proof.change.reason if task.proof and task.proof.kind != "behaviour" else "no check ran green on it"


def _on_checks(progress: Progress) -> Iterator[str]:
    for result in progress.final:
        if result.unsure:
            yield f'The check "{result.name}" failed before the work too, and may now hide more: {result.unsure}.'
    for command in progress.edited_into_passing:
        yield f"Your `{one_line(command, 80)}` passes only because its tests were edited."
