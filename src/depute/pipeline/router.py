"""The table of phases, and the loop that follows it."""

from collections.abc import Awaitable, Callable
from functools import partial

from depute.errors import Cancelled
from depute.journal.scope import Scope
from depute.pipeline import baseline, summary
from depute.pipeline.documents import folder_of
from depute.pipeline.outcome import Blocked, Done, Next, Outcome, PhaseName
from depute.pipeline.phases.build import build
from depute.pipeline.phases.conclude import conclude
from depute.pipeline.phases.plan import plan
from depute.pipeline.phases.prepare import prepare
from depute.pipeline.phases.specify import specify
from depute.pipeline.work import Work
from depute.runtime.branches import parallel
from depute.runtime.driver import Ending

PHASES: dict[PhaseName, Callable[[Work], Awaitable[Outcome]]] = {
    "prepare": prepare,
    "specify": specify,
    "plan": plan,
    "build": build,
    "conclude": conclude,
}


async def carry_out(work: Work) -> Ending:
    """Follow the phases, while the project's checks run on the base."""
    # On every drive, because the documents move when their checkout is moved or removed.
    facts = {"branch": work.branch.name, "documents": str(folder_of(work.request.root, work.id))}
    await work.run.write(lambda change: change.summarise(**facts))
    branches: list[tuple[Scope, Callable[[], Awaitable[object]]]] = [
        (Scope.fixed("route", work.revision), partial(_route, work)),
        (Scope.fixed("baseline"), partial(baseline.take, work)),
    ]
    try:
        ending, _ = await parallel(work.run, branches)
    except Cancelled:
        await work.pool.remove(even_owned=False)
        raise
    await summary.write(work)
    await work.pool.remove(even_owned=True)  # Every builder has ended, and its files are under refs/depute/.
    assert isinstance(ending, Ending)
    return ending


async def _route(work: Work) -> Ending:
    name: PhaseName = "prepare"
    while True:
        outcome, reopenings = await work.run.step(name, tuple[Outcome, int], partial(_enter, work, name))
        match outcome:
            case Next():
                name = outcome.phase
            case Blocked() | Done() if work.progress.reopenings > reopenings:
                name = "build" if work.progress.plan else name
            case Blocked():
                return Ending("failed", outcome.reason)
            case Done():
                return Ending("done")


async def _enter(work: Work, name: PhaseName) -> tuple[Outcome, int]:
    """With how often a person had stepped in by then. An ending stands until they do so again."""
    return await PHASES[name](work), work.progress.reopenings
