"""The merge phase: merges the pull request, level with its base and at the very commit that passed everything."""

import asyncio

from depute.errors import Paused
from depute.forges import markup
from depute.forges.forge import (
    HeadMoved,
    Merged,
    MergeMethod,
    MergeOutcome,
    NotMergeable,
    Pull,
    Queued,
    Refused,
    Waiting,
)
from depute.journal.records import Question
from depute.pipeline import standing
from depute.pipeline.evidence import trailers
from depute.pipeline.pull_request import comments, sync
from depute.pipeline.pull_request.lookout import Lookout, ci_on
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Done, Next, Outcome, PhaseName
from depute.pipeline.work import Work
from depute.text import listed

MERGE = "Merge it as it is, and leave the issue open"
MERGE_ONLY = "Merge it as it is"
LEAVE = "Leave the pull request open"

METHODS: tuple[MergeMethod, ...] = ("merge", "fast-forward-only", "rebase", "squash")
"""The merge methods in order of preference. The first two keep the very commits that were checked."""
MOST_UPDATES = 4
"""How often one drive may merge in a moved base. Each update costs a review."""

PAUSES = (0.5, 1, 2, 4, 8, 15, 30)
"""The seconds between tries, while the forge works out whether it can merge."""


async def merge(work: Work) -> Outcome:
    if await _is_held_back(work):
        return await sync.ended_elsewhere(work) or Done()
    lookout = Lookout(work)
    while True:
        if await work.remote.forge.is_queued(work.pull):
            return await _through_the_queue(work, lookout)
        match await lookout.news() or await _unmet_rule(work, lookout) or await _merge_now(work):
            case Queued():
                return await _through_the_queue(work, lookout)
            case Waiting(reason):
                if lookout.is_overdue or work.run.is_in_batch:  # A batch has other issues to get on with.
                    raise Paused(f"Pull request #{work.pull} waits: {reason}. Resume when that is settled.")
                await lookout.wait(reason)
            case Next() | Blocked() | Done() as outcome:
                return outcome


async def _unmet_rule(work: Work, lookout: Lookout) -> Waiting | None:
    if objectors := await comments.objectors(work, lookout.said):
        return Waiting(f"{listed(objectors)} requested changes, and must approve, or have that review dismissed")
    return await work.remote.forge.unmet_rule(work.pull)


async def _through_the_queue(work: Work, lookout: Lookout) -> Outcome:
    """Wait for the forge's queue. It may drop a pull request a moment before it shows it as merged."""
    looks_outside = 0
    while not (ending := await sync.ended_elsewhere(work)):
        looks_outside = 0 if await work.remote.forge.is_queued(work.pull) else looks_outside + 1
        if looks_outside > 2:
            raise Paused(
                f"Pull request #{work.pull} has left the merge queue unmerged. Its page says why. Resume to join again."
            )
        if lookout.is_overdue:
            raise Paused(f"Pull request #{work.pull} is still in the merge queue. Resume to wait again.")
        await lookout.wait("it is in the merge queue")
    return ending


async def _merge_now(work: Work) -> Outcome | Waiting | Queued:
    await work.merge_lock.take()
    reason = ""
    for pause in PAUSES:
        head, pull = await work.branch.tip(), await work.remote.forge.pull(work.pull)
        if elsewhere := await sync.ending_of(work, pull) or await _not_ready(work, pull, head):
            return elsewhere
        match await _by_any_method(work, head):
            case Merged(commit):
                await work.record(events.PullMerged(commit=commit))
                return Next("close")
            case HeadMoved() | NotMergeable() as obstacle:
                reason = obstacle.reason if isinstance(obstacle, NotMergeable) else "it shows another head"
                await asyncio.sleep(pause)
            case Refused(reason):
                break
            case Waiting() | Queued() as later:
                return later
    raise Paused(f"The forge will not merge pull request #{work.pull}: {reason}. Resume when that is settled.")


async def _by_any_method(work: Work, head: str) -> MergeOutcome:
    """Try each allowed method in turn, since a rule that this account can't read may forbid one."""
    forge, title = work.remote.forge, markup.safe_title(f"{work.requirement.title} (#{work.pull})")
    allowed = await forge.merge_methods(work.destination.base_branch)
    refusals: list[Refused] = []
    for method in filter(allowed.__contains__, METHODS):
        message = await trailers.of_range(work.branch.git, work.base, head) if method == "squash" else ""
        await work.assert_lease()
        outcome = await forge.merge(work.pull, head, method, title, message)
        # The branch is level with its base, so a rebase conflicts only where the branch has resolved that by a merge.
        if method == "rebase" and isinstance(outcome, NotMergeable) and "conflict" in outcome.reason.lower():
            outcome = Refused(outcome.reason)
        if not isinstance(outcome, Refused):
            return outcome
        refusals.append(outcome)
    return next(iter(refusals), Refused("the repository's rules allow no merge method"))


async def _is_held_back(work: Work) -> bool:
    """Whether to leave the pull request unmerged. An unverified work needs a person's leave for its current doubts."""
    if not (reasons := await standing.reasons_to_wait(work)):
        return False
    if (await work.remote.forge.pull(work.pull)).state != "open":
        return True
    summary = "\n".join([f"Pull request #{work.pull} is green, and the work is not verified.", *reasons])
    question = Question("decision", summary, [MERGE if work.request.issue else MERGE_ONLY, LEAVE], 1, needs_person=True)
    return (await work.ask(question, reasons)).option(question) not in (MERGE, MERGE_ONLY)


async def _not_ready(work: Work, pull: Pull, head: str) -> Next | None:
    if missing := _missing_phase(work, head):
        return Next(missing)
    if pull.base != work.destination.base_branch:
        raise Paused(
            f"Pull request #{work.pull} now aims at {pull.base}, which it was not checked against. Change it back."
        )
    issue = work.request.issue
    if (
        issue
        and not work.progress.delivery.merged_pulls
        and (await work.remote.forge.issue(issue.number)).state == "closed"
    ):
        raise Paused(f"#{issue.number} has been closed, so its work is not merged. Reopen it, and resume.")
    if await work.remote.tip(work.destination.branch) != head:
        return Next("publish")
    if (caught_up := await sync.catch_up(work)) == "conflicts":
        return Next("remediate")
    if caught_up == "merged":
        if next(work.base_updates) > MOST_UPDATES:
            raise Paused(
                f"{work.destination.base_branch} keeps moving before this can be merged. Resume when it is quieter."
            )
        return Next("conclude")
    is_green = not work.settings.forge.require_ci or (await ci_on(work, head)).state == "green"
    return None if is_green else Next("ci")


def _missing_phase(work: Work, head: str) -> PhaseName | None:
    """The first phase that has not passed on this very commit, according to the journal."""
    progress, settings = work.progress, work.settings
    ci = progress.delivery.ci
    shown: dict[PhaseName, bool] = {
        "conclude": progress.was_checked(head),
        "publish": progress.delivery.is_published(head),
        "review": not settings.review.enabled or (progress.review.covers(head) and not progress.review.having("open")),
        "ci": not settings.forge.require_ci or (ci is not None and ci.head == head and not ci.failures),
    }
    return next((phase for phase, passed in shown.items() if not passed), None)
