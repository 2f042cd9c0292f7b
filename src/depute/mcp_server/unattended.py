"""`[WORK] … auto`: starts an unattended work from the person's own message, before the host's model has a turn.

No tool of the server can ask for that, so the model can't either.
"""

import re
from pathlib import Path

from depute.pipeline.state.request import WorkOptions
from depute.steering.background import BackgroundRuns
from depute.workspace.location import locate

_MESSAGE = re.compile(r"\[WORK](?P<request>.*\S)\s+(--)?auto[.!]?\s*", re.DOTALL | re.IGNORECASE)
# After these the word belongs to the request, as in "set the width to auto" and "add light, dark, auto".
_LEADS_TO_A_VALUE = re.compile(
    r"(\b(to|be|is|as|or|and|the|a|an|of|for|on|not|no|than|with|without|from|called|named|mode|value)"
    r"|[=:]|,[^.\n]*,)\Z",
    re.IGNORECASE,
)
_PASTE_TAGS = re.compile(r'</?pasted_content id="[0-9a-z]+">\n?')


def request_in(message: str) -> str | None:
    """The request of a message that asks for an unattended work. None if it does not, or if that is unclear."""
    found = _MESSAGE.fullmatch(message)
    if found is None:
        return None
    is_own_line = "\n" in message[found.end("request") :].rstrip()
    if not (found[2] or is_own_line) and _LEADS_TO_A_VALUE.search(found["request"][-200:]):
        return None
    return _PASTE_TAGS.sub("", found["request"]).strip().removesuffix(",")


def start(folder: Path, request: str) -> str:
    """Start the work in a process of its own, and return its id."""
    return BackgroundRuns(locate(folder)).start(WorkOptions(text=request, auto=True)).id
