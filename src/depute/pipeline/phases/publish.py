"""The publish phase: pushes the branch and opens its pull request. Commits that people have pushed there are kept."""

from functools import partial

from depute.errors import Paused
from depute.forges import markup
from depute.forges.forge import Pull
from depute.forges.remote import once
from depute.journal.records import Question
from depute.pipeline import standing
from depute.pipeline.pull_request import posts, sync
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Done, Next, Outcome
from depute.pipeline.work import Work
from depute.text import listed

CLOSE = "Close the issue"


async def publish(work: Work) -> Outcome:
    remote, tip = work.remote, await work.branch.tip()
    if ending := await sync.ended_elsewhere(work):
        return ending
    if tip == work.base and work.progress.unmet:
        return Blocked("Nothing was built, so there is no pull request.")
    if tip == work.base:
        return await _needed_no_change(work)
    theirs = await remote.fetch(work.destination.branch)
    if theirs and (await _was_rewritten(work, theirs) or not await work.branch.holds(theirs)):
        await _take_in(work, tip, theirs)
        return Next("conclude")
    await sync.require_only_its_own(work)
    if not work.progress.was_checked(tip):
        return Next("conclude")
    await work.assert_lease()
    if theirs != tip and not await remote.push(tip, over=theirs, base=work.base):
        return Next("publish")
    title, body = markup.safe_title(work.requirement.title), await posts.pull_request(work)
    create = partial(remote.forge.create_pull, work.destination.branch, work.destination.base_branch, title, body)
    find = partial(_existing, work)
    pull = await (remote.forge.pull(work.issue.number) if work.request.is_pull else once(find, create))
    await work.record(events.Published(pull=pull.number, url=pull.url, head=tip), tip)
    return Next("review")


async def _needed_no_change(work: Work) -> Outcome:
    question = Question("decision", "Every task passed with no change to the code.", [CLOSE, "Leave it open"], 1)
    if not work.request.issue or await standing.reasons_to_wait(work):
        return Done()
    if work.request.is_pull or (await work.ask(question)).option(question) == CLOSE:
        return Next("close")
    return Blocked(f"No task needed a change, and #{work.issue.number} is left open.")


async def _existing(work: Work) -> Pull | None:
    """The branch's pull request, unless it has been merged: a revision after a merge gets a new pull request."""
    pull = await work.remote.forge.pull_for(work.destination.branch)
    return None if pull and pull.number in work.progress.delivery.merged_pulls else pull


async def _was_rewritten(work: Work, theirs: str) -> bool:
    """Whether a person has dropped commits that were published, and the branch here still has them."""
    published, issue = work.progress.delivery.published, work.request.issue
    seen = published.head if published else issue.head if issue else ""
    is_kept = not seen or await work.branch.git.is_ancestor(seen, theirs)
    return not is_kept and await work.branch.holds(seen)


async def _take_in(work: Work, tip: str, theirs: str) -> None:
    """Bring in what a person has pushed. If there is no unpublished commit here, adopt their branch as it is."""
    published = work.progress.delivery.published
    if published and published.head == tip:
        await work.branch.move(tip, theirs)
    elif await _was_rewritten(work, theirs):
        raise Paused(
            f"{work.destination.branch} has been rewritten on the forge, and {work.branch.name} has new "
            f"commits on the old history. Nothing was overwritten. Rebase those onto {theirs[:12]}, and resume."
        )
    elif conflicts := await sync.merge_in(work, theirs, f"Merge what was pushed to {work.destination.branch}"):
        raise Paused(
            f"Commits pushed to {work.destination.branch} conflict with {work.branch.name} in {listed(conflicts)}. "
            f"Nothing was overwritten. Merge {theirs[:12]} into {work.branch.name}, and resume."
        )
    await sync.note_base(work)
