"""Replies to reviewers' comments. A reply is looked for before it is posted, so a crash doubles none."""

from functools import partial

from depute.forges import markup
from depute.forges.forge import Feedback
from depute.forges.remote import once
from depute.pipeline.documents.templating import render
from depute.pipeline.pull_request import comments
from depute.pipeline.state import events
from depute.pipeline.state.comment import ReadComment
from depute.pipeline.state.progress import Progress
from depute.pipeline.work import Work


async def post_those_due(work: Work) -> None:
    """Reply to each comment whose outcome is known. Call this when the pull request has all that has landed."""
    for comment in work.progress.conversation.unanswered:
        if _is_settled(work.progress, comment):
            said: list[Feedback] = []
            await once(partial(_has_reply, work, comment, said), partial(_post, work, comment, said))
            await work.record(events.CommentAnswered(key=comment.key, url=comment.url), comment.key)


def _is_settled(progress: Progress, comment: ReadComment) -> bool:
    if comment.action == "fix":
        task = progress.tasks.get(progress.conversation.tasks.get(comment.key, ""))
        return task is not None and task.state in ("done", "failed", "removed")
    return comment.action != "revise" or progress.conversation.revisions.get(comment.key) is not None


async def _has_reply(work: Work, comment: ReadComment, said: list[Feedback]) -> bool:
    said[:] = await comments.everything(work)
    return comment.key in await comments.replied_to(work, said)


async def _post(work: Work, comment: ReadComment, said: list[Feedback]) -> bool:
    conversation = work.progress.conversation
    task = work.progress.tasks.get(conversation.tasks.get(comment.key, ""))
    body = render("posts/reply", work=work, comment=comment, task=task, decided=conversation.revisions.get(comment.key))
    if still_there := next((each for each in said if each.key == comment.key), None):
        await work.remote.forge.reply(work.pull, still_there, markup.marked(body, "reply", to=comment.key))
    return True
