"""What a project says that it runs: the commands of its CI workflows."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from depute.detection.folder import Folder

_FILES = (
    "{.github,.gitea,.forgejo}/workflows/*.{yml,yaml}",
    "{.gitlab-ci,.travis,.circleci/config,azure-pipelines,bitbucket-pipelines,.woodpecker}.{yml,yaml}",
)
_NOT_FOR_CHANGES = re.compile(
    r"release|publish|deploy|nightly|bench|perf|fuzz|codeql|docs?\b|autofix|pages", re.IGNORECASE
)
_COMMAND_KEYS = ("run", "script", "command", "commands")
_TEMPLATE = re.compile(r"\$\{\{.*?}}")

UNKNOWN = "$UNKNOWN"
"""Stands for a part of a command that the CI fills in."""


@lru_cache(maxsize=16)
def commands(folder: Folder) -> list[list[str]]:
    """The words of each command that CI runs on a change, in the order of its files."""
    names = [name for name in folder.matching(*_FILES) if not _NOT_FOR_CHANGES.search(name.rpartition("/")[2])]
    return [words for name in names for script in _scripts(folder.yaml(name)) for words in split(script)]


def runs(folder: Folder, pattern: str) -> bool:
    """Whether one of CI's commands matches."""
    return any(re.search(pattern, " ".join(words)) for words in commands(folder))


def split(script: str) -> Iterator[list[str]]:
    """The words of each simple command in a shell script. What can't be parsed is left out."""
    for line in re.split(r"\n|&&|\|\|?|;|\s\d?>[^\n;|]*", _TEMPLATE.sub(UNKNOWN, script).replace("\\\n", " ")):
        with suppress(ValueError):
            if words := shlex.split(re.sub(r"^\s*(then|else|do)\s", "", line), comments=True):
                yield words


def _scripts(node: Any, is_command: bool = False) -> Iterator[str]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _scripts(value, key in _COMMAND_KEYS)
    elif isinstance(node, list):
        for each in node:
            yield from _scripts(each, is_command)
    elif is_command and isinstance(node, str):
        yield node
