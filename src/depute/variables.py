"""`${NAME}` and `${NAME:-default}` in settings. They are filled in on use, so that no secret is pinned."""

import os
import re
from collections.abc import Mapping

from depute.errors import UsageError

_REFERENCE = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}|\$(?P<bare>\w+)")


def names_in(template: str) -> list[str]:
    return [found["name"] for found in _REFERENCE.finditer(template) if found["name"]]


def expand(template: str, setting: str, given: Mapping[str, str] | None = None, *, bare: bool = False) -> str:
    """Fill in a template's variables from `given`, or else the environment. With `bare`, `$NAME` is filled in too."""
    values = {**os.environ, **(given or {})}

    def value(found: re.Match[str]) -> str:
        name, default = found["name"], found["default"]
        if name is None:
            return values.get(found["bare"], found[0]) if bare else found[0]
        if default is not None:
            return values.get(name) or default
        if name not in values:
            raise UsageError(f"{name} is not set, and {setting} needs it. Export it, or write ${{{name}:-}}.")
        return values[name]

    return _REFERENCE.sub(value, template)
