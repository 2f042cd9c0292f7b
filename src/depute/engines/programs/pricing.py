"""Prices the tokens that an agent program reports."""

import genai_prices

from depute.journal.records import Usage


def usage(model: str | None, requests: int, sent: int, received: int, cached: int = 0, written: int = 0) -> Usage:
    """Build a `Usage` with its cost.

    `sent` includes the tokens read from the cache and written to it. The cost is None if `model` is None, as on a
    subscription, or has no known price.
    """
    tokens = genai_prices.Usage(
        input_tokens=sent, output_tokens=received, cache_read_tokens=cached, cache_write_tokens=written
    )
    try:
        cost = float(genai_prices.calc_price(tokens, model).total_price) if model else None
    except (LookupError, ValueError):
        cost = None
    return Usage(requests, sent, received, cost)
