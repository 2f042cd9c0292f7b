"""The message of a task's commit: a subject and a body in the builder's words, and depute's trailers."""

import re
import textwrap
from dataclasses import dataclass, replace
from typing import Self

from depute.config import Check
from depute.forges import markup
from depute.pipeline import standing
from depute.pipeline.attempt import Attempt
from depute.pipeline.evidence import trailers
from depute.pipeline.evidence.trailers import Command, Record, Share
from depute.pipeline.state.check_result import Before, CheckResult, is_evidence
from depute.pipeline.state.role_results import Handoff
from depute.text import one_line

LONGEST_PARAGRAPH = 1500
LONGEST_CRITERION = 500

_CONVENTIONAL_TYPES = {"refactor": "refactor", "tests": "test", "prose": "docs"}


@dataclass(frozen=True)
class Wording:
    """The part of a commit's message that is for people."""

    subject: str
    paragraphs: tuple[str, ...]

    @classmethod
    def of(cls, handoff: Handoff, title: str) -> Self:
        return cls(handoff.subject or title, tuple(filter(None, [handoff.what, handoff.why])))

    def as_conventional(self, kind: str) -> Self:
        """The same words in the form of Conventional Commits, for a task of this kind."""
        found = re.fullmatch(r"(?:([A-Za-z]+(?:\(.*?\))?!?): *)?(.*?)\.*", one_line(self.subject))
        assert found
        behaviour = "fix" if re.match(r"(?i)fix|correct|mend|repair", found[2]) else "feat"
        prefix = (found[1] or "").lower() or _CONVENTIONAL_TYPES.get(kind, behaviour)
        return replace(self, subject=f"{prefix}: {found[2][:1].lower()}{found[2][1:]}")


def text_of(attempt: Attempt, wording: Wording) -> str:
    words = "\n\n".join([_harmless(one_line(wording.subject, trailers.WIDTH)), *map(_paragraph, wording.paragraphs)])
    return markup.safe_message(words) if attempt.work.request.destination else words


def with_trailers(attempt: Attempt, wording: Wording) -> str:
    return f"{text_of(attempt, wording)}\n\n{trailers.written(_record(attempt))}\n"


def _record(attempt: Attempt) -> Record:
    work = attempt.work
    texts = work.requirement.texts
    if work.request.issue and work.request.has_no_planner and not work.progress.amended:
        # The one criterion is the issue's whole text, which is too long for a trailer.
        texts = dict.fromkeys(texts, work.issue.title)
    green: dict[str, CheckResult] = {}
    checks = attempt.state.checks if is_evidence(attempt.state.checks) else []
    for result in checks:
        # A slow check may not run on this very commit, so it is left out.
        if result.is_green and not work.checker.is_slow(result):
            green.setdefault(result.command, result)
    return Record(
        work=work.id,
        token=trailers.token_of(work.journal.run(work.id)),
        revision=work.revision,
        task=attempt.task.id,
        criteria={name: one_line(texts.get(name, ""), LONGEST_CRITERION) for name in attempt.task.criteria},
        commands=[
            Command(work.checker.declared(command) or Check(run=command), result.own, result.before)
            for command, result in green.items()
        ]
        + _slow_proofs(attempt),
        setup=work.settings.workspace.setup or "",
        shares={
            name: Share(each.standing, each.tests, _awaited(attempt, name))
            for name, each in attempt.state.standings.items()
        },
        required=list(texts),
    )


def _slow_proofs(attempt: Attempt) -> list[Command]:
    """The slow checks that the proof rests on. Without them, `depute verify` would have nothing to run."""
    proof, checks = attempt.state.proof, attempt.work.settings.checks.values()
    if proof is None:
        return []
    used = [command for command, state in proof.controls.items() if state == "failed"] + proof.change.commands
    slow = [check for check in checks if check.when == "land" and check.run not in attempt.task.verify]
    return [
        Command(check, False, Before(proof.controls.get(check.run, "unknown")), after="unknown")
        for check in slow
        if check.run in used
    ]


def _awaited(attempt: Attempt, criterion: str) -> list[str]:
    others = standing.serving(attempt.work.progress).get(criterion, [])
    return [each.task.id for each in others if each.state != "done" and each.task.id != attempt.task.id]


def _paragraph(text: str) -> str:
    lines = textwrap.wrap(one_line(text, LONGEST_PARAGRAPH), 72, break_long_words=False, break_on_hyphens=False)
    pieces = (piece for line in lines for piece in textwrap.wrap(line, trailers.WIDTH - 2, break_on_hyphens=False))
    return "\n".join(map(_harmless, pieces))


def _harmless(line: str) -> str:
    """Quote a model's line if git could take it for a trailer or a divider, which would hide the real trailers."""
    return f"> {line}" if re.match(r"(?i)depute-|(\S+ )?---", line) else line
