"""How steps are named: by parent, name, inputs and count among identical calls, and never by position in the run."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic_core import to_jsonable_python

_current: ContextVar["Scope"] = ContextVar("scope")


def digest(*values: object) -> str:
    canonical = json.dumps(to_jsonable_python(values), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


class Scope:
    def __init__(self, key: str = "") -> None:
        self.key = key
        self._calls: Counter[str] = Counter()

    @staticmethod
    def current() -> "Scope":
        return _current.get()

    @staticmethod
    def fixed(name: str, *inputs: object) -> "Scope":
        """The same scope from wherever in the run it is asked for, and however often."""
        return Scope().child(name, *inputs)

    def child(self, name: str, *inputs: object) -> "Scope":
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
