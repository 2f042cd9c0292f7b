"""Drafts a revision, shows its impact at a gate, and applies it. The work is unchanged until a person approves."""

from dataclasses import replace
from functools import partial

from depute.errors import ThreadFailed
from depute.journal.changes import Change
from depute.journal.events import Noted
from depute.journal.records import Question, number_of
from depute.journal.summary import Summary
from depute.pipeline import briefs, new_project
from depute.pipeline.documents import requirement_file
from depute.pipeline.documents.templating import render
from depute.pipeline.pull_request import sync
from depute.pipeline.revisions import criteria
from depute.pipeline.revisions.impact import Impact, Overturned, standing
from depute.pipeline.state import events
from depute.pipeline.state.revision import Ask, Revision
from depute.pipeline.state.role_results import Amendment, Plan, Requirement
from depute.pipeline.work import Work
from depute.runtime.ending import Ending
from depute.runtime.threads.spec import Expected
from depute.text import one_line


async def revise(work: Work, ask: Ask) -> Ending | None:
    """Draft the revision and apply it if it is approved. Return an ending, or None if the work should go on."""
    await _note_landings(work)
    try:
        revision = await _agree(work, ask)
    except ThreadFailed as failure:
        kept = await _drop(work, ask, str(failure))
        await work.write(lambda change: change.update(Summary, is_revision_undrafted=True))
        edit = f"Your edit is in {kept}. " if kept else ""
        return Ending(
            "failed",
            f"The revision could not be drafted, and nothing was changed: {failure}. {edit}"
            f"Ask again, or put the work back as it was with `depute resume {work.id}`.",
        )
    if revision is None:
        await _drop(work, ask, "it was rejected")
        return Ending(ask.state, ask.reason) if ask.state in ("paused", "cancelled") else None
    await _adopt(work, ask, revision)
    return None


async def _note_landings(work: Work) -> None:
    """Record any landing whose driver was stopped after moving the branch and before recording that."""
    for each in work.progress.in_state("running"):
        last = each.attempts[-1]
        if last.cleared and not last.objection and await work.branch.holds(last.cleared.commit):
            await work.record(each.landing(last.cleared), each.task.id)


async def _agree(work: Work, ask: Ask) -> Revision | None:
    overturned = _overturned(work, ask)
    requirement = await _specified(work, ask, overturned) if ask.needs_specifier else ask.requirement
    assert requirement
    while True:
        revision = await work.step("draft", Revision, partial(_draft, work, ask, requirement, overturned))
        await work.record(events.RevisionDrafted(revision=revision))
        # A step, because writing the file again on a replay would wipe out the person's edit.
        await work.step("publish", None, partial(_publish, work, ask, requirement))
        answer = await work.ask(_question(work, ask, revision))
        if not (answer.approved and answer.edit):
            return revision if answer.approved else None
        requirement, ask = Requirement.model_validate(answer.edit), replace(ask, needs_planner=True)


def _overturned(work: Work, ask: Ask) -> list[Overturned]:
    return [
        Overturned(
            gate.decision,
            gate.question.task,
            f'{gate.decision} is now "{ask.overturned[gate.decision]}", and no longer '
            f'"{gate.answer.chosen or "none of the options"}". It asked: {one_line(gate.question.summary, 300)}',
        )
        for gate in work.journal.gates(work.id, "answered")
        if gate.decision and gate.decision in ask.overturned and gate.answer
    ]


async def _specified(work: Work, ask: Ask, overturned: list[Overturned]) -> Requirement:
    wanted = [*ask.words[ask.applied :], *(each.words for each in overturned)]
    next_id = criteria.next_id(work.progress, ask.requirement.texts if ask.requirement else ())
    brief = briefs.for_revision(work, "specifier", ask=ask, wanted=wanted, next_id=next_id)
    expected = Expected(Requirement, partial(criteria.problems, work.progress))
    async with work.stage("specifier"):
        return await work.run_role("specifier", brief, expected, ask.base or await work.branch.tip())


async def _draft(work: Work, ask: Ask, requirement: Requirement, overturned: list[Overturned]) -> Revision:
    progress = work.progress
    changes = [*criteria.changes(progress.requirement, requirement), *(each.words for each in overturned)]
    revision = Revision(work.revision + 1, requirement, changes)
    if progress.plan is None:
        return revision
    impact = partial(Impact, progress, requirement, overturned=overturned)
    amendment = Amendment()
    if ask.needs_planner:
        brief = briefs.for_revision(work, "planner", ask=ask, revision=revision, tasks=standing(progress).values())
        expected = Expected(Amendment, lambda given: impact(given).problems())
        async with work.stage("planner"):
            amendment = await work.run_role("planner", brief, expected, ask.base or await work.branch.tip())
    files = {name: await work.branch.touched_by(each.commits) for name, each in progress.tasks.items() if each.commits}
    effects, retired = impact(amendment).effects(files), impact(amendment).outdated(work.user_commands)
    tasks = {task.id: task for task in progress.plan.tasks} | {effect.task.id: effect.task for effect in effects}
    plan = Plan(design=amendment.design or progress.plan.design, tasks=list(tasks.values()))
    return replace(
        revision, plan=new_project.with_earlier_checks(plan, progress.plan), effects=effects, retired=retired
    )


async def _publish(work: Work, ask: Ask, requirement: Requirement) -> None:
    if kept := requirement_file.replace_requirement(work.request.root, work.id, requirement, ask.requirement):
        await work.record(Noted(text=f"Requirement.md was edited while this was drafted. That edit is in {kept}."))


def _question(work: Work, ask: Ask, revision: Revision) -> Question:
    summary = render("documents/impact", ask=ask, revision=revision, progress=work.progress).strip()
    return Question(
        "plan" if revision.plan else "requirement", summary, revision=revision.number, impact=revision.impact
    )


async def _adopt(work: Work, ask: Ask, revision: Revision) -> None:
    if ask.base:
        await _build_on(work, ask.base)
    elif work.request.destination:
        await sync.ended_elsewhere(work)
        if work.progress.delivery.merged:
            await sync.catch_up(work)

    def approve(change: Change) -> None:
        for decision, chosen in ask.overturned.items():
            change.overturn(decision, chosen)
        work.progress.record(change, events.RevisionApproved(revision=revision))

    await work.once("approve", approve)


async def _build_on(work: Work, commit: str) -> None:
    """Move the branch up to `commit`, unless someone has added to the branch since the revision was asked for."""
    tip = await work.branch.tip()
    if await work.branch.git.is_ancestor(tip, commit):
        await work.branch.move(tip, commit)
        await work.record(events.CaughtUp(base=commit))


async def _drop(work: Work, ask: Ask, reason: str) -> str:
    """Drop the revision. If its requirement differs from the work's, save that and return the file's name."""
    kept = requirement_file.replace_requirement(work.request.root, work.id, work.progress.requirement)
    asked = [gate for gate in work.journal.gates(work.id) if gate.decision and number_of(gate.id) > ask.last_gate]

    def drop(change: Change) -> None:
        change.retract([gate.id for gate in asked])
        work.progress.record(change, events.RevisionDropped(reason=reason, kept=kept))

    await work.once("drop", drop)
    return kept
