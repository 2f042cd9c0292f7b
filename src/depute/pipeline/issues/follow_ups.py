"""Asks more of a work that exists: to catch up with its base, to become a pull request, or to take that up again."""

import re
import uuid

from pydantic import BaseModel

from depute import masking
from depute.errors import UsageError, refusing
from depute.forges import connection
from depute.forges.remote import Remote
from depute.journal import lease
from depute.journal.changes import Change, changing
from depute.journal.store import Journal
from depute.pipeline.state import events, request
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Destination, Request
from depute.pipeline.work import lineage_of
from depute.workspace import trusted_settings
from depute.workspace.branches import bases, lineage
from depute.workspace.branches.bases import Base
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git
from depute.workspace.location import Location


class PullOptions(BaseModel):
    """How far a work goes on the forge."""

    merge: bool = False
    watch: bool = False
    auto: bool = False


async def ask_for_sync(journal: Journal, run: str, location: Location, revision: str | None, auto: bool) -> bool:
    """Record that the work is to bring in its base, or `revision`. Return False if it holds that already."""
    asked, progress = Request.of(journal, run), _built(journal, run)
    branch = Branch.of(location, run)
    if progress.delivery.merged:
        raise UsageError(f"The pull request of {run} is merged, so there is nothing to catch up with.")
    base, tip = await _moved_base(location, asked, revision), await branch.tip()
    name = base.branch or base.commit[:8]
    squashed = progress.delivery.squashed
    taken = squashed.commit if squashed and squashed.tip == tip else tip
    if await branch.holds(base.commit):
        return False
    if progress.landed and await branch.git.is_ancestor(taken, base.commit):
        raise UsageError(f"{name} has all of {run} already, so there is nothing to catch up with.")
    if found := await lineage.dropped(branch.git, lineage_of(run, asked, progress), tip, base.commit):
        raise UsageError(
            f"{branch.name} stands on {found.amount}, which {name} lacks. Nothing was changed.\n{found.listing}\n"
            f"To keep only the work's commits, run `{found.removal_command(branch.name, base.commit[:12])}`."
        )
    await branch.share(base.commit)
    with changing(journal, run) as change:
        _follow_up(change, run, progress, events.SyncAsked(base=base.commit, name=name, auto=auto or asked.auto))
    return True


async def ask_for_pull(journal: Journal, run: str, location: Location, options: PullOptions) -> None:
    asked, progress = Request.of(journal, run), Progress.of(journal, run)
    if asked.destination:
        with changing(journal, run) as change:
            lease.require_idle(change.connection, run)
            take_up(change, journal, run, options)
        return
    if asked.is_on_uncommitted:
        raise UsageError(
            f"{run} started from uncommitted changes, which a pull request would publish. Use `depute merge`."
        )
    if journal.run(run).state == "done" and not progress.landed:
        raise UsageError(f"{run} has landed nothing, so there is no pull request to make.")
    _require_no_revision(run, progress)
    base = Base(progress.delivery.base or asked.base, asked.started_on)
    asked.pull = await destination(location, journal.run(run).title, base, options)
    asked.auto = asked.auto or options.auto
    with changing(journal, run) as change:
        lease.require_idle(change.connection, run)
        change.set_pin(request.PIN, asked.model_dump(mode="json"))
        if progress.plan:
            _follow_up(change, run, progress, events.PullAsked(auto=asked.auto))


async def destination(location: Location, title: str, base: Base, options: PullOptions) -> Destination:
    """Where a work with no issue goes. Raises `UsageError` unless the forge is ready for it."""
    settings, git = trusted_settings.load(location).forge, Git(location.root)
    async with connection.connect(location.root, settings) as forge:
        repository, remote = await connection.preflight(forge), Remote(forge, location)
        name = base.branch.removeprefix(f"{settings.remote}/") or repository.default_branch
        with refusing():
            tip = await remote.fetch(name)
    if tip is None or not await git.is_ancestor(base.commit, tip):
        lack = f"has no branch {name}" if tip is None else f"lacks commits of {name} that the work stands on"
        raise UsageError(
            f"{forge.address.repository} {lack}. Push {name} first, so that the pull request shows only the work."
        )
    # Every clone has a WORK-01, so the name comes from the title and a random token.
    words, token = re.findall(r"[a-z0-9]{1,20}", masking.mask(title).lower())[:5] or ["work"], uuid.uuid4().hex[:12]
    branch = f"depute/{'-'.join(words)}-{token[:6]}"
    return Destination(branch=branch, base_branch=name, token=token, merge=options.merge, watch=options.watch)


def take_up(change: Change, journal: Journal, run: str, options: PullOptions | None = None) -> None:
    """Have a work look at its open pull request again, which may have changed since the work ended."""
    asked, progress = Request.of(journal, run), Progress.of(journal, run)
    if options and (place := asked.destination):
        place.merge, place.watch, asked.auto = place.merge or options.merge, options.watch, asked.auto or options.auto
        change.set_pin(request.PIN, asked.model_dump(mode="json"))
    is_left_open = progress.delivery.published and not progress.delivery.merged
    if is_left_open and journal.run(run).state in ("done", "failed"):
        progress.record(change, events.WorkReopened())


async def _moved_base(location: Location, asked: Request, revision: str | None) -> Base:
    if asked.destination is None:
        if not (revision or asked.started_on):
            raise UsageError(
                "The work did not start from a branch. Name what it is to catch up with, as in --base main."
            )
        return await bases.named(Git(location.root), revision or asked.started_on)
    name = asked.destination.base_branch
    if revision:
        raise UsageError(f"The work's pull request aims at {name}, and it catches up with that. Leave out --base.")
    async with connection.connect(location.root, trusted_settings.load(location).forge) as forge:
        if tip := await Remote(forge, location).fetch(name):
            return Base(tip, name)
    raise UsageError(f"The branch {name} is gone from the forge. Put it back.")


def _built(journal: Journal, run: str) -> Progress:
    progress = Progress.of(journal, run)
    _require_no_revision(run, progress)
    if progress.plan is None:
        raise UsageError(f"{run} has no approved plan yet. `depute status {run}` says what it needs.")
    return progress


def _require_no_revision(run: str, progress: Progress) -> None:
    if progress.revisions.pending:
        raise UsageError(f"A revision of {run} is undecided. Approve or reject that first.")


def _follow_up(change: Change, run: str, progress: Progress, event: events.FollowUp) -> None:
    lease.require_idle(change.connection, run)
    change.keep_gates([])  # A gate that is still needed will be opened again.
    progress.record(change, event)
    change.set_state("paused", f"It has been {event.describe()}.")
