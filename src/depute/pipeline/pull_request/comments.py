"""Reads what reviewers say on a work's pull request. Only people with write access, and named bots, are acted on."""

from collections.abc import Sequence

from depute.forges import markup
from depute.forges.forge import Feedback
from depute.pipeline.pull_request import posts
from depute.pipeline.work import Work

MOST_BOT_ROUNDS = 3
"""How many rounds of fixes bots may ask for in a row. A bot that reviews every push would never let the work end."""
MOST_AT_ONCE = 50


async def everything(work: Work) -> list[Feedback]:
    forge = work.remote.forge
    said = [Feedback("comment", each.id, each.body, each.author, each.url) for each in await forge.comments(work.pull)]
    return [*await forge.feedback(work.pull), *said]


async def replied_to(work: Work, said: Sequence[Feedback]) -> set[str]:
    """The keys of the comments that depute has replied to, from this clone or any other."""
    return {marker.get("to", "") for _, marker in markup.find_marked(said, await work.remote.forge.me(), "reply")}


async def unread(work: Work, said: Sequence[Feedback] | None = None) -> list[Feedback]:
    """The comments that depute should act on, and has not read yet."""
    said = await everything(work) if said is None else said
    conversation, me = work.progress.conversation, await work.remote.forge.me()
    known = conversation.read.keys() | await replied_to(work, said)
    new = [
        each
        for each in said
        if each.key not in known and each.body.strip() and not each.is_resolved and each.verdict != "dismissed"
        if not (markup.is_marked(each, me) or posts.Reply.read(each.body))
        if not (is_bot(work, each.author) and conversation.bot_rounds >= MOST_BOT_ROUNDS)
    ]
    heeded = await trusted(work, new)
    return [each for each in new if each.author in heeded][:MOST_AT_ONCE]


async def objectors(work: Work, said: Sequence[Feedback]) -> list[str]:
    """The reviewers whose latest verdict requests changes."""
    latest = {each.author: each for each in said if each.verdict}
    return sorted(await trusted(work, [each for each in latest.values() if each.verdict == "changes"]))


async def trusted(work: Work, said: Sequence[Feedback]) -> set[str]:
    authors = {each.author for each in said}
    return {name for name in authors if is_bot(work, name) or await work.remote.can_write(name)}


def is_bot(work: Work, author: str) -> bool:
    return author.casefold() in map(str.casefold, work.settings.forge.review_bots)
