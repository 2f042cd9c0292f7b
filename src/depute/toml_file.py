"""A TOML file read into a model, with errors that point at the line."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from depute import text
from depute.errors import UsageError

T = TypeVar("T", bound=BaseModel)

LARGEST = 1_000_000
"""The most bytes in a file of settings."""
DEEPEST = 32

# A string need not close, or one that never does would be scanned again from each of its quotes.
_STRINGS = (
    r'"""(?:[^\\]|\\[\s\S]?)*?(?:"{3,5}|\Z)',
    r"'''[\s\S]*?(?:'{3,5}|\Z)",
    r'"(?:[^"\\\n]|\\.)*"?',
    r"'[^'\n]*'?",
)
_TOKENS = re.compile("|".join([*_STRINGS, r"#.*", r"[][{}\n.,=]"]))


def parse(source: str, name: str, model: type[T]) -> T:
    try:
        return model.model_validate(loads(source, name))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise UsageError(f"{name}:{line[1] if line else len(source.splitlines())}: {error}.") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better message.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise UsageError(_explain(first, source, name, model)) from None


def loads(source: str, name: str) -> dict[str, Any]:
    """`tomllib.loads`, with a quick refusal of nesting that would take it minutes or overflow its stack."""
    for line, depth, dots in _line_ends(source):
        if max(depth, dots) > DEEPEST:
            raise UsageError(f"{name}:{line}: this nests lists and tables more than {DEEPEST} deep.")
    return tomllib.loads(source)


def _line_ends(source: str) -> Iterator[tuple[int, int, int]]:
    """For each line that ends outside a string, or nests too deep: its number, its open brackets, and a key's dots."""
    line, depth, dots = 1, 0, 0
    for token in _TOKENS.findall(f"{source}\n"):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        dots = 0 if token in (",", "=", "\n") else dots + (token == ".")
        if token == "\n" or max(depth, dots) > DEEPEST:
            yield line, depth, dots
        line += token.count("\n")


def _explain(error: ErrorDetails, source: str, name: str, model: type[BaseModel]) -> str:
    *tables, key = path = [part for part in error["loc"] if isinstance(part, str)]
    place = f"{name}:{_line_of(path, source)}"
    within = f" in [{'.'.join(tables)}]" if tables else ""
    match error["type"]:
        case "extra_forbidden" if tables and key in model.model_fields:
            return f'{place}: unknown key "{key}"{within}. Move it above the first table.'
        case "extra_forbidden":
            return f'{place}: unknown key "{key}"{within}. {text.suggestion(key, _keys_of(model, tables))}'
        case "missing":
            return f'{place}: "{key}" is missing{within}. Add it.'
        case "model_type" | "dict_type":
            return f'{place}: "{key}"{within} should be a table, not {error["input"]!r}.'
        case _:
            demand = re.sub(r"^(Input|String) ", "", error["msg"])
            return f'{place}: "{key}"{within} {demand}, not {error["input"]!r}.'


def _keys_of(kind: Any, tables: Sequence[str]) -> list[str]:
    for name in tables:
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind.model_fields[name].annotation
        kind = get_args(kind)[0] if get_origin(kind) in (Annotated, UnionType) else kind
    return [field.alias or name for name, field in kind.model_fields.items()]


def _line_of(path: Sequence[str], source: str) -> int:
    """The line on which the file first defines `path`, or else its table. tomllib keeps no positions."""
    lines = source.split("\n")
    ends = [line for line, depth, _ in _line_ends(source) if depth == 0]

    def depth_by(end: int) -> int:
        value: Any = tomllib.loads("\n".join(lines[:end]))
        depth = 0
        while depth < len(path) and isinstance(value, dict) and path[depth] in value:
            value, depth = value[path[depth]], depth + 1
        return depth

    first = bisect_left(ends, depth_by(ends[-1]), key=depth_by)
    return ends[first - 1] + 1 if first else 1
