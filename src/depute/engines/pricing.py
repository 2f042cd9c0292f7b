"""Prices the tokens of a request. A model that is paid for always gets a price, so that the cost limit binds."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import genai_prices

from depute.config import STAND_IN_PRICE, Price
from depute.engines.payers import Payer
from depute.journal.records import Usage

CHARACTERS_PER_TOKEN = 3

_HOSTED_MODEL = re.compile(r"claude|gpt-\d|gemini|grok", re.IGNORECASE)
"""Models that nobody runs on their own machine. A local server that offers one is a proxy, and someone is billed."""

_CACHE_READ_SHARE, _CACHE_WRITE_SHARE = 0.1, 1.25
"""What reading and writing a cached token usually cost, as shares of the price of an input token."""

_unlisted: set[str] = set()
"""The models with no list price. They are remembered, because a failed lookup scans the whole list."""


@dataclass(frozen=True)
class Tokens:
    """The tokens of one or more requests. `sent` includes those that were read from the cache or written to it."""

    sent: int = 0
    received: int = 0
    cached: int = 0
    written: int = 0


@dataclass(frozen=True)
class Tariff:
    """How the requests to one model are priced."""

    model: str
    """The model's name in the settings, with or without its provider."""
    payer: Payer
    prices: Mapping[str, Price]
    """The `[prices]` in the settings."""

    def usage(self, tokens: Tokens, answered_by: str | None = None, known_cost: float | None = None) -> Usage:
        """The usage of one request, at the first price that there is: the user's, a known one, or the stand-in.

        `answered_by` is the model that the reply names. `known_cost` is what the provider or its client worked out.
        """
        usage = Usage(1, tokens.sent, tokens.received)
        names = [self.model, self.model.partition(":")[2] or self.model, *filter(None, [answered_by])]
        if own := next((self.prices[name] for name in names if name in self.prices), None):
            return _priced(usage, _cost(tokens, own))
        if known_cost is not None:
            return _priced(usage, known_cost)
        if not self.payer.billed:
            return usage
        if (listed := _list_cost(tokens, names[-1])) is not None:
            return _priced(usage, listed)
        if self.payer.may_be_free and not _HOSTED_MODEL.search(" ".join(names)):
            return usage
        return replace(_priced(usage, _cost(tokens, STAND_IN_PRICE)), estimated_requests=1)

    def estimate(self, tokens: Tokens) -> Usage:
        """The usage of a request whose `tokens` are a guess, because the provider has not counted them."""
        cost = self.usage(tokens).cost_usd
        return Usage(1) if cost is None else Usage(1, cost_usd=cost, estimated_requests=1)


def _priced(usage: Usage, cost: float) -> Usage:
    return replace(usage, cost_usd=cost, unpriced_requests=0)


def _cost(tokens: Tokens, price: Price) -> float:
    cached_price = price.input * _CACHE_READ_SHARE if price.cached_input is None else price.cached_input
    fresh = max(tokens.sent - tokens.cached - tokens.written, 0) + tokens.written * _CACHE_WRITE_SHARE
    return (fresh * price.input + tokens.cached * cached_price + tokens.received * price.output) / 1_000_000


def _list_cost(tokens: Tokens, model: str) -> float | None:
    counted = genai_prices.Usage(
        input_tokens=tokens.sent,
        output_tokens=tokens.received,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
    )
    if model not in _unlisted:
        try:
            with suppress(ValueError):  # The counts contradict each other.
                return float(genai_prices.calc_price(counted, model).total_price)
        except LookupError:
            _unlisted.add(model)
    return None
