"""Hand a requirement to a team of isolated AI agents and get back verified git commits.

This module and `depute.testing` are the public Python API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from depute.errors import DeputeError, ThreadFailed

if TYPE_CHECKING:
    from depute.jobs.api import Outcome, answer, run
    from depute.runtime.flow import Flow

__all__ = ["DeputeError", "Flow", "Outcome", "ThreadFailed", "answer", "run"]


def __getattr__(name: str) -> object:
    # Loaded on first use, because every command imports this module and `status` needs none of the runtime.
    if name not in __all__:
        raise AttributeError(f"module 'depute' has no attribute {name!r}")
    return getattr(import_module("depute.jobs.api"), name)


def __dir__() -> list[str]:
    return __all__
