"""Who pays for a model's requests."""

import os
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from depute.config import Provider

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Payer:
    """The key, account or subscription that pays for a model's requests."""

    words: str
    """The phrase shown after a model's name. It may name a key's variable, but never holds the key."""
    billed: bool = True
    """Whether tokens have a price. A subscription's tokens have none, so they don't count against `cost_usd`."""
    may_be_free: bool = False
    """Whether this may be the user's own server. Then an unknown model is taken to cost nothing."""


def key_in(variable: str, address: str | None = None) -> Payer:
    """The payer for the API key in an environment variable, which is sent to `address` if that is given."""
    return Payer(f"billed to the key in {variable}" + (f" at {_host(address)}" if address else ""))


def of_provider(provider: Provider) -> Payer:
    """The payer for a provider that has a table in the settings."""
    is_local = urlsplit(provider.base_url or "").hostname in _LOOPBACK
    if provider.api_key_env:
        return replace(key_in(provider.api_key_env, provider.base_url), may_be_free=is_local)
    if not provider.base_url:
        return Payer("with no key")
    kind = "a local server" if is_local else "the server"
    return Payer(f"on {kind} at {_host(provider.base_url)}, with no key", may_be_free=True)


def of_standard_provider(name: str) -> Payer:
    """The payer for a provider that has no table in the settings, and so reads its standard environment variables."""
    prefix = name.partition("-")[0].upper()
    address = os.environ.get(f"{prefix}_BASE_URL")
    if os.environ.get(variable := f"{prefix}_API_KEY"):
        return key_in(variable, address)
    if address:
        return Payer(f"on the server at {_host(address)}", may_be_free=True)
    return Payer(f"billed to your {name} credentials")


def _host(address: str) -> str:
    return urlsplit(address).netloc.rpartition("@")[2]
