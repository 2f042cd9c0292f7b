"""What a tool is, and how its arguments are described and checked."""

import hashlib
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from depute.journal.records import Json
from depute.tools.pictures import Illustrated

ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)

LONGEST_NAME = 64
"""The longest tool name that every provider takes."""


def offered_name(name: str, longest: int = LONGEST_NAME) -> str:
    """A tool's name as a model is offered it. One that is too long is cut, and ends in a hash that keeps it apart."""
    if len(name) <= longest:
        return name
    return f"{name[: longest - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


Output = str | Illustrated


class ToolError(Exception):
    """A tool call failed in a way that the model can mend. The model is shown the message."""


class Tool(ABC):
    """Something that a model can call: a name, a description, a JSON schema and a `call` method."""

    name: str
    description: str
    schema: Json
    delegates = False
    """Whether the tool waits for other threads. Such calls run in parallel, and hold no thread slot."""

    @abstractmethod
    async def call(self, arguments: Json) -> Output: ...

    def before(self, arguments: Json) -> str | None:
        """A note to store before the call, for `recover` after a crash. None if the call can simply be run again."""
        return None

    async def recover(self, arguments: Json, before: str) -> Output:
        """The result of a call that was started before a crash and has no recorded result."""
        raise ToolError("This call was interrupted and may have partly run. Look at what it did before you repeat it.")


class TypedTool(Tool, Generic[ArgumentsT]):
    """A tool whose arguments are a pydantic model."""

    arguments: ClassVar[Any]

    def __init__(self) -> None:
        self.schema = schema_of(self.arguments)

    @abstractmethod
    async def run(self, args: ArgumentsT) -> Output: ...

    async def call(self, arguments: Json) -> Output:
        return await self.run(self.parse(arguments))

    def parse(self, arguments: Json) -> ArgumentsT:
        parsed: ArgumentsT = validated(self.arguments, arguments)
        return parsed


def validated(model: type[ArgumentsT], arguments: Json) -> ArgumentsT:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        raise ToolError(f"Invalid arguments: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """A validation error, short enough for a model to act on."""
    problems = []
    for details in error.errors()[:10]:
        place, message = ".".join(map(str, details["loc"])), details["msg"].removeprefix("Value error, ")
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)


class _LeanSchema(GenerateJsonSchema):
    """Leaves out what costs tokens in every request and tells the model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema: Any) -> Json:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}


@cache
def schema_of(kind: Any) -> Json:
    return TypeAdapter(kind).json_schema(schema_generator=_LeanSchema)
