"""The text that depute posts on a forge, and the `/depute` replies that it reads there.

The templates pass every word from a model or a person through `markup`.
"""

import re
from dataclasses import dataclass
from typing import Self

from depute.forges import markup
from depute.journal.records import Answer, Gate
from depute.pipeline import standing, summary
from depute.pipeline.documents.templating import render
from depute.pipeline.work import Work
from depute.runtime import gates

KINDS = ("status", "gate", "review")
"""The kinds of comment that depute posts. `forge_updater` posts them, and finds them again by their markers."""


async def pull_request(work: Work) -> str:
    decisions = [gate for gate in work.journal.gates(work.id, "answered") if gate.decision]
    doubts = await standing.doubts(work)
    closes = not (work.progress.unmet or (doubts and standing.is_held_to_proof(work)))
    facts = {"standings": standing.of_criteria(work.progress), "is_verified": not doubts, "closes": closes}
    body = render(
        "posts/pull", work=work, notes=[*doubts, *summary.remarks(work.progress)], decisions=decisions, **facts
    )
    return markup.marked(body, "pull", issue=str(work.request.issue.number) if work.request.issue else "")


def status(work: Work, state: str, reason: str) -> str:
    in_doubt = work.journal.run(work.id).summary.in_doubt
    body = render("posts/status", work=work, state=state, reason=reason, in_doubt=in_doubt)
    return markup.marked(body, "status", work=work.destination.token)


def review(work: Work) -> str:
    record = work.progress.review
    assert record.latest
    return markup.marked(
        render("posts/review", record=record), "review", work=work.destination.token, head=record.latest.head
    )


def question(work: Work, gate: Gate, complaint: str = "") -> str:
    body = render("posts/gate", work=work, gate=gate, complaint=complaint)
    return markup.marked(body, "gate", work=work.destination.token, gate=gate.id)


_COMMAND = re.compile(r"\s*`?/depute[ \t]+(approve|reject|answer)\b`?[ \t:]*(G-\d+\b)?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Reply:
    """A `/depute approve`, `reject` or `answer` command in a comment."""

    verb: str
    gate: str | None
    """The gate that the reply names. If None, it is for the last gate that was posted before the reply."""
    words: str

    @classmethod
    def read(cls, comment: str) -> Self | None:
        """The command at the very start of a comment, if any. A quoted command is thus ignored."""
        found = _COMMAND.fullmatch(comment.replace("\r\n", "\n"))
        return cls(found[1].lower(), found[2] and found[2].upper(), found[3].strip().strip("`")) if found else None

    def to(self, gate: Gate) -> Answer:
        """The reply as an answer to `gate`. Raises `UsageError` if it does not fit the gate."""
        if self.verb == "approve":
            return gates.approval(gate, self.words)
        if self.verb == "reject":
            return gates.rejection(self.words)
        numbered = re.fullmatch(r"(\d+)(?:[.:,]?\s+(.*))?", self.words, re.DOTALL)
        return gates.choice(gate, numbered[1], numbered[2] or "") if numbered else gates.choice(gate, self.words)
