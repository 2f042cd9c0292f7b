"""What depute writes on a forge. Every word from a model or a person passes through `markup` in the templates."""

from depute.forges import markup
from depute.journal.records import Gate
from depute.pipeline import standing, summary
from depute.pipeline.templating import render
from depute.pipeline.work import Work


async def pull_request(work: Work) -> str:
    decisions = [gate for gate in work.run.journal.gates(work.id, "answered") if gate.decision]
    doubts = await standing.doubts(work)
    closes = not (work.progress.unmet or (doubts and standing.is_held_to_proof(work)))
    facts = {"standings": standing.of_criteria(work.progress), "is_verified": not doubts, "closes": closes}
    body = render(
        "posts/pull", work=work, notes=[*doubts, *summary.remarks(work.progress)], decisions=decisions, **facts
    )
    return markup.marked(body, "pull", issue=str(work.issue.number))


def status(work: Work, state: str, reason: str) -> str:
    in_doubt = work.run.journal.run(work.id).summary.get("in_doubt")
    body = render("posts/status", work=work, state=state, reason=reason, in_doubt=in_doubt)
    return markup.marked(body, "status", work=work.issue.token)


def review(work: Work) -> str:
    record = work.progress.review
    assert record.latest
    return markup.marked(
        render("posts/review", record=record), "review", work=work.issue.token, head=record.latest.head
    )


def question(work: Work, gate: Gate, complaint: str = "") -> str:
    body = render("posts/gate", work=work, gate=gate, complaint=complaint)
    return markup.marked(body, "gate", work=work.issue.token, gate=gate.id)
