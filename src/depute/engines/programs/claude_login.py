"""The part of the user's Claude Code settings that its login needs.

Claude Code is started without the user's settings, so that their hooks, permissions and memory don't govern a role.
"""

import json
import os
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from depute.journal.records import Json
from depute.workspace.processes import environment

SECRETS = ("CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")

CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*", "~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE"),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "$XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*", "~/.azure"),
}
"""For each variable that switches Claude Code to a cloud, that cloud's variables and the paths of its login."""

_VARIABLES = """
    CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_DISABLE_* CLAUDE_CODE_SKIP_*_AUTH DISABLE_*
    CLOUD_ML_REGION VERTEX_REGION_* ANTHROPIC_*_URL ANTHROPIC_*MODEL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_VERTEX_*
    ANTHROPIC_FOUNDRY_*
"""
# These come from the settings file only. In the environment they are passed on in other ways.
_VARIABLES_IN_SETTINGS = "ANTHROPIC_API_KEY *_PROXY *_proxy NODE_EXTRA_CA_CERTS API_TIMEOUT_MS"

_KEYS = """
    apiKeyHelper awsAuthRefresh awsCredentialExport gcpAuthRefresh forceLoginMethod forceLoginOrgUUID model
    modelOverrides
"""


class ClaudeLogin:
    """How the user's Claude Code reaches its model, from the environment and from `settings.json`."""

    def __init__(self, config_folder: str | None) -> None:
        self._folder = Path(config_folder or os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    @property
    def settings(self) -> Json:
        """The user's settings that concern the login and the choice of model."""
        return {key: self._file[key] for key in _KEYS.split() if key in self._file}

    @property
    def variables(self) -> dict[str, str]:
        """The login's variables. As in Claude Code, the `env` in its settings wins over the environment."""
        patterns = [*_VARIABLES.split(), *SECRETS, *(CLOUDS[switch][0] for switch in self.clouds)]
        wanted = [*patterns, *_VARIABLES_IN_SETTINGS.split()]
        in_settings = {name: value for name, value in self._env.items() if any(fnmatchcase(name, p) for p in wanted)}
        return environment.matching(patterns) | in_settings

    @property
    def clouds(self) -> list[str]:
        """The variables that are set to send Claude Code's requests to a cloud provider."""
        values = {**os.environ, **self._env}
        return [switch for switch in CLOUDS if values.get(switch, "").lower() not in ("", "0", "false")]

    @property
    def paths(self) -> list[str]:
        return [path for switch in self.clouds for path in CLOUDS[switch][1].split()]

    @property
    def _env(self) -> dict[str, str]:
        block = self._file.get("env")
        return {name: str(value) for name, value in block.items()} if isinstance(block, dict) else {}

    @cached_property
    def _file(self) -> Json:
        with suppress(OSError, ValueError, TypeError):  # Claude Code does without a file that it can't read, too.
            return dict(json.loads((self._folder / "settings.json").read_bytes()))
        return {}
