"""The keys under which steps are stored: a hash of a step's parent, name and inputs, and never of its position."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Plain = str | int | float | bool | None | Sequence["Plain"] | Mapping[str, "Plain"]
"""What a key may be made of. A model or a dataclass may not, because one more field would change its every key."""

_current: ContextVar["Scope"] = ContextVar("scope")


def digest(*values: Plain) -> str:
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


class Scope:
    """A place in the tree of a run's steps. Identical calls in one scope are told apart by their count."""

    def __init__(self, key: str = "") -> None:
        self.key = key
        self._calls: Counter[str] = Counter()

    @staticmethod
    def current() -> "Scope":
        return _current.get()

    @staticmethod
    def fixed(name: str, *inputs: Plain) -> "Scope":
        """The same scope from wherever in the run it is asked for, and however often."""
        return Scope().child(name, *inputs)

    def child(self, name: str, *inputs: Plain) -> "Scope":
        call = digest(self.key, name, inputs)
        self._calls[call] += 1
        return Scope(f"{call}.{self._calls[call]}")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make this the current scope, counting from zero, so that entering it again replays it."""
        token = _current.set(Scope(self.key))
        try:
            yield
        finally:
            _current.reset(token)
