"""depute's own package caches. The sandbox mounts each at the path where its tool looks for the user's cache."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from depute.workspace import known_paths
from depute.workspace.secrets import credentials

# The cache paths of each tool. Anything else that a tool keeps goes to the worktree's private home.
_CACHES = {
    "bash": "$XDG_CACHE_HOME",
    "pip": "$PIP_CACHE_DIR",
    "uv": "$UV_CACHE_DIR $UV_PYTHON_INSTALL_DIR",
    "poetry": "$POETRY_CACHE_DIR $POETRY_VIRTUALENVS_PATH",
    "pre-commit": "$PRE_COMMIT_HOME",
    "npm": "~/.npm $npm_config_cache $NPM_CONFIG_CACHE",
    "pnpm": "$npm_config_store_dir",
    "yarn": "~/.yarn/berry $YARN_CACHE_FOLDER",
    "bun": "~/.bun/install/cache",
    "cargo": "$CARGO_HOME $CARGO_TARGET_DIR",
    "rustup": "$RUSTUP_HOME",
    "go": "$GOPATH/pkg $GOMODCACHE $GOCACHE",
    "mvn": "~/.m2/repository ~/.m2/wrapper",
    "java": "$GRADLE_USER_HOME",
    "dotnet": "~/.nuget/packages",
    "ccache": "$CCACHE_DIR",
}

VARIABLES = frozenset(word[1:] for words in _CACHES.values() for word in words.split() if word[1:].isidentifier())
"""The variables whose whole value is a cache's path."""


def of_installed_tools(env: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
    """For each installed tool, the path of its cache, and the name of depute's own cache for it."""
    for command, templates in _CACHES.items():
        found = [(path, template) for template in templates.split() for path in known_paths.paths_of(template, env)]
        if found and shutil.which(command, path=env.get("PATH")):
            yield from ((path, template.strip("$~/.").replace("/", "-").lower()) for path, template in found)


def installed_in_them(env: Mapping[str, str]) -> Iterator[Path]:
    """The user's programs that are installed inside a cache's folder. They must stay visible in the sandbox."""
    yield from known_paths.paths_of("$CARGO_HOME/bin $RUSTUP_HOME/settings.toml", env)
    for template, pattern in (("$RUSTUP_HOME/toolchains", "*"), ("$UV_PYTHON_INSTALL_DIR", "*-*")):
        for folder in filter(os.path.isdir, known_paths.paths_of(template, env)):
            yield from folder.glob(pattern)


def redirections(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that move pnpm's store, which it would otherwise start inside the worktree: it can't link across
    mounts.

    They are set only for pnpm's projects, because npm warns about them.
    """
    manifest = credentials.read(folder / "package.json")
    is_pnpms = not manifest or "pnpm" in manifest or any(folder.glob("pnpm-*.yaml"))
    if not (is_pnpms and shutil.which("pnpm", path=env.get("PATH"))):
        return {}
    store = env.get("npm_config_store_dir") or str(known_paths.path_of("$XDG_CACHE_HOME/pnpm-store", env))
    return dict.fromkeys(["npm_config_store_dir", "pnpm_config_store_dir"], store)
