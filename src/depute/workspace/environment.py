"""The environment of a command: the user's own, without the keys to models and forges."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from depute.config import Settings
from depute.variables import expand
from depute.workspace import places
from depute.workspace.git import REDIRECTING_VARIABLES
from depute.workspace.secrets import Secrets, key_names


@dataclass(frozen=True)
class Environment:
    variables: Mapping[str, str]
    secrets: Secrets = field(default_factory=Secrets)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        hidden = key_names(settings) | REDIRECTING_VARIABLES
        variables = {name: value for name, value in os.environ.items() if name not in hidden}
        return cls(variables | {"GIT_TERMINAL_PROMPT": "0"}, Secrets.of(settings))

    def in_slot(self, slot: int, templates: Mapping[str, str]) -> Self:
        known = {**self.variables, "DEPUTE_SLOT": str(slot)}
        added = {name: expand(value, "`env` in [workspace]", known, bare=True) for name, value in templates.items()}
        return replace(self, variables=known | added)

    def in_sandbox(self, folder: Path) -> Self:
        return replace(self, variables={**places.redirections(folder, self.variables), **self.variables})

    def mask(self, text: str) -> str:
        return self.secrets.mask(text)
