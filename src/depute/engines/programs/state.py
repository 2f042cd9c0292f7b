"""Gives a sandboxed agent program private state folders, which show only the user's login and settings.

The user's real folders stay hidden, because they also hold the user's other conversations, and settings that the
program would obey outside the sandbox.
"""

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from depute.workspace import known_paths
from depute.workspace.sandbox.path_rules import Bounds, StandIn
from depute.workspace.secrets import secret_sources


@dataclass(frozen=True)
class _Layout:
    """Where one agent program keeps its files. Each field is a list of path patterns, separated by spaces."""

    folders: str
    logins: str
    """The login files. They are writable, because a program renews its token and the old token then stops working."""
    settings: str
    copied_login: str = ""
    """The name of a login file in the first folder, of which the program gets a copy. See `login_copies`."""


_LAYOUTS = {
    "claude": _Layout(
        folders="$CLAUDE_CONFIG_DIR",
        logins="$CLAUDE_CONFIG_DIR/.credentials.json",
        settings="$CLAUDE_CONFIG_DIR/{settings.json,local}",
    ),
    "codex": _Layout(
        folders="$CODEX_HOME",
        logins="",
        settings="$CODEX_HOME/config.toml",
        copied_login="auth.json",
    ),
    "gemini": _Layout(
        folders="~/.gemini",
        logins="~/.gemini/{oauth_creds.json,google_accounts.json}",
        settings="~/.gemini/{settings.json,.env,GEMINI.md,extensions}",
    ),
    "opencode": _Layout(
        folders="$XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CONFIG_HOME/opencode",
        logins="$XDG_DATA_HOME/opencode/auth.json",
        settings="$XDG_CONFIG_HOME/opencode/{opencode.json,opencode.jsonc}",
    ),
}

# Claude Code keeps its account in one file with every project's history and MCP servers.
_CLAUDE_ACCOUNT_FILES = "~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json"
_CLAUDE_ACCOUNT_KEYS = ("oauthAccount", "primaryApiKey", "customApiKeyResponses", "hasCompletedOnboarding", "userID")


def with_state(bounds: Bounds, command: str, kept_in: Path, scratch: Path, env: Mapping[str, str]) -> Bounds:
    """Add to `bounds` the state folders, settings and login of each known program that `command` names.

    The program's conversations are stored under `kept_in`, which outlasts the turn.
    """
    for name, layout in _LAYOUTS.items():
        if name in command:
            folders = enumerate(known_paths.paths_of(layout.folders, env), 1)
            bounds = bounds.replacing({path: StandIn(kept_in / f"{name}-{number}") for number, path in folders})
            bounds = bounds.granting("read", known_paths.paths_of(layout.settings, env))
            bounds = bounds.granting("write", known_paths.paths_of(layout.logins, env))
    if "claude" in command:
        secret_sources.learn_logins(helper := _claude_key_helper(env))
        bounds = bounds.replacing(_claude_accounts(scratch, env)).showing(helper)
    return bounds


def copied_logins(command: str, kept_in: Path, env: Mapping[str, str]) -> dict[Path, Path]:
    """For each login that the program gets a copy of, the place of that copy among the folders of `with_state`."""
    return {
        known_paths.paths_of(layout.folders, env)[0] / layout.copied_login: kept_in / f"{name}-1" / layout.copied_login
        for name, layout in _LAYOUTS.items()
        if name in command and layout.copied_login
    }


def _claude_key_helper(env: Mapping[str, str]) -> list[Path]:
    """The files that the user's `apiKeyHelper` command names."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        settings_file = known_paths.paths_of("$CLAUDE_CONFIG_DIR/settings.json", env)[0]
        command = json.loads(settings_file.read_bytes())["apiKeyHelper"]
        paths = (known_paths.path_of(word, env) for word in shlex.split(command))
        return [path for path in paths if path and path.is_absolute()]
    return []


def _claude_accounts(scratch: Path, env: Mapping[str, str]) -> dict[Path, StandIn]:
    """Make a stand-in for each of Claude Code's account files, holding only the keys that the login needs."""
    found = {}
    for number, path in enumerate(known_paths.paths_of(_CLAUDE_ACCOUNT_FILES, env)):
        with suppress(OSError, ValueError, TypeError):
            whole = dict(json.loads(path.read_bytes()))
            account = {key: whole[key] for key in _CLAUDE_ACCOUNT_KEYS if key in whole}
            found[path] = StandIn(scratch / f"account-{number}.json", json.dumps(account).encode())
    return found
