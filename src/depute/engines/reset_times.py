"""Reads from an error message the time at which a rate limit resets."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_CLOCK = re.compile(
    r"(?:resets?|try again)(?: at| on)? (?:(?P<month>[A-Z][a-z]{2})\w* (?P<day>\d+)\w*,? (?:\d{4} )?(?:at )?)?"
    r"(?P<hour>\d{1,2})(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])")
_SPANS = r"(?:\d+(?:\.\d+)? ?[dhms][a-z]*,? ?(?:and )?)+"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def seconds_until_reset(message: str, now: datetime) -> float | None:
    """Read from an error message how many seconds remain until a limit resets.

    Understands text like "try again in 2h 5m", "resets 3am (Europe/Paris)" and "try again at Dec 26th, 2026 3:45 PM".
    """
    if span := re.search(rf"(?:try again|retry|resets?) (?:in|after) (?:about |~)?({_SPANS})", message, re.IGNORECASE):
        return sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(span[1].lower())) or None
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
