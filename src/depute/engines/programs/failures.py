"""What a program's error means. Most give only words, so the words are read."""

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


def classify(engine: str, said: str, login: str, status: int | None = None) -> BaseException:
    """`login` says how to mend a bad login."""
    words = one_line(said, 400).rstrip(".")
    quoted = re.search(r"(?:status:?|error:?) (\d{3})\b", said, re.IGNORECASE)
    status = status or (int(quoted[1]) if quoted else None)

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, said, re.IGNORECASE))

    if status in (402, 429) or mentions(_LIMITED):
        return Outage("limited", words, seconds_until_reset(said, datetime.now().astimezone()))
    if status in (401, 403) or mentions(_LOGIN):
        return Paused(f"{engine} was refused: {words}. {login}")
    if mentions(_UNREACHABLE):
        return Outage("unreachable", words)
    if (status or 0) >= 500 or status == 408 or mentions(_DOWN):
        return Outage("down", words)
    if mentions(_TOO_LONG):
        return ThreadFailed(words)
    if status in (400, 413, 422):
        return Rejected(f"{engine} was refused: {words}")
    if status:
        return Paused(f"{engine} was refused: {words}. Check its model in depute.toml, and resume with --reload.")
    return Outage("broken", words)


def seconds_until_reset(said: str, now: datetime) -> float | None:
    """From words like "try again in 2h 5m", "resets 3am (Europe/Paris)" or "try again at Dec 26th, 2026 3:45 PM"."""
    if span := re.search(r"(?:try again|retry|resets?) (?:in|after) (.*)", said, re.IGNORECASE):
        return sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(span[1])) or None
    if (clock := _CLOCK.search(said)) is None:
        return None
    try:
        here = now.astimezone(ZoneInfo(clock["zone"])) if clock["zone"] else now
        hour = int(clock["hour"]) % 12 + 12 * (clock["half"].lower() == "pm")
        # To the end of the minute, because the seconds are not given.
        reset = here.replace(hour=hour, minute=int(clock["minute"] or 0), second=59, microsecond=0)
        if clock["month"]:
            reset = reset.replace(month=datetime.strptime(clock["month"], "%b").month, day=int(clock["day"]))
    except (ValueError, ZoneInfoNotFoundError):
        return None
    if timedelta(0) <= here - reset < timedelta(hours=1):
        return None  # It is due, and not a day away.
    if reset < here:
        reset = reset.replace(year=reset.year + 1) if clock["month"] else reset + timedelta(days=1)
    return reset.timestamp() - now.timestamp()
