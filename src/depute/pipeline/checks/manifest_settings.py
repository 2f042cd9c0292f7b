"""Manifests that hold both dependencies, which any task may change, and settings of checks, which are guarded."""

import configparser
import io
import json
import tomllib
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

import tomlkit

Table = dict[str, Any]

_FREE = {
    "pyproject.toml": "project build-system dependency-groups tool.poetry tool.uv tool.setuptools* "
    "tool.pdm.*dependencies",
    "package.json": "*ependencies* overrides resolutions pnpm name version description keywords license private "
    "type main module types exports bin files engines packageManager",
    "Cargo.toml": "package *dependencies target patch features bin workspace.dependencies workspace.members",
    "setup.cfg": "metadata options*",
}
"""For each manifest, the keys that say what the package is and needs. Any task may change these."""


def is_mixed(path: str) -> bool:
    return PurePosixPath(path).name in _FREE


def same_checks(path: str, before: str | None, after: str | None) -> bool:
    """Whether two versions of a manifest have the same check settings. False if either can't be parsed."""
    try:
        return _split(path, before)[1] == _split(path, after)[1]
    except ValueError:
        return False


def with_old_checks(path: str, before: str | None, after: str | None) -> str | None:
    """A manifest with the new dependencies and the old check settings. None if the whole old file serves for that."""
    if not is_mixed(path) or after is None:
        return None
    try:
        (free_before, checks), (free, _) = _split(path, before), _split(path, after)
    except ValueError:
        return None
    return None if free == free_before else _CODECS[PurePosixPath(path).suffix][1](_joined(free, checks))


def _split(path: str, text: str | None) -> tuple[Table, Table]:
    file = PurePosixPath(path)
    table = _CODECS[file.suffix][0](text.removeprefix("\ufeff")) if text else {}
    if not isinstance(table, dict):
        raise ValueError(path)
    return _sorted_out(table, _FREE[file.name].split(), "")


def _sorted_out(table: Table, patterns: list[str], prefix: str) -> tuple[Table, Table]:
    free: Table = {}
    guarded: Table = {}
    for key, value in table.items():
        if any(fnmatchcase(prefix + key, pattern) for pattern in patterns):
            free[key] = value
        elif isinstance(value, dict) and any(pattern.startswith(f"{prefix}{key}.") for pattern in patterns):
            for half, part in zip((free, guarded), _sorted_out(value, patterns, f"{prefix}{key}."), strict=True):
                half.update({key: part} if part else {})
        else:
            guarded[key] = value
    return free, guarded


def _joined(free: Table, guarded: Table) -> Table:
    return guarded | {key: _joined(value, guarded[key]) if key in guarded else value for key, value in free.items()}


def _load_ini(text: str) -> Table:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(table: Table) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser.read_dict(table)
    parser.write(text)
    return text.getvalue()


_CODECS: Mapping[str, tuple[Callable[[str], Any], Callable[[Table], str]]] = {
    ".toml": (tomllib.loads, tomlkit.dumps),
    ".json": (json.loads, lambda table: json.dumps(table, indent=2) + "\n"),
    ".cfg": (_load_ini, _dump_ini),
}
