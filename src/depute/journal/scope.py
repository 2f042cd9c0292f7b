"""Computes the keys under which steps are stored.

A key is a hash of a step's parent, name and inputs, so it doesn't depend on the step's position in the code.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Plain = str | int | float | bool | None | Sequence["Plain"] | Mapping[str, "Plain"]
"""The values that a key may be made of.

Models and dataclasses are excluded, because adding a field to one would change every key made from it.
"""

_current: ContextVar["Scope"] = ContextVar("scope")


def digest(*values: Plain) -> str:
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


class Scope:
    """A node in the tree of a run's steps. Identical calls in one scope get different keys by being counted."""

    def __init__(self, key: str = "") -> None:
        self.key = key
        self._calls: Counter[str] = Counter()

    @staticmethod
    def current() -> "Scope":
        return _current.get()

    @staticmethod
    def fixed(name: str, *inputs: Plain) -> "Scope":
        """Return a scope whose key depends only on the arguments, not on the current scope or on earlier calls."""
        return Scope().child(name, *inputs)

    def child(self, name: str, *inputs: Plain) -> "Scope":
        """Return the scope for the next call with this name and these inputs."""
        call = digest(self.key, name, inputs)
        self._calls[call] += 1
        return Scope(f"{call}.{self._calls[call]}")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make this the current scope. Its call counts start at zero, so entering it again gives the same keys."""
        token = _current.set(Scope(self.key))
        try:
            yield
        finally:
            _current.reset(token)
