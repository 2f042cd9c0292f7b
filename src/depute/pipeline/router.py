"""The router: the table of a work's phases, and the loop that goes from one phase to the next."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from depute.errors import Cancelled
from depute.journal.changes import Change
from depute.journal.scope import Scope
from depute.journal.summary import Summary
from depute.pipeline import baseline, summary
from depute.pipeline.documents.paths import folder_of
from depute.pipeline.phases import (
    answer,
    build,
    ci,
    close,
    decompose,
    final_checks,
    investigate,
    merge,
    plan,
    prepare,
    publish,
    remediate,
    review,
    specify,
    watch,
)
from depute.pipeline.revisions import apply
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Done, Next, Outcome, PhaseName
from depute.pipeline.work import Work
from depute.runtime.ending import Ending
from depute.runtime.parallel import parallel

PHASES: dict[PhaseName, Callable[[Work], Awaitable[Outcome]]] = {
    "prepare": prepare.prepare,
    "investigate": investigate.investigate,
    "decompose": decompose.decompose,
    "specify": specify.specify,
    "plan": plan.plan,
    "build": build.build,
    "conclude": final_checks.conclude,
    "publish": publish.publish,
    "review": review.review,
    "answer": answer.answer,
    "ci": ci.ci,
    "watch": watch.watch,
    "remediate": remediate.remediate,
    "merge": merge.merge,
    "close": close.close,
}

_KEEP_MERGE_LOCK: set[PhaseName] = {"merge", "conclude", "publish", "review", "answer", "ci"}
"""The phases that a work repeats after merging in its base. Without the lock, works would keep outdating each other."""


async def carry_out(work: Work) -> Ending:
    """Follow the phases, while the project's checks run on the base."""
    await work.write(partial(_record_places, work))
    # Someone may have deleted the branch from the cluster's remote.
    if work.branch.cluster_remote and work.progress.has_begun:
        await work.branch.create(work.progress.last_commit or work.base)
    branches: list[tuple[Scope, Callable[[], Awaitable[object]]]] = [
        (Scope.fixed("revision", work.progress.revisions.asks), partial(_revise_and_route, work)),
        (Scope.fixed("baseline"), partial(baseline.take, work)),
    ]
    try:
        ending, _ = await parallel(work.run, branches)
    except Cancelled:
        await work.pool.remove(even_owned=False)
        raise
    finally:
        work.merge_lock.give_up()
    await summary.write(work)
    await work.pool.remove(even_owned=True)  # Every builder has ended, and its files are under refs/depute/.
    assert isinstance(ending, Ending)
    return ending


def _record_places(work: Work, change: Change) -> None:
    """Store the work's branch and documents folder. The folder changes if the user's checkout is moved or removed."""
    change.update(Summary, branch=work.branch.name, is_revision_undrafted=False)
    if not work.run.host.is_worker:
        change.update(Summary, documents=str(folder_of(work.request.root, work.id)))


async def _revise_and_route(work: Work) -> Ending:
    """Apply a pending revision, and follow the phases. Each revision and follow-up has a scope, and so runs anew."""
    if (ask := work.progress.revisions.pending) and (ending := await apply.revise(work, ask)):
        return ending
    follow_ups = work.progress.delivery.follow_ups
    with Scope.fixed("route", work.revision, *([follow_ups] if follow_ups else [])).entered():
        return await _route(work, _first_phase(work))


def _first_phase(work: Work) -> PhaseName:
    if work.progress.delivery.follow_ups:
        return "build"
    if not (revised := work.progress.revisions.approved):
        return "prepare"
    return "build" if revised[-1][1].plan else "plan"


async def _route(work: Work, name: PhaseName) -> Ending:
    while True:
        work.require_current_options()
        if name not in _KEEP_MERGE_LOCK:
            work.merge_lock.give_up()
        visit = await work.step(name, _Visit, partial(_visit, work, name))
        match visit.outcome:
            case Next(phase):
                name = phase
            case Blocked(resumable=True) if work.restart_count > visit.comebacks:
                pass
            case Blocked() | Done() if work.progress.reopenings > visit.reopenings:
                name = "build" if work.progress.plan else name
            case Blocked(reason):
                return Ending("failed", reason)
            case Done():
                return Ending("done")


@dataclass(frozen=True)
class _Visit:
    """The stored outcome of one run of a phase.

    The counts say how often the work had been restarted by then. An ending holds until the next restart.
    """

    outcome: Outcome
    reopenings: int
    comebacks: int


async def _visit(work: Work, name: PhaseName) -> _Visit:
    outcome = await PHASES[name](work)
    if isinstance(outcome, Done):
        for fix in work.progress.in_state("failed"):  # The work has ended well without this fix task.
            await work.record(events.TaskSkipped(task=fix.task.id), fix.task.id)
    return _Visit(outcome, work.progress.reopenings, work.restart_count)
