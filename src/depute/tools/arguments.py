"""The limits on the arguments that a model sends, and the mending of those that are nearly right."""

import json
from contextlib import suppress
from typing import Any

from depute.journal.events import Call
from depute.journal.records import Json
from depute.text import storable

MOST_CHARACTERS = 8_000_000
"""The most text in one call's arguments, or in one answer."""
DEEPEST = 64
"""How deeply lists and objects may be nested in one call's arguments."""

TOO_DEEP = f"it nests lists and objects more than {DEEPEST} deep"


def excess(value: object) -> str:
    """The limit that a JSON value is past, as a clause, or an empty string."""
    level, characters = [value], 0
    for _ in range(DEEPEST + 1):
        characters += sum(len(each) if isinstance(each, str) else 1 for each in level)
        if characters > MOST_CHARACTERS:
            return f"it has more than {MOST_CHARACTERS:,} characters"
        level = [inner for each in level for inner in _contents(each)]
        if not level:
            return ""
    return TOO_DEEP


def _contents(value: object) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []


def call_of(call_id: str, name: str, arguments: Json | str) -> Call:
    """A model's tool call, fit to be stored. Arguments that are past a limit are dropped, and fail that call alone."""
    try:
        parsed = _object_in(arguments) if isinstance(arguments, str) else arguments
        problem = excess(parsed)
    except RecursionError:
        problem = TOO_DEEP
    if problem:
        return Call(id=call_id, name=name, arguments={}, problem=f"The call was not run, because {problem}. Send less.")
    return Call(id=call_id, name=name, arguments=storable(parsed))


def _object_in(text: str) -> Json | str:
    """The object that a text spells, even as a JSON string of it. Otherwise the text itself."""
    with suppress(ValueError):
        value = json.loads(text or "{}")
        value = json.loads(value) if isinstance(value, str) else value
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # Raises if the value can't be stored.
        if isinstance(value, dict):
            return value
    return text


def mended(value: Any, schema: Json, root: Json | None = None) -> Any:
    """The value with each JSON string parsed where the schema wants a list or an object, and no string.

    Some servers' parsers send every nested value as a string, so asking the model again would not help.
    """
    options = _alternatives(schema, root := root or schema)
    types = {kind for each in options for kind in _types(each)}
    if isinstance(value, str) and types & {"array", "object"} and "string" not in types:
        with suppress(ValueError, RecursionError):
            if not excess(parsed := json.loads(value)) and isinstance(parsed, list | dict):
                value = storable(parsed)
    for each in options:
        if isinstance(value, list) and isinstance(each.get("items"), dict):
            return [mended(item, each["items"], root) for item in value]
        if isinstance(value, dict) and "object" in _types(each):
            properties, others = each.get("properties", {}), each.get("additionalProperties")
            return {key: mended(item, _as_schema(properties.get(key, others)), root) for key, item in value.items()}
    return value


def _alternatives(schema: Json, root: Json) -> list[Json]:
    """The schemas that a value may meet, with references to `$defs` followed."""
    options = map(_as_schema, schema.get("anyOf") or schema.get("oneOf") or [schema])
    return [root.get("$defs", {}).get(each.get("$ref", "").rpartition("/")[2], each) for each in options]


def _types(schema: Json) -> list[str]:
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _as_schema(value: object) -> Json:
    return value if isinstance(value, dict) else {}
