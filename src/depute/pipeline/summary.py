"""The last word on a work: whether it is verified, and what a person should know before merging it."""

from collections.abc import Iterator

from depute.journal.records import Json
from depute.pipeline.progress import Progress
from depute.pipeline.review.record import ReviewRecord
from depute.pipeline.work import Work
from depute.text import count, listed, one_line


async def write(work: Work) -> None:
    progress = work.progress
    landed = progress.in_state("done")
    strays = [*await _strays(work), *_leftovers(progress)]
    verified = bool(landed) and all(each.verified for each in landed) and not progress.unmet and not strays
    facts: Json = {"verified": verified, "notes": [*strays, *remarks(progress), *_on_criteria(work)]}
    if work.request.issue:
        facts |= {"outcome": progress.delivery.outcome, "sub_issues": progress.delivery.sub_issues}
    await work.run.write(lambda change: change.summarise(**facts))


def remarks(progress: Progress) -> list[str]:
    return [*_on_checks(progress), *_on_tasks(progress), *_on_revision(progress), *_on_findings(progress.review)]


async def _strays(work: Work) -> list[str]:
    """How the branch differs from what landed. A person or an agent can move it, and no verdict covers that."""
    lines = await work.branch.git("rev-list", "--parents", f"{work.base}..{await work.branch.tip()}")
    found = {commit: parents for commit, *parents in map(str.split, lines.splitlines())}
    landed = work.progress.landed
    updates = {commit for commit, parents in found.items() if work.request.issue and len(parents) > 1}
    lost = [name for name in landed if name not in found and not await work.branch.holds(name)]
    notes = [f"{landed[name]}'s commit {name[:8]} is no longer on the branch." for name in lost]
    if others := found.keys() - landed.keys() - updates:
        notes.append(f"The branch has {count(len(others), 'commit')} that depute did not land, and no verifier read.")
    return notes


def _leftovers(progress: Progress) -> list[str]:
    stale = (name for name, each in progress.tasks.items() if each.skipped and each.commits)
    return [f"{name} was skipped, so its code from before the revision is still on the branch." for name in stale]


def _on_revision(progress: Progress) -> Iterator[str]:
    for ask, revision in progress.revisions.approved[-1:]:
        if ask.overturned and revision.plan and len(revision.having("kept")) == len(revision.effects):
            yield f"Nothing was rebuilt for {', '.join(ask.overturned)}: the planner named no task that rests on it."


def _on_checks(progress: Progress) -> Iterator[str]:
    for result in progress.final:
        if result.is_empty:
            yield f'The check "{result.name}" ran no test.'
        elif result.red_before:
            yield f'The check "{result.name}" fails, as it did before the work began.'
    for result in progress.baseline:
        if result.own and result.is_green:
            yield f"`{result.name}` passed before the work began, so it shows nothing new."
    yield from (
        f'The check "{name}" is flaky: it failed, and then passed on the same files.' for name in progress.flaky
    )


def _on_criteria(work: Work) -> Iterator[str]:
    """Not where the request is the one criterion: no planner was asked for a command that shows it."""
    if work.request.has_no_planner or not work.progress.requirement:
        return
    unshown = []
    for criterion in work.requirement.criteria:
        served = work.progress.serving(criterion.id)
        green = [result for each in served for result in each.evidence if result.is_green]
        if green and all(result.before.proves_nothing for result in green):
            unshown.append(criterion.id)
    if unshown:
        yield f"No command newly shows {listed(unshown, 8)}: what passes now passed before too."


def _on_findings(record: ReviewRecord) -> Iterator[str]:
    for each in record.having("waived"):
        what = one_line(each.finding.summary, 200)
        yield f"{each.id} ({each.finding.severity}) was {record.described(each.id)}: {what}"
    if left := record.having("todo"):
        yield f"The review left {count(len(left), 'finding')} for later, in TODO/."


def _on_tasks(progress: Progress) -> Iterator[str]:
    if progress.unmet:
        yield f"Left unmet by skipped tasks: {', '.join(progress.unmet)}."
    for each in progress.in_state("done"):
        if not each.verified:
            yield f"{each.task.id} is unverified: no check ran green on it."
        if each.flags:
            yield f"Look at {each.task.id}: {'; '.join(each.flags)}."
        if each.handoff and each.handoff.incomplete:
            yield f"{each.task.id}'s builder left undone: {one_line(each.handoff.incomplete, 300)}"
