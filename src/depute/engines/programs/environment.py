"""A program's environment, built from an allowlist: the user's login, proxy and toolchain, and nothing else."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

_ALLOWED = """
    HOME PATH USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* XDG_* DEPUTE_SLOT
    DBUS_SESSION_BUS_ADDRESS __CF_USER_TEXT_ENCODING
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
    SSL_CERT_* REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_CONFIG_* GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT GIT_SSH* SSH_AUTH_SOCK
    PYTHON* VIRTUAL_ENV PYENV_* CONDA_* PIP_* UV_* POETRY_* NODE_PATH NODE_OPTIONS NVM_* VOLTA_* PNPM_* YARN_* BUN_*
    npm_config_* NPM_CONFIG_* pnpm_config_* PRE_COMMIT_HOME CCACHE_DIR
    CARGO_* RUST* GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOPROXY GOPRIVATE GOFLAGS GOTOOLCHAIN
    JAVA_HOME MAVEN_* GRADLE_* ANDROID_HOME DOTNET_* GEM_* BUNDLE_* RBENV_* ASDF_* MISE_* NIX_* HOMEBREW_*
    CC CXX CFLAGS CXXFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR DOCKER_HOST
"""

# Publishing tokens live under the same prefixes as the toolchains' settings.
_SECRET = re.compile(r"TOKEN|PASSWORD|SECRET|API_?KEY|_auth$", re.IGNORECASE)


def allowed(variables: Mapping[str, str], also: Iterable[str]) -> dict[str, str]:
    """`also` are patterns that pass whatever they look like."""
    general, own = _ALLOWED.split(), list(also)
    return {
        name: value
        for name, value in variables.items()
        if _matches(name, own) or (_matches(name, general) and not _SECRET.search(name))
    }


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
