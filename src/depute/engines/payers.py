"""Who pays for a model's requests."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from depute.config import Provider

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Payer:
    words: str
    """They follow a model's name. They may name a key's variable, and never hold its value."""
    billed: bool = True
    """False for a subscription, whose tokens have no price and so don't count against `cost_usd`."""


def key_in(variable: str, address: str | None = None) -> Payer:
    return Payer(f"billed to the key in {variable}" + (f" at {_host(address)}" if address else ""))


def of_provider(provider: Provider) -> Payer:
    if provider.api_key_env:
        return key_in(provider.api_key_env, provider.base_url)
    if not provider.base_url:
        return Payer("with no key")
    kind = "a local server" if urlsplit(provider.base_url).hostname in _LOOPBACK else "the server"
    return Payer(f"on {kind} at {_host(provider.base_url)}, with no key")


def of_maker(name: str) -> Payer:
    """For a provider that has no table in the settings, and so takes its usual variables."""
    prefix = name.partition("-")[0].upper()
    address = os.environ.get(f"{prefix}_BASE_URL")
    if os.environ.get(variable := f"{prefix}_API_KEY"):
        return key_in(variable, address)
    return Payer(f"on the server at {_host(address)}" if address else f"billed to your {name} credentials")


def _host(address: str) -> str:
    return urlsplit(address).netloc.rpartition("@")[2]
