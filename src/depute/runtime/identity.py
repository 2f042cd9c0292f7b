"""What a script's call is known by, from one process to the next."""

import inspect
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from depute.journal.scope import digest


def of_call(call: Coroutine[Any, Any, Any]) -> tuple[str, dict[str, object]]:
    """A call's function and JSON arguments, so that adding one beside it doesn't make it a different call."""
    code = getattr(call, "cr_code", None)
    if code is None:
        raise TypeError("parallel takes calls of async functions, such as flow.agent(...)")
    arguments: dict[str, object] = {}
    for name, value in inspect.getcoroutinelocals(call).items():
        if name not in code.co_freevars:
            with suppress(TypeError, ValueError, PydanticSerializationError, RecursionError):
                arguments[name] = digest(stable(value))
    return code.co_qualname, arguments


def stable(value: object) -> object:
    """A value as it identifies a call: the same in every process, which the order of a set is not."""
    match value:
        case Iterator():
            raise TypeError("an iterator would be used up in identifying the call. Pass a list")
        case set() | frozenset():
            return sorted(digest(stable(each)) for each in value)
        case list() | tuple():
            return [stable(each) for each in value]
        case dict() | BaseModel():
            return {name: stable(each) for name, each in dict(value).items()}
        case _ if is_dataclass(value) and not isinstance(value, type):
            return {field.name: stable(getattr(value, field.name)) for field in fields(value)}
        case _:
            return value
