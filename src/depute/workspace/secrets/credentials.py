"""Finds the credentials in package managers' and git's settings, and removes them from a copy of a setting.

Checks need the user's mirrors and git identity. Only `setup` needs the passwords that are stored beside those.
"""

import netrc
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from depute.variables import names_in
from depute.workspace import known_paths

_SETTINGS_FILES = """
    $XDG_CONFIG_HOME/pip/pip.conf ~/.pip/pip.conf $PIP_CONFIG_FILE /etc/pip.conf /etc/xdg/pip/pip.conf
    $XDG_CONFIG_HOME/uv/uv.toml $UV_CONFIG_FILE $XDG_CONFIG_HOME/pypoetry/config.toml $XDG_CONFIG_HOME/pdm/config.toml
    ~/.condarc ~/.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig $XDG_CONFIG_HOME/pnpm/rc ~/.yarnrc ~/.yarnrc.yml
    ~/.bunfig.toml $CARGO_HOME/config.toml $CARGO_HOME/config $XDG_CONFIG_HOME/go/env $GOENV
    ~/.m2/settings.xml ~/.m2/toolchains.xml $GRADLE_USER_HOME/gradle.properties ~/.gemrc ~/.bundle/config
    ~/.nuget/NuGet/NuGet.Config $XDG_CONFIG_HOME/mise/config.toml
"""
_LOGIN_FILES = """
    $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials $CARGO_HOME/credentials
    $CARGO_HOME/credentials.toml ~/.m2/settings-security.xml $XDG_CONFIG_HOME/composer/auth.json
"""

# Bundler keeps a login under the name of its host, as in BUNDLE_GEMS__EXAMPLE__COM.
_BUNDLER_LOGIN = r"BUNDLE_(?!BUILD_|MIRROR_|LOCAL_|GEM_)\w+__\w+"
_WORD = r"token|passw|passphrase|secret|api_?key|_auth\b|_?auth_?ident|extraheader|smtppass"
_NAME = re.compile(rf"{_WORD}|_key$|^{_BUNDLER_LOGIN}$", re.IGNORECASE)
_LINE = re.compile(rf"^[^=\n]*(?:(?:{_WORD})[\w-]*|{_BUNDLER_LOGIN})(?:[\"']?[ \t]*[=:]|\"[ \t]).*\n?", re.I | re.M)
_INLINE = re.compile(rf"(?<=[{{,])([ \t]*[\w-]*(?:{_WORD})[\w-]*[ \t]*=[ \t]*)(\"[^\"\n]*\"|'[^'\n]*')", re.IGNORECASE)
_NIX_TOKENS = re.compile(r"(?m)^[ \t]*(extra-)?access-tokens[ \t]*=.*")
_XML = re.compile(r"<(password|passphrase)>.*?</\1>|<add key=\"\w*password\"[^>]*>", re.IGNORECASE | re.DOTALL)
_IN_URL = re.compile(r"(?<=://)(?<!ssh://)[^/\s\"']+@")
_HEADER = re.compile(r"^authorization:.*", re.IGNORECASE | re.DOTALL)

# The variables with credentials for installing. Those for publishing, such as UV_PUBLISH_TOKEN, are not matched.
_REGISTRY_VARIABLE = re.compile(
    rf"NPM_TOKEN|NPM_AUTH_TOKEN|NODE_AUTH_TOKEN|COMPOSER_AUTH|{_BUNDLER_LOGIN}"
    r"|(?i:p?npm_config|YARN_NPM|COREPACK_NPM|BUN_CONFIG|UV_INDEX|POETRY_HTTP_BASIC|CARGO_REGISTRIES)_.+"
)


def settings_files(env: Mapping[str, str]) -> list[Path]:
    """The settings of package managers, which may hold credentials among the rest."""
    return [path for path in known_paths.paths_of(_SETTINGS_FILES, env) if os.path.isfile(path)]  # noqa: PTH113


def login_files(env: Mapping[str, str]) -> list[Path]:
    """The files of package managers that hold nothing but credentials."""
    return known_paths.paths_of(_LOGIN_FILES, env)


def registry_variables(env: Mapping[str, str]) -> set[str]:
    """The variables that hold a registry's credentials: the usual ones, and those that the user's settings name."""
    named = {name for path in settings_files(env) for name in names_in(read(path))}
    return named | set(filter(_REGISTRY_VARIABLE.fullmatch, env))


def netrc_for(texts: Iterable[str]) -> str:
    """The entries of ~/.netrc whose hosts these settings name. The others are not for registries."""
    words = {word for text in texts for word in re.findall(r"[\w.-]+", text)}
    with suppress(OSError, netrc.NetrcParseError):
        entries = netrc.netrc(Path.home() / ".netrc")
        entries.hosts = {host: login for host, login in entries.hosts.items() if host in words - {"default"}}
        entries.macros = {}
        return repr(entries)
    return ""


def has_credential_name(variable: str) -> bool:
    return bool(_NAME.search(variable))


def removed_from_value(value: str) -> str:
    return _NIX_TOKENS.sub("", _HEADER.sub("", _IN_URL.sub("", value)))


def removed_from_file(text: str) -> str:
    return _LINE.sub("", _INLINE.sub(r'\1""', _XML.sub("", _IN_URL.sub("", text))))


def read(path: Path) -> str:
    """A settings file's text. It is empty if the file can't be read, as the tool could not read it either."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
