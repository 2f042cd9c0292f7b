"""The review phase: a panel reads the whole diff. If a reviewer fails, the work stops instead of passing."""

from depute.errors import ThreadFailed
from depute.pipeline import review_panel
from depute.pipeline.state.outcome import Blocked, Done, Next, Outcome
from depute.pipeline.work import Work


async def review(work: Work) -> Outcome:
    head, record = await work.branch.tip(), work.progress.review
    if not work.progress.was_checked(head):
        return Next("conclude")
    if work.settings.review.enabled and head != work.base:
        try:
            if not record.covers(head):
                async with work.stage("review"):
                    await work.record(await review_panel.run_review(work, head), head)
        except ThreadFailed as failure:
            return Blocked(f"{failure} The other reviews are kept.", resumable=True)
        if record.having("open"):
            return Next("remediate")
    return Next("answer") if work.request.destination else Done()
