"""What a script is asked, and what it may reply."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(init=False)
class ToolCall:
    """A call of one tool: `ToolCall("Read", file_path="README.md")`."""

    name: str
    arguments: dict[str, Any]

    def __init__(self, name: str, /, **arguments: Any) -> None:
        self.name = name
        self.arguments = arguments


@dataclass(init=False)
class Result:
    """An agent's typed result: `Result(what="Added it.", why="It was asked for.")`."""

    fields: dict[str, Any]

    def __init__(self, /, **fields: Any) -> None:
        self.fields = fields


@dataclass(frozen=True)
class Failure:
    """An HTTP error. Status 0 drops the connection instead."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    retry_after: float | None = None


Reply = str | ToolCall | Sequence[ToolCall] | Result | Failure


@dataclass(frozen=True, kw_only=True)
class Request:
    """One request to the model, whichever protocol it came in."""

    model: str
    prompt: str
    """The system prompt."""
    messages: list[str]
    """What the thread has been told, starting with its brief."""
    outputs: list[str]
    """What its tools have returned."""
    turn: int
    """How many replies the model has already given in this thread."""
    tools: list[str]
    after_result: bool
    """Whether this is the turn that an agent program takes after its result is in. Scripts are not asked for it."""
    body: dict[str, Any] = field(repr=False)
    """The request as it was sent."""

    @property
    def text(self) -> str:
        """All that the model has been told."""
        return "\n".join([self.prompt, *self.messages, *self.outputs])

    @property
    def task(self) -> str | None:
        return self._header("Task")

    @property
    def domain(self) -> str | None:
        """What a reviewer is to look for."""
        return self._header("Domain")

    @property
    def attempt(self) -> int:
        return int(self._header("Attempt") or 1)

    def _header(self, name: str) -> str | None:
        found = re.search(rf"^Work: .*\n(?:\w+: .*\n)*?{name}: (.*)", "\n".join(self.messages), re.MULTILINE)
        return found[1] if found else None


Script = Mapping[str, Callable[[Request], Reply]]
"""For each model name, how it replies. A function of the request alone replies the same after a crash."""


def turns(*replies: Reply) -> Callable[[Request], Reply]:
    """These replies, one for each turn of a thread. The last one is repeated."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]
