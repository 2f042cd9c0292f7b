"""The decompose phase: splits an issue that holds several pieces of work into linked sub-issues."""

from functools import partial

from depute.forges import markup
from depute.forges.forge import Issue
from depute.forges.remote import once
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Done, Outcome
from depute.pipeline.work import Work


async def decompose(work: Work) -> Outcome:
    found, forge, parent = work.progress.delivery.investigation, work.remote.forge, work.issue.number
    assert found
    numbers: dict[int, int] = {}
    for position in found.order():
        part = found.sub_issues[position - 1]
        needs = ", ".join(f"#{numbers[each]}" for each in found.needs(position))
        links = f"Part of #{parent}. Depends on {needs}." if needs else f"Part of #{parent}."
        body = f"{links}\n\n{markup.safe(part.body)}"
        identity = {"parent": str(parent), "position": str(position)}
        create = partial(
            forge.create_issue, markup.safe_title(part.title), markup.marked(body, "sub-issue", **identity)
        )
        numbers[position] = (await once(partial(_made, work, identity), create)).number
        await forge.link_sub_issue(parent, numbers[position])
    await work.record(events.Decomposed(issues=list(numbers.values())))
    return Done()


async def _made(work: Work, identity: dict[str, str]) -> Issue | None:
    return next(
        (issue for issue, marker in await work.remote.sub_issues(work.issue.number) if marker == identity), None
    )
