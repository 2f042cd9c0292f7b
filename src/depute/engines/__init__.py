"""Engines run threads. This package holds the protocol and one module for each kind."""

from depute.config import Settings
from depute.engines.engine import Engine
from depute.errors import UsageError
from depute.text import suggestion

BUILT_IN = ("api",)


def create(name: str, settings: Settings) -> Engine:
    if name == "api":
        from depute.engines.api.engine import ApiEngine

        return ApiEngine(settings)
    raise UsageError(f'This depute has no engine "{name}". {suggestion(name, BUILT_IN)}')
