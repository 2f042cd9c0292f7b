"""Finds the tool calls that a model wrote as text, because its server has no parser for the model's template."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from depute.journal.records import Json

WrittenCall = tuple[str, Json | str]
"""A tool's name, and the arguments."""

_START = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS]|<\|python_tag\|>")
_WRAPPING = re.compile(r"</?tool_call>|\[TOOL_CALLS]|<\|python_tag\|>|```(?:json)?|[\s;]+")
_FUNCTION = re.compile(r"<function=([\w-]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([\w-]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


def split(text: str, tools: Collection[str]) -> tuple[str, list[WrittenCall]]:
    """The words before the calls, and the calls.

    Calls count only if they are all that is left of the text, and name offered tools. So a quoted one is not run.
    """
    marker = _START.search(text)
    words = text[: marker.start()] if marker else ""
    if words.count("`") % 2 == 0:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            calls = _calls_in(text, len(words))
            if calls and all(name in tools for name, _ in calls):
                return words.strip(), calls
    return text, []


def _calls_in(text: str, position: int) -> list[WrittenCall]:
    """Parse calls from `position` to the end of the text. Raises if anything else is there."""
    calls: list[WrittenCall] = []
    while position < len(text):
        if wrapping := _WRAPPING.match(text, position):
            position = wrapping.end()
        elif function := _FUNCTION.match(text, position):
            calls.append((function[1], dict(_PARAMETER.findall(function[2])) or function[2].strip()))
            position = function.end()
        else:
            value, position = json.JSONDecoder().raw_decode(text, position)
            calls += map(_as_call, value if isinstance(value, list) else [value])
    return calls


def _as_call(value: Json) -> WrittenCall:
    arguments = value["arguments"] if "arguments" in value else value["parameters"]
    if not isinstance(arguments, dict | str):
        raise TypeError("these are no arguments")
    return value["name"], arguments
