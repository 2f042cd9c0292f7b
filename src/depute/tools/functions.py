"""Python functions as tools."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, create_model
from pydantic_core import to_json

from depute.agents.definition import tool_name
from depute.errors import UsageError
from depute.journal.records import Json
from depute.tools.tool import Tool, ToolError, schema_of, validated


class Parameters:
    """A function's parameters, as a schema and a check for arguments that come as JSON or text."""

    def __init__(self, function: Callable[..., Any], skip: int = 0) -> None:
        try:
            hints = get_type_hints(function, include_extras=True)
            fields: dict[str, Any] = {
                name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
                for name, parameter in list(inspect.signature(function).parameters.items())[skip:]
            }
            self._model: type[BaseModel] = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
            self.schema = schema_of.__wrapped__(self._model)
        except (NameError, PydanticUserError) as error:
            raise UsageError(f"The parameters of {function.__name__} can't be given as JSON: {error}") from None

    def bind(self, arguments: Json) -> dict[str, Any]:
        return dict(validated(self._model, arguments))


class FunctionTool(Tool):
    """A Python function as a tool. Its docstring is the description, and its parameters are the schema."""

    delegates = True  # It may take long or start agents, so it holds no slot.

    def __init__(self, function: Callable[..., Any], *leading: object, name: str | None = None) -> None:
        self.name = tool_name(name or function.__name__)
        self.description = inspect.getdoc(function) or self.name
        self._function = function
        self._leading = leading
        self._parameters = Parameters(function, skip=len(leading))
        self.schema = self._parameters.schema

    async def call(self, arguments: Json) -> str:
        bound = self._parameters.bind(arguments)
        try:
            value = await invoke(self._function, *self._leading, **bound)
            return value if isinstance(value, str) else to_json(value).decode()
        except (Exception, SystemExit) as error:
            raise ToolError(f"{type(error).__name__}: {error}") from None

    def before(self, arguments: Json) -> str | None:
        return ""


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function, async or not, without blocking the event loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await asyncio.to_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value
