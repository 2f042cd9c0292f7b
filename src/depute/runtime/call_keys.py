"""The inputs by which a script's call is found again on a replay, in any process and any later release."""

import inspect
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from depute.journal.scope import Plain, digest

_FLOW_PARAMETERS = {
    "agent": ("name", "prompt", "result", "tools"),
    "step": ("function", "args", "kwargs"),
    "ask": ("question", "options", "recommended"),
    "parallel": ("calls",),
    "map": ("items", "function", "limit"),
    "pipeline": ("items", "stages", "limit"),
}
"""The parameters of each `Flow` method that go into the key of a `parallel` branch. Keys are stored, so add none."""


def of_branch(call: Coroutine[Any, Any, Any], flow: object) -> tuple[str, Plain]:
    """The function and the JSON arguments of a call that is given to `parallel`."""
    code = getattr(call, "cr_code", None)
    if code is None:
        raise TypeError("parallel takes calls of async functions, such as flow.agent(...)")
    given = inspect.getcoroutinelocals(call)
    if given.get("self") is flow:
        function, names = f"Flow.{code.co_name}", _FLOW_PARAMETERS[code.co_name]
    else:
        function, names = code.co_qualname, tuple(name for name in given if name not in code.co_freevars)
    arguments = {}
    for name in names:
        with suppress(TypeError, ValueError, PydanticSerializationError, RecursionError):
            arguments[name] = digest(of_value(given[name]))
    return function, arguments


def of_value(value: object) -> Plain:
    """A script's own value, such as an item of a map, as the JSON that goes into a key. Raises if it has none."""
    plain: Plain = to_jsonable_python(_stable(value))
    return plain


def _stable(value: object) -> object:
    """The value in a form that is the same in every process, which the order of a set is not."""
    match value:
        case Iterator():
            raise TypeError("an iterator would be used up in identifying the call. Pass a list")
        case set() | frozenset():
            return sorted(digest(of_value(each)) for each in value)
        case list() | tuple():
            return [_stable(each) for each in value]
        case dict() | BaseModel():
            return {name: _stable(each) for name, each in dict(value).items()}
        case _ if is_dataclass(value) and not isinstance(value, type):
            return {field.name: _stable(getattr(value, field.name)) for field in fields(value)}
        case _:
            return value
