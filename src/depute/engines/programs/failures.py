"""Classifies an agent program's errors. Most programs give no error code, so the message is matched."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from depute.engines.engine import Outage
from depute.errors import Paused, Rejected, ThreadFailed
from depute.text import one_line

_LIMITED = (
    r"usage limit|rate.?limit|hit your .*limit|limit reached|too many requests|quota|credit balance|out of credits"
)
_LOGIN = r"unauthori[sz]ed|authenticat|not logged in|/login|log ?in again|sign in again|invalid.*api.key|refresh token"
_DOWN = r"overloaded|high demand|at capacity|unavailable|internal server error|stream disconnected|timed? ?out"
_UNREACHABLE = r"connection (refused|error|failed)|unable to connect|cannot connect|ECONNREFUSED|error sending request"
_TOO_LONG = r"prompt is too long|context (window|length)"

_CLOCK = re.compile(
    r"(?:resets?|try again)(?: at| on)? (?:(?P<month>[A-Z][a-z]{2})\w* (?P<day>\d+)\w*,? (?:\d{4} )?(?:at )?)?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def classify(engine: str, message: str, login_advice: str, status: int | None = None) -> BaseException:
    """Return the exception to raise for a program's error message. `login_advice` says how to fix a bad login."""
    summary = one_line(message, 400).rstrip(".")
    quoted = re.search(r"(?:status:?|error:?) (\d{3})\b", message, re.IGNORECASE)
    if quoted and not status:
        status = int(quoted[1])

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, message, re.IGNORECASE))

    if status in (402, 429) or mentions(_LIMITED):
        return Outage("limited", summary, seconds_until_reset(message, datetime.now().astimezone()))
    if status in (401, 403) or mentions(_LOGIN):
        return Paused(f"{engine} was refused: {summary}. {login_advice}")
    if mentions(_UNREACHABLE):
        return Outage("unreachable", summary)
    if (status or 0) >= 500 or status == 408 or mentions(_DOWN):
        return Outage("down", summary)
    if mentions(_TOO_LONG):
        return ThreadFailed(summary)
    if status in (400, 413, 422):
        return Rejected(f"{engine} was refused: {summary}")
    if status:
        return Paused(f"{engine} was refused: {summary}. Check its model in depute.toml, and resume with --reload.")
    return Outage("broken", summary)


def seconds_until_reset(message: str, now: datetime) -> float | None:
    """Read from an error message how many seconds remain until a limit resets.

    Understands text like "try again in 2h 5m", "resets 3am (Europe/Paris)" and "try again at Dec 26th, 2026 3:45 PM".
    """
    if span := re.search(r"(?:try again|retry|resets?) (?:in|after) (.*)", message, re.IGNORECASE):
        return sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(span[1])) or None
    if (clock := _CLOCK.search(message)) is None:
        return None
    try:
        local_now = now.astimezone(ZoneInfo(clock["zone"])) if clock["zone"] else now
        hour = int(clock["hour"]) % 12
        if clock["half"].lower() == "pm":
            hour += 12
        # Wait until the end of the minute, because the message gives no seconds.
        reset = local_now.replace(hour=hour, minute=int(clock["minute"] or 0), second=59, microsecond=0)
        if clock["month"]:
            reset = reset.replace(month=datetime.strptime(clock["month"], "%b").month, day=int(clock["day"]))
    except (ValueError, ZoneInfoNotFoundError):
        return None
    if timedelta(0) <= local_now - reset < timedelta(hours=1):
        return None  # The reset time has just passed, so don't read it as tomorrow's.
    if reset < local_now:
        reset = reset.replace(year=reset.year + 1) if clock["month"] else reset + timedelta(days=1)
    return reset.timestamp() - now.timestamp()
