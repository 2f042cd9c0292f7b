"""Formats spending and elapsed time for every view. `depute status` uses this, so it imports nothing heavy."""

import time

from depute.journal.records import Usage
from depute.text import count


def spend(usage: Usage) -> str:
    if usage.requests == 0:
        return "no requests"
    tokens = count(usage.input_tokens + usage.output_tokens, "token")
    return f"{count(usage.requests, 'request')}, {tokens}, {cost(usage)}"


def cost(usage: Usage) -> str:
    """The dollars spent, with a word on any part that is an estimate or is left out."""
    if usage.cost_usd is None:
        return "cost unknown"
    amount = "under $0.01" if 0 < usage.cost_usd < 0.005 else f"${usage.cost_usd:,.2f}"
    if usage.estimated_requests:
        amount += " (estimate)"
    if usage.unpriced_requests:
        amount += f" plus {count(usage.unpriced_requests, 'request')} of unknown cost"
    return amount


def elapsed(started: float | None, ended: float | None) -> str:
    if started is None:
        return ""
    minutes, seconds = divmod(int((ended or time.time()) - started), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"
