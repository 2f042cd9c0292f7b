"""The types of a script for `ScriptedModel`: the requests that it receives, and the replies that it may give."""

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


Content = str | ToolCall | Sequence[ToolCall] | Result
"""What a model says: text, tool calls or a result."""


@dataclass(frozen=True)
class CutOff:
    """A reply that reaches the output limit after this content."""

    content: Content = ""


@dataclass(frozen=True)
class Refused:
    """A reply that the provider's filter stops after this content."""

    content: Content = ""


@dataclass(frozen=True)
class BrokenOff:
    """A reply whose connection ends after this content, before the provider says why it stopped."""

    content: Content = ""


@dataclass(frozen=True)
class Raw:
    """A response with exactly this body, such as a proxy's web page."""

    body: str
    content_type: str = "application/json"
    status: int = 200


@dataclass(frozen=True)
class Failure:
    """A reply that is an error. Status 200 is a gateway's error inside a success, and 0 drops the connection."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    retry_after: float | None = None


Reply = Content | CutOff | Refused | BrokenOff | Raw | Failure


@dataclass(frozen=True, kw_only=True)
class Request:
    """One request to the model, whichever protocol it came in."""

    model: str
    """The name in the script that the request is for."""
    prompt: str
    """The system prompt."""
    messages: list[str]
    """The messages that the thread has received, starting with its brief."""
    outputs: list[str]
    """The outputs of the thread's tool calls."""
    turn: int
    """How many replies the model has already given in this thread."""
    tools: list[str]
    """The names of the tools that the model is offered."""
    after_result: bool
    """Whether an agent program sent this request after submitting its result. The server answers these itself."""
    key: str = field(default="", repr=False)
    """The API key or the token that the request carried."""
    body: dict[str, Any] = field(repr=False)
    """The request as it was sent."""

    @property
    def text(self) -> str:
        """The system prompt, the messages and the tool outputs, joined into one text."""
        return "\n".join([self.prompt, *self.messages, *self.outputs])

    @property
    def task(self) -> str | None:
        """The id of the task that the brief names, if any."""
        return self._header("Task")

    @property
    def domain(self) -> str | None:
        """The review domain that a reviewer's brief names, such as "security"."""
        return self._header("Domain")

    @property
    def attempt(self) -> int:
        """The number of the attempt that the brief names, or 1 if it names none."""
        return int(self._header("Attempt") or 1)

    def _header(self, name: str) -> str | None:
        found = re.search(rf"^Work: .*\n(?:\w+: .*\n)*?{name}: (.*)", "\n".join(self.messages), re.MULTILINE)
        return found[1] if found else None


Script = Mapping[str, Callable[[Request], Reply]]
"""A reply function for each model name. One that depends only on the request replies the same after a crash."""


def turns(*replies: Reply) -> Callable[[Request], Reply]:
    """Make a reply function that gives these replies in order, one for each turn of a thread, then repeats the last."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]
