"""Formats spending and elapsed time for every view. `depute status` uses this, so it imports nothing heavy."""

import time

from depute.journal.records import Usage
from depute.text import count


def spend(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else dollars(usage.cost_usd)
    if usage.requests == 0:
        return "no requests"
    return f"{count(usage.requests, 'request')}, {count(usage.input_tokens + usage.output_tokens, 'token')}, {cost}"


def dollars(amount: float) -> str:
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def elapsed(started: float | None, ended: float | None) -> str:
    if started is None:
        return ""
    minutes, seconds = divmod(int((ended or time.time()) - started), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
