"""The merge phase: merges the pull request, level with its base and at the very commit that passed everything."""

import asyncio

from depute.errors import Paused
from depute.forges import markup
from depute.forges.forge import HeadMoved, Merged, MergeMethod, NotMergeable, Pull, Refused
from depute.journal.records import Question
from depute.pipeline import standing
from depute.pipeline.pull_request import sync
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Done, Next, Outcome, PhaseName
from depute.pipeline.work import Work

MERGE = "Merge it as it is, and leave the issue open"
LEAVE = "Leave the pull request open"

METHODS: tuple[MergeMethod, ...] = ("merge", "rebase", "squash")
"""The merge methods in order of preference. A squash is last because it loses each task's evidence."""

MOST_UPDATES = 4
"""How often one drive may merge in a moved base. Each update costs a review."""

PAUSES = (0.5, 1, 2, 4, 8, 15, 30)
"""The seconds between tries, while the forge works out whether it can merge."""


async def merge(work: Work) -> Outcome:
    if await _is_held_back(work):
        return await sync.ended_elsewhere(work) or Done()
    await work.merge_lock.take()
    reason = ""
    for pause in PAUSES:
        head, pull = await work.branch.tip(), await work.remote.forge.pull(work.pull)
        if elsewhere := await sync.ending_of(work, pull) or await _not_ready(work, pull, head):
            return elsewhere
        allowed = (await work.remote.forge.repository()).merge_methods
        method = next((each for each in METHODS if each in allowed), METHODS[0])
        title = markup.safe_title(f"{work.requirement.title} (#{work.pull})")
        await work.assert_lease()
        match await work.remote.forge.merge(work.pull, head, method, title):
            case Merged(commit):
                await work.record(events.PullMerged(commit=commit))
                return Next("close")
            case HeadMoved() | NotMergeable() as obstacle:
                reason = obstacle.reason if isinstance(obstacle, NotMergeable) else "it shows another head"
                await asyncio.sleep(pause)
            case Refused(reason):
                break
    raise Paused(f"The forge will not merge pull request #{work.pull}: {reason}. Resume when that is settled.")


async def _is_held_back(work: Work) -> bool:
    """Whether to leave the pull request unmerged. An unverified work needs a person's leave for its current doubts."""
    if not (reasons := await standing.reasons_to_wait(work)):
        return False
    if (await work.remote.forge.pull(work.pull)).state != "open":
        return True
    summary = "\n".join([f"Pull request #{work.pull} is green, and the work is not verified.", *reasons])
    question = Question("decision", summary, [MERGE, LEAVE], 1, needs_person=True)
    return (await work.ask(question, reasons)).option(question) != MERGE


async def _not_ready(work: Work, pull: Pull, head: str) -> Next | None:
    if missing := _missing_phase(work, head):
        return Next(missing)
    if pull.base != work.issue.base_branch:
        raise Paused(
            f"Pull request #{work.pull} now aims at {pull.base}, which it was not checked against. Change it back."
        )
    is_closed = (await work.remote.forge.issue(work.issue.number)).state == "closed"
    if is_closed and not work.progress.delivery.merged_pulls:
        raise Paused(f"#{work.issue.number} has been closed, so its work is not merged. Reopen it, and resume.")
    if await work.remote.tip(work.issue.branch) != head:
        return Next("publish")
    if (caught_up := await sync.catch_up(work)) == "conflicts":
        return Next("remediate")
    if caught_up == "merged":
        if next(work.base_updates) > MOST_UPDATES:
            raise Paused(f"{work.issue.base_branch} keeps moving before this can be merged. Resume when it is quieter.")
        return Next("conclude")
    is_green = not work.settings.forge.require_ci or (await work.remote.forge.ci(head)).state == "green"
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
