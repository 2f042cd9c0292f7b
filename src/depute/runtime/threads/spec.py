"""What a thread is started with: its agent, its folder, its place in the tree and the result that it must give."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from depute.agents.definition import Agent
from depute.agents.grants import CHANGING
from depute.journal.events import Picture
from depute.journal.records import Json
from depute.runtime.startup.engine_choice import EngineChoice
from depute.runtime.startup.pinned import RunConfig
from depute.text import storable
from depute.tools.arguments import TOO_DEEP, excess, mended
from depute.tools.tool import explain, schema_of
from depute.workspace.processes.shell import Shell

T = TypeVar("T", bound=BaseModel)

_FORKED = "Carry out the skill that you are given. Your last message is all that your caller sees of your work."
_READ_ONLY_AGENTS = ("Explore", "Plan")
_FENCE = re.compile(r"^```\w*[ \t]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)


class InvalidResult(Exception):
    """A thread's result does not fit what was asked for. The message is shown to the model."""


@dataclass(frozen=True)
class Expected(Generic[T]):
    """The typed result that a thread must give. depute validates it itself, whatever the engine claims."""

    kind: type[T]
    examine: Callable[[T], list[str]] = lambda _: []
    """Finds the problems that a schema can't express."""

    @property
    def schema(self) -> Json:
        return schema_of(self.kind)

    def accept(self, answer: Json | str) -> Json:
        value = object_in(answer) if isinstance(answer, str) else answer
        try:
            result = self.kind.model_validate(mended(value, self.schema))
        except ValidationError as error:
            raise InvalidResult(explain(error)) from None
        if problems := self.examine(result):
            raise InvalidResult("; ".join(problems))
        return result.model_dump(mode="json", by_alias=True)


def object_in(text: str) -> object:
    """The JSON value that a reply is, or else the last one that it has in a code fence."""
    for candidate in (text, *reversed(_FENCE.findall(text))):
        try:
            value = json.loads(candidate)
        except RecursionError:
            raise InvalidResult(TOO_DEEP) from None
        except ValueError:
            continue
        if problem := excess(value):
            raise InvalidResult(problem)
        return storable(value)
    raise InvalidResult("the reply was not a JSON result")


@dataclass(frozen=True)
class Origin:
    """A thread's place in the tree, fixed when it is spawned."""

    parent: str | None = None
    depth: int = 0
    choice: EngineChoice | None = None
    """The parent's engine and model."""
    forks: tuple[str, ...] = ()
    """The forked skills that the thread's ancestors are carrying out."""


@dataclass(frozen=True)
class ThreadSpec:
    """Everything that is needed to start a thread, except its first message."""

    agent: str
    """A roster entry: `name` or `name@version`."""
    shell: Shell
    label: str = ""
    task: str | None = None
    expected: Expected[Any] | None = None
    """The result that it must give. None for a thread that ends with plain text."""
    origin: Origin = Origin()
    skill: str | None = None
    """The skill that it was forked to carry out."""
    functions: tuple[Callable[..., Any], ...] = ()
    """Python functions that it may call, beside the agent's own tools."""
    is_escalated: bool = False
    """Whether it runs on its role's `escalate` model, if the role has one."""
    pictures: tuple[Picture, ...] = ()
    """Pictures that go with its first message."""
    inbox: Callable[[], Mapping[int, str]] = dict
    """Gives a person's messages for it so far, by rising number. It reads each once, before its next request."""

    def agent_in(self, config: RunConfig) -> Agent:
        """The thread's agent. A forked skill that names no known agent gets its caller's tools and a plain prompt."""
        agent = config.agent(self.agent)
        if self.skill is None:
            return agent
        skill = config.skills[self.skill]
        if skill.agent not in config.agents:
            agent = agent.model_copy(update={"prompt": _FORKED, "skills": (), "isolated": False})
            if skill.agent in _READ_ONLY_AGENTS:
                agent = agent.model_copy(update={"denied": (*agent.denied, *CHANGING, "Agent"), "scripts": ()})
        return agent.model_copy(update={"model": skill.model or agent.model})
