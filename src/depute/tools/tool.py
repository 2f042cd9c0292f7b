"""What a tool is, and how its arguments are described and checked."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from depute.journal.records import Json

ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)


class ToolError(Exception):
    """A call went wrong in a way that the model can mend. It gets the message."""


class Tool(ABC):
    name: str
    description: str
    schema: Json
    delegates = False
    """Whether it waits for other threads. Such calls run together, and hold no slot."""

    @abstractmethod
    async def call(self, arguments: Json) -> str: ...

    def before(self, arguments: Json) -> str | None:
        """None if the call may simply run again after a crash, and otherwise a note for `recover`."""
        return None

    async def recover(self, arguments: Json, before: str) -> str:
        """Settle a call that started and has no recorded result."""
        raise ToolError("This call was interrupted and may have partly run. Look at what it did before you repeat it.")


class TypedTool(Tool, Generic[ArgumentsT]):
    """A tool whose arguments are a pydantic model."""

    arguments: ClassVar[Any]

    def __init__(self) -> None:
        self.schema = schema_of(self.arguments)

    @abstractmethod
    async def run(self, args: ArgumentsT) -> str: ...

    async def call(self, arguments: Json) -> str:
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
    problems = (
        ".".join(map(str, details["loc"])) + ": " * bool(details["loc"]) + details["msg"].removeprefix("Value error, ")
        for details in error.errors()[:10]
    )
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
