"""The variables of a command: an allow-list of the user's own, and what `[workspace] env` adds."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase, translate
from typing import Self

from depute.config import Settings
from depute.variables import expand
from depute.workspace.git import REDIRECTING_VARIABLES
from depute.workspace.secrets import credentials
from depute.workspace.secrets.secret_sources import key_names
from depute.workspace.secrets.secret_values import is_secret_name

_ALLOWED_NAMES = """
    HOME PATH USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* XDG_* CI NO_COLOR
    DBUS_SESSION_BUS_ADDRESS __CF_USER_TEXT_ENCODING
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    SSL_CERT_* REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO
    GIT_CONFIG_* GIT_AUTHOR_* GIT_COMMITTER_* GIT_SSH* SSH_AUTH_SOCK
    PYTHON* VIRTUAL_ENV PYENV_* CONDA_* MAMBA_* PIP_* UV_* POETRY_* PDM_* PIPENV_* HATCH_* PRE_COMMIT_HOME
    NODE_PATH NODE_OPTIONS NVM_* FNM_* VOLTA_* COREPACK_* PNPM_* YARN_* BUN_* npm_config_* NPM_CONFIG_* pnpm_config_*
    CARGO_* RUST* GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOPROXY GOPRIVATE GOFLAGS GOTOOLCHAIN GOENV GOSUMDB GONOSUMDB
    GONOPROXY GOINSECURE CGO_* JAVA_HOME SDKMAN_DIR MAVEN_* GRADLE_* ANDROID_HOME DOTNET_* NUGET_*
    COMPOSER_* GEM_* BUNDLE_* RBENV_*
    ASDF_* MISE_* NIX_* HOMEBREW_* CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH
    PKG_CONFIG_PATH CCACHE_DIR SDKROOT DEVELOPER_DIR DOCKER_HOST
"""
_ALLOWED = re.compile("|".join(map(translate, _ALLOWED_NAMES.split())))

_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0"}


@dataclass(frozen=True)
class Environment:
    """The variables that a command is given."""

    variables: Mapping[str, str]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The environment of the Bash tool, checks, `setup`, hooks and agent programs."""
        return cls(allowed(_without_keys(settings)) | _NO_PROMPTS)

    @classmethod
    def of_the_user(cls, settings: Settings) -> Self:
        """The user's whole environment except depute's keys, for their `notify` command and their signing program."""
        return cls(_without_keys(settings) | _NO_PROMPTS)

    def for_setup(self, settings: Settings) -> Self:
        """This environment plus the credentials of package registries, which `setup` needs."""
        own = _without_keys(settings)
        wanted = credentials.registry_variables(own)
        added = {name: value for name, value in own.items() if name in wanted or name in self.variables}
        return replace(self, variables={**self.variables, **added, **_NO_PROMPTS})

    def in_slot(self, slot: int, templates: Mapping[str, str]) -> Self:
        known = {**self.variables, "DEPUTE_SLOT": str(slot)}
        added = {name: expand(value, "`env` in [workspace]", known, bare=True) for name, value in templates.items()}
        return replace(self, variables=known | added)

    def with_defaults(self, defaults: Mapping[str, str]) -> Self:
        return replace(self, variables={**defaults, **self.variables})


def allowed(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables for locale, proxies and toolchains, without credentials.

    A proxy's stay, since all traffic needs them.
    """
    return {
        name: value if name.upper().endswith("_PROXY") else credentials.removed_from_value(value)
        for name, value in variables.items()
        if _ALLOWED.match(name) and not (credentials.has_credential_name(name) or is_secret_name(name))
    }


def matching(patterns: Iterable[str]) -> dict[str, str]:
    """The user's variables whose names match one of these globs, secret or not."""
    globs = list(patterns)
    return {name: value for name, value in os.environ.items() if any(fnmatchcase(name, each) for each in globs)}


def _without_keys(settings: Settings) -> dict[str, str]:
    hidden = key_names(settings) | REDIRECTING_VARIABLES
    return {name: value for name, value in os.environ.items() if name not in hidden}
