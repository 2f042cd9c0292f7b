"""Typed results. They are validated here, whatever an engine says, and never made up."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from depute.journal.records import Json
from depute.runtime.startup.engine_choice import EngineChoice
from depute.text import storable
from depute.tools.tool import explain, schema_of
from depute.workspace.processes.shell import Shell

T = TypeVar("T", bound=BaseModel)

_FENCE = re.compile(r"^```\w*[ \t]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)


class Refused(Exception):
    """A result that can't be taken. The model is told why."""


@dataclass(frozen=True)
class Expected(Generic[T]):
    kind: type[T]
    examine: Callable[[T], list[str]] = lambda _: []
    """Finds the problems that a schema can't express."""

    @property
    def schema(self) -> Json:
        return schema_of(self.kind)

    def accept(self, answer: Json | str) -> Json:
        try:
            result = self.kind.model_validate(object_in(answer) if isinstance(answer, str) else answer)
        except ValidationError as error:
            raise Refused(explain(error)) from None
        if problems := self.examine(result):
            raise Refused("; ".join(problems))
        return result.model_dump(mode="json", by_alias=True)


def object_in(text: str) -> object:
    for candidate in (text, *reversed(_FENCE.findall(text))):
        try:
            return storable(json.loads(candidate))
        except ValueError:
            continue
    raise Refused("the reply was not a JSON result")


@dataclass(frozen=True)
class Origin:
    """A thread's place in the tree, fixed when it is spawned."""

    parent: str | None = None
    depth: int = 0
    choice: EngineChoice | None = None
    """The parent's."""
    forks: tuple[str, ...] = ()
    """The skills that it runs inside."""


@dataclass(frozen=True)
class ThreadSpec:
    agent: str
    """A roster entry: `name` or `name@version`."""
    shell: Shell
    label: str = ""
    task: str | None = None
    expected: Expected[Any] | None = None
    """None for a thread that ends with plain text."""
    origin: Origin = Origin()
    skill: str | None = None
    """The skill that it was forked to carry out."""
    functions: tuple[Callable[..., Any], ...] = ()
    """Tools beside the agent's own."""
