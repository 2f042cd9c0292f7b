"""The answer phase: each reviewer's comment becomes a fix task, a revision or an answer, and then gets a reply."""

from collections.abc import Sequence
from functools import partial

from depute.errors import ThreadFailed, UsageError
from depute.forges import markup
from depute.forges.forge import Feedback
from depute.journal.events import Noted
from depute.journal.records import number_of
from depute.pipeline import briefs, fixes
from depute.pipeline.pull_request import comments, replies, sync
from depute.pipeline.state import events
from depute.pipeline.state.comment import ReadComment
from depute.pipeline.state.outcome import Next, Outcome
from depute.pipeline.state.revision import Ask
from depute.pipeline.state.role_results import Handling, Handlings
from depute.pipeline.work import Work
from depute.runtime.run import OptionsChanged
from depute.runtime.threads.spec import Expected
from depute.text import clip, one_line


async def answer(work: Work) -> Outcome:
    progress, conversation = work.progress, work.progress.conversation
    if progress.in_state("pending", "running"):  # The work was stopped just after planning the fixes.
        return Next("build")
    if not progress.delivery.is_published(await work.branch.tip()):
        return Next("publish")
    if ending := await sync.ended_elsewhere(work):
        return ending

    said = await comments.everything(work)
    if new := await comments.unread(work, said):
        keys = [each.key for each in new]
        read = await work.cached("comments", list[ReadComment], partial(_read, work, new, said), keys)
        await work.record(events.CommentsRead(comments=read), keys[0])
    await replies.post_those_due(work)

    if wanted := conversation.awaiting("revise"):
        await work.record(_revision_for(work, wanted), wanted[0].key)
        raise OptionsChanged  # The replay starts with the revision.
    if wanted := conversation.awaiting("fix"):
        await work.record(fixes.for_comments(progress, wanted), wanted[0].key)
        return Next("build")
    return Next("ci")


async def _read(work: Work, new: Sequence[Feedback], said: Sequence[Feedback]) -> list[ReadComment]:
    """Have the planner decide what each comment calls for. If it can't, each goes to a builder as it stands."""
    whole = await work.total_change(await work.branch.tip())
    earlier = [_earlier(each, said) for each in new]
    brief = briefs.for_comments(work, list(zip(new, earlier, strict=True)), whole, await work.branch.diff(whole))
    expected = Expected(Handlings, lambda given: given.problems(len(new)))
    try:
        work.run.resources.probe(["planner"])  # Under --quick, the planner's engine has not been probed yet.
        given = (await work.run_role("planner", brief, expected, whole.commit, label="comments")).comments
    except (ThreadFailed, UsageError) as failure:
        await work.record(Noted(text=f"The planner did not sort the comments, so each goes to a builder: {failure}"))
        given = []
    by_number = {each.comment: each for each in given}
    return [_stored(work, each, by_number.get(n), is_first=not earlier[n - 1]) for n, each in enumerate(new, 1)]


def _earlier(comment: Feedback, said: Sequence[Feedback]) -> list[tuple[str, str]]:
    before = [each for each in said if comment.thread and each.thread == comment.thread and each.id < comment.id]
    return [(each.author, markup.unmarked(each.body)) for each in before[-10:]]


def _stored(work: Work, comment: Feedback, handling: Handling | None, *, is_first: bool) -> ReadComment:
    is_bots, action = comments.is_bot(work, comment.author), handling.action if handling else "fix"
    # A bot can't change what is wanted, and someone else's pull request has no requirement to revise.
    action = "fix" if action == "revise" and (is_bots or work.request.is_pull) else action
    is_in_passing = is_bots or not is_first or comment.kind == "comment" or comment.verdict == "approved"
    return ReadComment(
        comment.key,
        comment.author,
        comment.url,
        clip(comment.body, 8000),
        action,
        handling.words if handling else "",
        comment.path,
        comment.line,
        comment.hunk[-1500:],
        is_bots,
        needs_reply=action != "none" or not is_in_passing,
    )


def _revision_for(work: Work, wanted: Sequence[ReadComment]) -> events.RevisionAsked:
    work.run.resources.probe(["specifier"])
    last_gate = max((number_of(gate.id) for gate in work.journal.gates(work.id)), default=0)
    words = [
        f'{each.words} ({each.author} wrote on the pull request: "{one_line(each.body, 2000)}")' for each in wanted
    ]
    ask = Ask(
        work.requirement, "running", "", last_gate, words, needs_specifier=True, needs_planner=True, auto=work.auto
    )
    return events.RevisionAsked(ask=ask, comments=[each.key for each in wanted])
