"""`[WORK] … auto`: starts an unattended work from the person's own message, before the host's model has a turn.

No tool of the server can ask for that, so the model can't either.
"""

import re
from pathlib import Path

from depute.pipeline.state.request import WorkOptions
from depute.steering.background import BackgroundRuns
from depute.workspace.location import locate

_MESSAGE = re.compile(r"\[WORK](?P<request>.*\S)\s+(--)?auto[.!]?\s*", re.DOTALL | re.IGNORECASE)
# If the sentence before the word matches one of these, the word may belong to the request.
_MAY_BE_A_VALUE = (
    r"\b(to|into|in|on|at|be|is|as|or|and|the|a|an|of|for|than|with|from|use|using|called|named|mode|value)$",
    r"^\W*(make|set|keep|leave|turn|switch|change|default)\b",
    r"\b(no|not|never|without|avoid)\b|n['\u2019]t\b",
    r"[=:]$|,.*,$|^\s*[-*+]$",
)
_PASTE_TAGS = re.compile(r'</?pasted_content id="[0-9a-z]+">\n?')


def request_in(message: str) -> str | None:
    """The request of a message that asks for an unattended work. None if it does not, or if that is unclear."""
    found = _MESSAGE.fullmatch(message)
    if found is None:
        return None
    is_own_line = "\n" in message[found.end("request") :].rstrip()
    sentence = re.split(r"(?<!\d)[.!?](?:\s+|$)|\n", found["request"])[-1][-300:]
    is_unclear = re.fullmatch(r"\s*\d+[.)]", sentence) or re.search("|".join(_MAY_BE_A_VALUE), sentence, re.IGNORECASE)
    if is_unclear and not (found[2] or is_own_line):
        return None
    return _PASTE_TAGS.sub("", found["request"]).strip().removesuffix(",")


def start(folder: Path, request: str) -> str:
    """Start the work in a process of its own, and return its id."""
    return BackgroundRuns(locate(folder)).start(WorkOptions(text=request, auto=True)).id
