"""Finds or starts the work for an issue or a pull request on the forge."""

import uuid
from collections.abc import Sequence
from itertools import count

from depute.errors import Paused, UsageError
from depute.forges import markup
from depute.forges.forge import Forge, ForgeError, Issue
from depute.forges.remote import Remote
from depute.journal.changes import changing
from depute.journal.records import Answer
from depute.journal.store import Journal
from depute.pipeline import start
from depute.pipeline.documents.templating import render
from depute.pipeline.issues import follow_ups
from depute.pipeline.state import attachments, request
from depute.pipeline.state.attachments import Attachment
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Source, WorkOptions
from depute.runtime.driver import Driver
from depute.runtime.host import LOCAL, Host
from depute.runtime.startup.pinned import RunConfig
from depute.text import clip, one_line
from depute.tools import pictures
from depute.workspace.branches.bases import Base
from depute.workspace.git import Git
from depute.workspace.location import Location


class Options(follow_ups.PullOptions):
    """The flags that `depute work-on` and `depute orchestrate` share."""

    quick: bool = False
    no_checks: bool = False


def work_for(journal: Journal, url: str) -> str | None:
    """The latest work on the issue or pull request at this address."""
    runs = [run for run in journal.runs() if url in (run.summary.issue, run.summary.pull)]
    return max(runs, key=lambda run: run.created).id if runs else None


async def take(
    location: Location,
    forge: Forge,
    number: int,
    options: Options,
    budget: float | None,
    *,
    remediate: bool = False,
    attached: Sequence[Attachment] = (),
    config: RunConfig | None = None,
    host: Host = LOCAL,
) -> Driver:
    """The driver of the issue's work. Raises `UsageError`, with nothing created, if the issue can't be worked on."""
    try:
        issue = await forge.issue(number)
        if issue.is_pull != remediate:
            fix = "Give --remediate to work on it" if issue.is_pull else "Leave out --remediate"
            raise UsageError(f"#{number} is {'a pull request' if issue.is_pull else 'an issue'}. {fix}.")
        journal = Journal.existing(location.journal)
        run = journal and work_for(journal, issue.url)
        if journal and run and not (issue.state == "open" and _has_ended(journal, run)):
            if attached:
                raise UsageError(f"#{number} has {run} already, and files are attached only when a work starts.")
            return _taken_up(journal, run, location, options, budget, remediate, host)
        if issue.state != "open":
            raise UsageError(f"#{number} is closed. Reopen it first.")
        source, base = await (_of_pull if remediate else _of_issue)(location, forge, issue, options)
        flags = options.model_dump(include={"auto", "quick", "no_checks"})
        files = [*attached, *await _pictures(forge, number, attachments.MOST - len(attached))]
        wanted = WorkOptions(text=await _text(forge, issue), issue=source, attachments=files, **flags)
    except (ForgeError, Paused) as error:
        raise UsageError(str(error)) from None
    return await start.start_work(location, wanted, budget, base=Base(base), config=config, host=host)


def _has_ended(journal: Journal, run: str) -> bool:
    delivery = Progress.of(journal, run).delivery
    return journal.run(run).state == "done" and bool(delivery.merged or delivery.closed)


def _taken_up(
    journal: Journal, run: str, location: Location, options: Options, budget: float | None, remediate: bool, host: Host
) -> Driver:
    with changing(journal, run) as change:
        host.take_lease(change).release(change.connection)
        if budget is not None:
            change.set_run(budget=budget)
        for gate in journal.gates(run, "open"):
            if remediate and (another_round := gate.question.another_round):
                change.answer_gate(gate.id, Answer(chosen=another_round))
        follow_ups.take_up(change, journal, run, options)
    return start.resume_work(journal, run, location, host=host)


async def _of_issue(location: Location, forge: Forge, issue: Issue, options: Options) -> tuple[Source, str]:
    remote, base_branch = Remote(forge, location), (await forge.repository()).default_branch
    base = await remote.fetch(base_branch)
    if base is None:
        raise UsageError(f"{forge.address.repository} has no branch {base_branch} yet. Push it first.")
    parents = markup.find_marked([issue], await forge.me(), "sub-issue")
    parent = int(parents[0][1]["parent"]) if parents else None
    source = _source(issue, await _free_branch(remote, issue), base_branch, options)
    return source.model_copy(update={"parent": parent}), base


async def _of_pull(location: Location, forge: Forge, issue: Issue, options: Options) -> tuple[Source, str]:
    remote, pull = Remote(forge, location), await forge.pull(issue.number)
    head, base = (None, None) if pull.from_fork else (await remote.fetch(pull.branch), await remote.fetch(pull.base))
    if not (head and base):
        raise UsageError(
            f"The branch of #{pull.number} is not in {forge.address.repository}, so depute can't push to it."
        )
    source = _source(issue, pull.branch, pull.base, options).model_copy(update={"head": head})
    return source, await Git(location.root)("merge-base", head, base)


def _source(issue: Issue, branch: str, base_branch: str, options: Options) -> Source:
    return Source(
        number=issue.number,
        url=issue.url,
        title=one_line(issue.title, 200) or f"#{issue.number}",
        branch=branch,
        base_branch=base_branch,
        merge=options.merge,
        watch=options.watch,
        token=uuid.uuid4().hex[:12],
    )


async def _free_branch(remote: Remote, issue: Issue) -> str:
    """An unused branch name. It has the issue's number and not the work's id, since every clone has a WORK-01."""
    for number in count(1):
        name = f"depute/issue-{issue.number}" if number == 1 else f"depute/issue-{issue.number}-{number}"
        pull = await remote.forge.pull_for(name)
        if pull and pull.state == "open":
            raise UsageError(
                f"#{issue.number} has pull request #{pull.number} already, from another clone. "
                f"Close that, or go on with `depute work-on --remediate {pull.number}`."
            )
        if not pull and not await remote.tip(name):
            break
    return name


async def _pictures(forge: Forge, number: int, most: int) -> list[Attachment]:
    found = filter(None, map(pictures.of, await forge.pictures(number, most, pictures.LARGEST)))
    return [
        Attachment(name=f"issue-{number}-{place}.{each.media_type.removeprefix('image/')}", picture=each)
        for place, each in enumerate(found, 1)
    ]


async def _text(forge: Forge, issue: Issue) -> str:
    """The issue and its discussion, quoted as data. depute's own comments are left out."""
    comments, me = await forge.comments(issue.number), await forge.me()
    discussion: list[markup.Post] = [issue, *(comment for comment in comments if not markup.is_marked(comment, me))]
    trusted = {author: await forge.can_write(author) for author in dict.fromkeys(post.author for post in discussion)}
    room = max(request.LONGEST // (2 * len(discussion)), 200)
    quoted = [
        (post.author, trusted[post.author], clip(markup.unmarked(post.body), 65_536 if post is issue else room))
        for post in [discussion[0], *discussion[1:][-300:]]
    ]
    return render("briefs/issue", issue=issue, quoted=quoted).strip()
