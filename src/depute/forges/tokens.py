"""Finds the token for a forge, and passes it to git."""

import base64
import os
import re
import subprocess
from dataclasses import dataclass, field

from depute.errors import UsageError
from depute.forges.address import Address, run_by_github
from depute.workspace.secrets import secret_sources


@dataclass(frozen=True)
class Token:
    """A forge's access token, with the name of its source for error messages."""

    secret: str = field(repr=False)
    source: str

    def __post_init__(self) -> None:
        # Check here, because the HTTP client's error for an invalid header would quote the token.
        if not re.fullmatch(r"[!-~]+", self.secret):
            raise UsageError(f"The token from {self.source} has spaces or odd characters in it. Copy it again.")


def find_token(address: Address, variable: str | None) -> Token:
    """Read the token from `variable`. If none is named, try the forge's usual variables, and then `gh` for GitHub."""
    names = (variable,) if variable else _usual_variables(address)
    for name in names:
        if secret := os.environ.get(name, "").strip():
            return Token(secret, name)
    asks_gh = address.kind == "github" and not variable
    if asks_gh and (secret := _ask_gh(address.host)):
        secret_sources.learn_key("`gh auth token`", secret)
        return Token(secret, "`gh auth token`")
    login = f", or run `gh auth login --hostname {address.host}`" if asks_gh else ""
    raise UsageError(f"There is no token for {address.host}. Export {names[0]}{login}.")


def _usual_variables(address: Address) -> tuple[str, ...]:
    if address.kind == "gitea":
        return ("GITEA_TOKEN", "FORGEJO_TOKEN")
    # As in gh, a token for github.com is never offered to someone's own server.
    if run_by_github(address.host):
        return ("GH_TOKEN", "GITHUB_TOKEN")
    return ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def _ask_gh(host: str) -> str:
    command = ["gh", "auth", "token", "--hostname", host]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.strip()


def git_environment(url: str, token: Token) -> dict[str, str]:
    """Return the environment variables that make git send the token to `url`, and nowhere else.

    The settings are numbered after any `GIT_CONFIG_*` variables that the user has set.
    """
    credentials = base64.b64encode(f"x-access-token:{token.secret}".encode()).decode()
    settings = [
        (f"http.{url}.extraHeader", ""),  # Clears a header left by a CI checkout: two would be refused.
        (f"http.{url}.extraHeader", f"Authorization: Basic {credentials}"),
        (f"http.{url}.followRedirects", "false"),  # git would send the token to the redirect's target.
        (f"credential.{url}.helper", ""),  # If the token is refused, git must not try another login.
    ]
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_ASKPASS": "", "GIT_TERMINAL_PROMPT": "0"}
    for index, (key, value) in enumerate(settings, first):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables
