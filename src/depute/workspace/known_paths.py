"""Where credentials, logins and sockets usually are, as paths with `~` and `$NAME` in them."""

import os
import re
import stat
import tempfile
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from string import Template

import bracex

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
    "ASDF_DATA_DIR": "$HOME/.asdf",
    "MISE_DATA_DIR": "$XDG_DATA_HOME/mise",
    "PYENV_ROOT": "$HOME/.pyenv",
    "PYTHONUSERBASE": "$HOME/.local",
    "RUSTUP_HOME": "$HOME/.rustup",
    "UV_PYTHON_INSTALL_DIR": "$XDG_DATA_HOME/uv/python",
    "VOLTA_HOME": "$HOME/.volta",
}

TEMPORARY = "/tmp /var/tmp $TMPDIR $XDG_RUNTIME_DIR"

# The files that are hidden from commands. `secrets/secret_sources.py` lists those whose values are masked.
# The sandbox usually hides the whole home. These stay hidden even when the home is open, as when an agent works there.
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

# Sockets that sign, unlock or run something outside the sandbox for whoever connects.
SOCKETS = """
    $SSH_AUTH_SOCK /run/docker.sock /run/podman /run/containerd /run/dbus /run/systemd/private
    $XDG_RUNTIME_DIR/bus $XDG_RUNTIME_DIR/systemd $XDG_RUNTIME_DIR/gnupg $XDG_RUNTIME_DIR/keyring
    $XDG_RUNTIME_DIR/docker.sock $XDG_RUNTIME_DIR/podman ~/.docker/desktop
"""

PROGRAM_STATE = """
    $CLAUDE_CONFIG_DIR ~/.claude.json $CODEX_HOME ~/.gemini
    $XDG_DATA_HOME/opencode $XDG_STATE_HOME/opencode $XDG_CONFIG_HOME/opencode
"""

_DATABASE_SOCKET = re.compile(r"\.s\.PGSQL\.\d+|(mysql|mariadb|mongodb|redis|valkey|memcached)[\w.-]*\.sock(et)?")


as_path = lru_cache(maxsize=4096)(Path)
"""Every shell needs the same hundred paths, and a `Path` is slow to make, and to hash for the first time."""


def path_of(template: str, env: Mapping[str, str]) -> Path | None:
    """The path with `~` and `$NAME` filled in. None if a variable is not set and has no usual value."""
    filled = _filled(template, env)
    return None if filled is None else as_path(filled)


def paths_of(templates: str, env: Mapping[str, str]) -> list[Path]:
    filled = (_filled(template, env) for template in _each(templates))
    return [as_path(text) for text in filled if text and text.startswith("/")]


@cache
def _each(templates: str) -> list[str]:
    return [template for word in templates.split() for template in bracex.expand(word)]


def _filled(template: str, env: Mapping[str, str]) -> str | None:
    text = Template(f"$HOME{template[1:]}" if template.partition("/")[0] == "~" else template)
    values = {name: env.get(name) or _usual(name, env) for name in text.get_identifiers()}
    return text.safe_substitute(values) if all(values.values()) else None


def _usual(variable: str, env: Mapping[str, str]) -> str | None:
    return str(Path.home()) if variable == "HOME" else _filled(_DEFAULTS.get(variable, ""), env)


def with_home(text: str, env: Mapping[str, str]) -> str:
    """A command's text with `~/` and `$HOME/` spelt out."""
    return re.sub(r"(?:(?<![\w/])~|\$HOME|\$\{HOME\})/", lambda _: f"{path_of('~', env)}/", text)


def database_sockets() -> list[Path]:
    """The sockets of local databases. Many are in the temporary folder, which the sandbox would hide."""
    listed = os.fsdecode(Path("/proc/net/unix").read_bytes())
    paths = {*re.findall(r"(?m) (/.+)$", listed), *(f"/tmp/{name}" for name in os.listdir("/tmp"))}  # noqa: PTH208
    named = (Path(path) for path in paths if _DATABASE_SOCKET.fullmatch(path.rpartition("/")[2]))
    return [path for path in named if os.access(path, os.W_OK) and path.is_socket()]


def private_folder() -> Path:
    """The folder for the keys and sockets of running agent programs. It is hidden from every sandbox."""
    # A socket's whole path must fit in about 100 bytes.
    folder = Path("/tmp" if len(tempfile.gettempdir()) > 60 else tempfile.gettempdir(), f"depute-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid():
        raise Paused(f"{folder} is not a folder of yours. Remove it, or set TMPDIR to another place.")
    return folder
