"""A task's commit message. Its trailers carry the evidence into every clone."""

import re
import textwrap

from depute.config import Check
from depute.forges import markup
from depute.journal.scope import digest
from depute.pipeline import standing
from depute.pipeline.attempt import Attempt
from depute.pipeline.check_result import Before, CheckResult, is_evidence
from depute.pipeline.evidence import trailers
from depute.pipeline.evidence.trailers import Command, Record, Share
from depute.text import one_line

LONGEST_PARAGRAPH = 1500
LONGEST_CRITERION = 500


def message_for(attempt: Attempt) -> str:
    task, handoff = attempt.task, attempt.progress.handoff
    assert handoff, "only an attempt with a result gets as far as a commit"
    subject = _harmless(one_line(handoff.subject or task.title, 100))
    body = [_paragraph(text) for text in (handoff.what, handoff.why) if text]
    words = "\n\n".join([subject, *body])
    words = markup.safe_message(words) if attempt.work.request.issue else words
    return f"{words}\n\n{trailers.written(_record(attempt))}\n"


def _record(attempt: Attempt) -> Record:
    work = attempt.work
    texts = work.requirement.texts
    if (
        work.request.issue and work.request.has_no_planner and not work.progress.amended
    ):  # Its one criterion is the whole of the issue.
        texts = dict.fromkeys(texts, work.issue.title)
    green: dict[str, CheckResult] = {}
    for result in attempt.progress.checks if is_evidence(attempt.progress.checks) else ():
        if result.is_green and not work.checker.is_slow(result):  # The slow ones may not run on this very commit.
            green.setdefault(result.command, result)
    return Record(
        work=work.id,
        token=digest(work.id, work.run.journal.run(work.id).created)[:8],
        revision=work.revision,
        task=attempt.task.id,
        criteria={name: one_line(texts.get(name, ""), LONGEST_CRITERION) for name in attempt.task.criteria},
        commands=[
            Command(work.checker.declared(command) or Check(run=command), result.own, result.before)
            for command, result in green.items()
        ]
        + _slow_proofs(attempt),
        setup=work.run.settings.workspace.setup or "",
        shares={
            name: Share(each.standing, each.tests, _awaited(attempt, name))
            for name, each in attempt.progress.standings.items()
        },
        required=list(texts),
    )


def _slow_proofs(attempt: Attempt) -> list[Command]:
    """The slow checks that proof turned to. Without them `verify` would have nothing to run."""
    proof, checks = attempt.progress.proof, attempt.work.run.settings.checks.values()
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
    return "\n".join(map(_harmless, lines))


def _harmless(line: str) -> str:
    """A model's line must not pass for a trailer, or for a divider or scissors line, which would hide the real ones."""
    return f"> {line}" if re.match(r"(?i)depute-|(\S+ )?---", line) else line
