"""Where tools keep their caches, and where credentials and logins usually are."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from string import Template

from depute.errors import Paused

_DEFAULTS = {
    "XDG_CACHE_HOME": "$HOME/.cache",
    "XDG_CONFIG_HOME": "$HOME/.config",
    "XDG_DATA_HOME": "$HOME/.local/share",
    "XDG_STATE_HOME": "$HOME/.local/state",
    "CARGO_HOME": "$HOME/.cargo",
    "CLAUDE_CONFIG_DIR": "$HOME/.claude",
    "CODEX_HOME": "$HOME/.codex",
    "GOPATH": "$HOME/go",
    "GRADLE_USER_HOME": "$HOME/.gradle",
    "PNPM_HOME": "$XDG_DATA_HOME/pnpm",
}

TEMPORARY = "/tmp /var/tmp $TMPDIR $XDG_RUNTIME_DIR"

# By the command that needs them. None holds a folder that is usually on PATH.
_CACHES = {
    "bash": "$XDG_CACHE_HOME",
    "pip": "$PIP_CACHE_DIR",
    "uv": "$UV_CACHE_DIR $UV_PYTHON_INSTALL_DIR $XDG_DATA_HOME/uv/python",
    "poetry": "$POETRY_CACHE_DIR $POETRY_VIRTUALENVS_PATH",
    "pipenv": "$XDG_DATA_HOME/virtualenvs",
    "hatch": "$XDG_DATA_HOME/hatch/env",
    "pre-commit": "$PRE_COMMIT_HOME",
    "npm": "~/.npm $npm_config_cache $NPM_CONFIG_CACHE",
    "pnpm": "$PNPM_HOME/store $XDG_STATE_HOME/pnpm $npm_config_store_dir",
    "yarn": "~/.yarn/berry $YARN_CACHE_FOLDER",
    "bun": "~/.bun/install/cache",
    "cargo": "$CARGO_HOME/registry $CARGO_HOME/git $CARGO_TARGET_DIR",
    "go": "$GOPATH/pkg $GOMODCACHE $GOCACHE",
    "mvn": "~/.m2/repository ~/.m2/wrapper",
    "gradle": "$GRADLE_USER_HOME",
    "ccache": "$CCACHE_DIR",
}

CREDENTIALS = """
    ~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store $XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd
    ~/.netrc ~/.git-credentials $XDG_CONFIG_HOME/git/credentials $XDG_CACHE_HOME/git/credential ~/.git-credential-cache
    $XDG_CONFIG_HOME/gh $XDG_CONFIG_HOME/glab-cli $XDG_CONFIG_HOME/tea $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/op
    ~/.aws ~/.azure $XDG_CONFIG_HOME/gcloud $GOOGLE_APPLICATION_CREDENTIALS ~/.kube ~/.docker/config.json
    ~/.pgpass $PGPASSFILE $TEMPORAL_TLS_CLIENT_KEY_PATH
    ~/.vault-token ~/.terraform.d/credentials.tfrc.json ~/.pypirc ~/.gem/credentials
    $CARGO_HOME/credentials $CARGO_HOME/credentials.toml
    $XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens
    ~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium ~/.bash_history ~/.zsh_history
"""

# Each signs, unlocks or runs something outside the sandbox for whoever connects.
SOCKETS = """
    $SSH_AUTH_SOCK /run/docker.sock /run/podman /run/containerd /run/dbus /run/systemd/private
    $XDG_RUNTIME_DIR/bus $XDG_RUNTIME_DIR/systemd $XDG_RUNTIME_DIR/gnupg $XDG_RUNTIME_DIR/keyring
    $XDG_RUNTIME_DIR/docker.sock $XDG_RUNTIME_DIR/podman ~/.docker/desktop
