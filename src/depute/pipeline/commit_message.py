"""A task's commit message. Its trailers carry the evidence into every clone."""

import json
import re
import textwrap

from depute.forges import markup
from depute.pipeline.attempt import Attempt
from depute.text import one_line

LONGEST_PARAGRAPH = 1500


def message_for(attempt: Attempt) -> str:
    task, handoff = attempt.task, attempt.progress.handoff
    assert handoff, "only an attempt with a result gets as far as a commit"
    checks = [result.command for result in attempt.progress.checks if result.is_green]
    trailers = [
        f"Depute-Work: {attempt.work.id}",
        f"Depute-Revision: {attempt.work.revision}",
        f"Depute-Task: {task.id}",
        f"Depute-Criteria: {', '.join(task.criteria) or 'none'}",
        *(f"Depute-Check: {_as_trailer(command)}" for command in dict.fromkeys(checks)),
    ]
    subject = _harmless(one_line(handoff.subject or task.title, 100))
    body = [_paragraph(text) for text in (handoff.what, handoff.why) if text]
    words = "\n\n".join([subject, *body])
    return (markup.safe_message(words) if attempt.work.request.issue else words) + "\n\n" + "\n".join(trailers) + "\n"


def _paragraph(text: str) -> str:
    lines = textwrap.wrap(one_line(text, LONGEST_PARAGRAPH), 72, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(_harmless, lines))


def _harmless(line: str) -> str:
    """A model's line must not pass for a trailer, or for a divider or scissors line, which would hide the real ones."""
    return f"> {line}" if re.match(r"(?i)depute-|(\S+ )?---", line) else line


def _as_trailer(command: str) -> str:
    """A command that one plain line can't hold, or that a forge would act on, is written as a JSON string."""
    if markup.safe_message(command) == command:
        return command if command.isprintable() and not command.startswith('"') else json.dumps(command)
    return re.sub(r"[#@!/-](?=\w)", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(command))
