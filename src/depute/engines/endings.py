"""One classification of how a model's reply ended, for every engine.

A reply that arrived is whole, cut off, empty or refused. A request that got no reply raises one of the errors here.
`runtime/threads/answer.py` has the handling of each.
"""

import re
from datetime import datetime
from typing import Literal

from depute.engines.reset_times import seconds_until_reset
from depute.errors import Paused, Rejected, ThreadFailed
from depute.journal.events import ReplyEnding
from depute.text import one_line

OutageKind = Literal["limited", "down", "unreachable", "broken"]
"""The cause of an outage.

`limited` is a rate limit, `down` a passing fault at the provider, `unreachable` a failed connection, and `broken` a
program that crashed or a reply that timed out.
"""


class Outage(Exception):
    """A temporary failure of an engine or its provider. The runtime tries again later, and no attempt is spent."""

    def __init__(
        self, kind: OutageKind, reason: str, retry_after: float | None = None, *, may_be_billed: bool = False
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.retry_after = retry_after
        self.may_be_billed = may_be_billed
        """Whether the model may have begun its reply, so that the request has a cost."""


class Refusal(ThreadFailed):
    """The model, or its provider's filter, declined to answer."""

    def __init__(self, source: str, words: str) -> None:
        super().__init__(f"{source} refused: {one_line(words, 400).rstrip('.') or 'it gave no reason'}")


class TooLong(ThreadFailed):
    """The request does not fit the model's context. The engine shortens the thread, and fails only if it can't."""


class NoCredit(Paused):
    """The account's balance or spending limit is used up, which waiting does not mend."""


class BadLogin(Paused):
    """The provider did not accept the key or the login."""


GO_ON: dict[ReplyEnding, str] = {
    "cut_off": "Your reply was cut off at the output limit. Go on from the very character at which it stopped.",
    "empty": "Your reply was empty. Go on with the job, or give your answer.",
}
"""What a model is told after a reply that was not whole."""

CUT_CALL = "Your reply was cut off at the output limit, so this call was not run. Send less in one reply."

# The reasons for stopping that providers and programs give, in every protocol.
_CUT_OFF = """
    length max_tokens max_output_tokens model_length model_context_window_exceeded incomplete pause_turn
    max_turn_requests
"""
_REFUSED = "content_filter refusal guardrail_intervened sensitive"
_FAULTS = "error failed cancelled abort queued in_progress network_error insufficient_system_resource"


def of_reply(stop_reason: str | None, text: str, has_calls: bool) -> ReplyEnding:
    """How a reply ended, given the provider's reason for stopping. Raises `Outage` if that reason is a fault."""
    if stop_reason in _FAULTS.split():
        raise Outage("down", f'the reply ended with "{stop_reason}"')
    if stop_reason in _REFUSED.split():
        return "refused"
    if stop_reason in _CUT_OFF.split():
        return "cut_off"
    return "whole" if has_calls or text.strip() else "empty"


_NO_CREDIT = (
    r"insufficient[_ ](quota|balance|credits?|funds)|credit[_ ]balance|out of credits|billing_(error|hard_limit)"
    r"|spend(ing)?[_ ]limit|exceeded your current quota|quota exceeded\. check your plan|specified .*usage limits"
    r"|organization_usage_limit|budget[_ ](has been )?exceeded|exceeded.?budget|key limit exceeded"
)
_TOO_LONG = (
    r"(prompt|input) (is )?too long|context[_ ](window|length|size)|request[_ ]too[_ ]large|exceeds? .*context"
    r"|reduce the length of the messages|longer than the maximum model length|input token count .*exceeds"
)
_DECLINED = (
    r"content[_ ](filter|policy|management policy)|usage polic|cyber_policy|safeguards|\bflagged\b|invalid_prompt"
)
_LIMITED = r"usage[_ ]limit|rate.?limit|hit your .*limit|limit reached|too many requests|quota"
_LOGIN = r"unauthori[sz]ed|authenticat|not logged in|/login|log ?in again|sign in again|invalid.*api.key|refresh token"
_UNREACHABLE = r"connection (refused|error|failed)|unable to connect|cannot connect|ECONNREFUSED|error sending request"
_DOWN = (
    r"overloaded|high demand|at capacity|unavailable|internal server error|stream disconnected|timed? ?out"
    r"|empty or malformed response"
)
# Servers say this with any status: llama.cpp with 500, and OpenRouter with 404.
_NO_PICTURES = (
    r"(image|vision|multi-?modal)[\w ]{0,30} (is |are )?(not |un)supported|supports? (image|vision|multi-?modal)"
)
# Groq's answer when the model wrote a tool call that it could not parse. The next sample usually parses.
_BAD_SAMPLE = r"tool_use_failed|output_parse_failed"


def of_error(
    source: str, message: str, login_advice: str, status: int | None = None, retry_after: float | None = None
) -> BaseException:
    """The exception to raise for an error from `source`, a model or a program.

    The words count for more than the HTTP status, since servers disagree about statuses and programs often give none.
    """
    summary = one_line(message, 400).rstrip(".")
    quoted = re.search(r"(?:status:?|error:?) ([45]\d\d)\b", message, re.IGNORECASE)
    status = status or (int(quoted[1]) if quoted else None)
    reset = seconds_until_reset(message, datetime.now().astimezone())

    if (status == 402 or _says(message, _NO_CREDIT)) and not (reset or retry_after):
        return NoCredit(f"{source} has no credit left: {summary}. Add credit or raise the limit there, and resume.")
    if status == 413 or _says(message, _TOO_LONG):
        return TooLong(f"the request is too long for {source}: {summary}")
    if status in (None, 400, 403, 422) and _says(message, _DECLINED):
        return Refusal(source, summary)
    if _says(message, _BAD_SAMPLE):
        return Outage("broken", summary)
    is_unreachable = _says(message, _UNREACHABLE)
    match 400 if _says(message, _NO_PICTURES) else status or _implied_status(message):
        case 402 | 429:
            return Outage("limited", summary, retry_after or reset)
        case 401 | 403:
            return BadLogin(f"{source} refused the login: {summary}. {login_advice}")
        case 400 | 422 if not _says(message, "model_not_found"):
            return Rejected(f"{source} refused the request: {summary}")
        case None:
            return Outage("unreachable" if is_unreachable else "down" if _says(message, _DOWN) else "broken", summary)
        case other if other >= 500 or other in (408, 409):
            return Outage("unreachable" if is_unreachable else "down", summary, retry_after)
        case _:
            advice = "Check the model's name and address in depute.toml, and resume with --reload."
            return Paused(f"{source} refused the request: {summary}. {advice}")


def _implied_status(message: str) -> int | None:
    if _says(message, _LIMITED):
        return 429
    return 401 if _says(message, _LOGIN) else None


def _says(message: str, pattern: str) -> bool:
    return bool(re.search(pattern, message, re.IGNORECASE))
