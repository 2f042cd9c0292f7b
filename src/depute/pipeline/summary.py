"""The final summary of a work: whether it is verified, and what a person should know before merging it."""

from collections.abc import Iterator

from depute.journal.changes import Change
from depute.journal.records import Json
from depute.journal.summary import Summary
from depute.pipeline import standing
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.proof import CriterionProof
from depute.pipeline.state.review import ReviewRecord
from depute.pipeline.tasks import left_out
from depute.pipeline.work import Work
from depute.text import count, listed, one_line


async def write(work: Work) -> None:
    progress, doubts = work.progress, await standing.doubts(work)
    verified = bool(progress.in_state("done")) and not doubts
    is_in_doubt = bool(doubts) and standing.is_held_to_proof(work)
    notes, delivery = [*doubts, *remarks(progress)], progress.delivery

    def store(change: Change) -> None:
        change.update(Summary, verified=verified, in_doubt=is_in_doubt, criteria=_criteria(progress), notes=notes)
        if work.request.destination:
            change.update(
                Summary,
                outcome=delivery.outcome,
                sub_issues=delivery.sub_issues,
                is_ready_to_merge=delivery.is_ready_to_merge,
            )

    await work.write(store)


def remarks(progress: Progress) -> list[str]:
    """Things that a person should look at, though they don't keep the work from being verified."""
    on_tasks = [*_on_tasks(progress), *left_out.remarks(progress)]
    return [*_on_checks(progress), *on_tasks, *_on_revision(progress), *_on_findings(progress.review)]


def _criteria(progress: Progress) -> list[Json]:
    if not (progress.requirement and progress.tasks):
        return []
    found, unbuilt = standing.of_criteria(progress), CriterionProof("unproven", reason="it has not been built")
    return [
        {"id": name, "text": one_line(text, 500), **found.get(name, unbuilt).as_json()}
        for name, text in progress.requirement.texts.items()
    ]


def _on_revision(progress: Progress) -> Iterator[str]:
    for ask, revision in progress.revisions.approved[-1:]:
        if ask.overturned and revision.plan and len(revision.having("kept")) == len(revision.effects):
            yield f"Nothing was rebuilt for {', '.join(ask.overturned)}: the planner named no task that rests on it."


def _on_checks(progress: Progress) -> Iterator[str]:
    for result in progress.final:
        if result.is_empty:
            yield f'The check "{result.name}" ran no test.'
        elif result.red_before and not result.unsure:
            yield f'The check "{result.name}" fails, as it did before the work began.'
    for result in progress.baseline:
        if result.own and result.is_green:
            yield f"`{result.name}` passed before the work began, so it shows nothing new."
    yield from (
        f'The check "{name}" is flaky: it failed, and then passed on the same files.' for name in progress.flaky
    )


def _on_findings(record: ReviewRecord) -> Iterator[str]:
    for each in record.having("waived"):
        what = one_line(each.finding.summary, 200)
        yield f"{each.id} ({each.finding.severity}) was {record.described(each.id)}: {what}"
    if left := record.having("todo"):
        yield f"The review left {count(len(left), 'finding')} for later, in TODO/."


def _on_tasks(progress: Progress) -> Iterator[str]:
    for each in progress.in_state("done"):
        if each.flags:
            yield f"Look at {each.task.id}: {'; '.join(each.flags)}."
        if each.proof and (missed := each.proof.missed):
            places = listed([f"{one.place} ({one.description})" for one in missed])
            yield f"{each.task.id}'s tests missed {count(len(missed), 'break')}: {places}."