"""

LOGINS = {
    "claude": "$CLAUDE_CONFIG_DIR",
    "codex": "$CODEX_HOME",
    "gemini": "~/.gemini",
    "opencode": "$XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CONFIG_HOME/opencode",
}
"""The state folders of agent programs. Each is hidden from all but its own program."""

PROGRAM_SETTINGS = {
    "claude": """
        ~/.claude.json $CLAUDE_CONFIG_DIR/.claude.json $CLAUDE_CONFIG_DIR/settings.json $CLAUDE_CONFIG_DIR/CLAUDE.md
        $CLAUDE_CONFIG_DIR/agents $CLAUDE_CONFIG_DIR/commands $CLAUDE_CONFIG_DIR/hooks $CLAUDE_CONFIG_DIR/plugins
        $CLAUDE_CONFIG_DIR/skills $CLAUDE_CONFIG_DIR/local
    """,
    "codex": "$CODEX_HOME/config.toml $CODEX_HOME/hooks.json $CODEX_HOME/AGENTS.md $CODEX_HOME/rules",
    "gemini": "~/.gemini/settings.json ~/.gemini/GEMINI.md ~/.gemini/extensions",
    "opencode": "$XDG_CONFIG_HOME/opencode/opencode.json $XDG_CONFIG_HOME/opencode/opencode.jsonc",
}
"""What a program would obey when the user next runs it, outside the sandbox. It may only read these."""

SKILLS = "~/.claude/skills"


as_path = lru_cache(maxsize=4096)(Path)
"""Every shell needs the same hundred paths, and a `Path` is slow to make, and to hash for the first time."""


def path_of(template: str, env: Mapping[str, str]) -> Path | None:
    """With `~` and `$NAME` filled in. None if a variable is not set and has no usual value."""
    filled = _filled(template, env)
    return None if filled is None else as_path(filled)


def paths_of(templates: str, env: Mapping[str, str]) -> list[Path]:
    filled = (_filled(template, env) for template in templates.split())
    return [as_path(text) for text in filled if text and text.startswith("/")]


def _filled(template: str, env: Mapping[str, str]) -> str | None:
    text = Template(f"$HOME{template[1:]}" if template.partition("/")[0] == "~" else template)
    values = {name: env.get(name) or _usual(name, env) for name in text.get_identifiers()}
    return text.safe_substitute(values) if all(values.values()) else None


def _usual(variable: str, env: Mapping[str, str]) -> str | None:
    return str(Path.home()) if variable == "HOME" else _filled(_DEFAULTS.get(variable, ""), env)


def caches(env: Mapping[str, str]) -> list[Path]:
    return paths_of(" ".join(_CACHES.values()), env)


def missing_caches(env: Mapping[str, str]) -> Iterator[Path]:
    """Those of the installed tools. In a sandbox a tool could not make its own, because HOME is read-only."""
    for command, templates in _CACHES.items():
        missing = [path for path in paths_of(templates, env) if not os.path.lexists(path)]
        if missing and shutil.which(command, path=env.get("PATH")):
            yield from missing


def redirections(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables for the tools whose usual folder doesn't work in a sandbox."""
    added = {}
    if shutil.which("uv", path=env.get("PATH")):  # uvx writes beside the user's installed tools, which are read-only.
        added["UV_TOOL_DIR"] = "$XDG_CACHE_HOME/depute/uv-tools"
    # pnpm can't link across mounts, and would start a store in the worktree. npm warns of its variable.
    if shutil.which("pnpm", path=env.get("PATH")) and not (folder / "package-lock.json").exists():
        store = env.get("npm_config_store_dir") or "$PNPM_HOME/store"
        added |= dict.fromkeys(["npm_config_store_dir", "pnpm_config_store_dir"], store)
    return {name: str(path_of(template, env)) for name, template in added.items()}


def private_folder() -> Path:
    """For the keys and sockets of programs at work. It is hidden from every sandbox."""
    # A socket's whole path must fit in about 100 bytes.
    folder = Path("/tmp" if len(tempfile.gettempdir()) > 60 else tempfile.gettempdir(), f"depute-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid():
        raise Paused(f"{folder} is not a folder of yours. Remove it, or set TMPDIR to another place.")
    return folder
