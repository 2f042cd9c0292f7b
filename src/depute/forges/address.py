"""Finds a repository's forge from its git remote and `[forge]`, and parses references to its issues."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from depute.config import FILE_NAME, ForgeSettings
from depute.errors import UsageError

Kind = Literal["github", "gitea"]

_REMOTE = re.compile(
    r"(?:(?P<scheme>https?|ssh|git|git\+ssh)://(?:[^/]*@)?(?P<host>\[[^\]/]+\]|[^/:@]+)(?P<port>:\d+)?(?=/)"
    r"|(?:[^/@:]+@)?(?P<scp_host>[^/:@]+):(?!//))"
    r"(?P<path>(?:[^?#@]*/)?)(?P<repository>[\w.-]+/[\w.-]+?)(?:\.git)?/*",
    re.IGNORECASE,
)
_NUMBER = r"([1-9][0-9]{0,9})"
_ALIASES = {"ssh.github.com": "github.com", "www.github.com": "github.com"}


@dataclass(frozen=True)
class Address:
    """The location of one repository on a forge."""

    kind: Kind
    url: str
    """The forge's home page, with no slash at the end."""
    repository: str
    """The repository's name, as `owner/name`."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def owner(self) -> str:
        return self.repository.partition("/")[0]

    @property
    def git_url(self) -> str:
        return f"{self.url}/{self.repository}.git"

    @property
    def api_url(self) -> str:
        if self.kind == "gitea":
            return f"{self.url}/api/v1"
        return f"https://api.{self.host}" if run_by_github(self.host) else f"{self.url}/api/v3"

    def find_number(self, reference: str) -> int | None:
        """Parse `12`, `#12`, `owner/name#12` or a URL. Return the number, or None unless it is in this repository."""
        home, repository = re.escape(self.url.partition("://")[2]), re.escape(self.repository)
        short = rf"(?:(?:{repository})?#)?{_NUMBER}"
        long = rf"(?:https?://)?(?:www\.)?{home}/{repository}/(?:issues|pulls?)/{_NUMBER}(?:[/?#]\S*)?"
        found = re.fullmatch(f"{short}|{long}", reference.strip(), re.IGNORECASE)
        return int(found[1] or found[2]) if found else None

    def number(self, reference: str) -> int:
        """Parse a reference to an issue or pull request of this repository, or raise `UsageError`."""
        if number := self.find_number(reference):
            return number
        here = f"{self.url}/{self.repository}"
        if re.search(rf"/(issues|pulls?)/{_NUMBER}|/[\w.-]+#{_NUMBER}", reference):
            raise UsageError(f"{reference} is not in {here}. Run depute in a clone of the repository that it is in.")
        raise UsageError(f'"{reference}" is not an issue or a pull request. Give 12, "#12" or {here}/issues/12.')


def run_by_github(host: str) -> bool:
    """Whether GitHub itself hosts this server, as opposed to a self-hosted GitHub Enterprise Server."""
    return host == "github.com" or host.endswith(".ghe.com")


def locate(settings: ForgeSettings, remote_url: str | None) -> Address:
    """Work out the repository's address from the `[forge]` settings, and from the remote's URL for what they omit."""
    url, repository = settings.url, settings.repository
    if not (url and repository):
        remote_home, remote_repository = _split_remote(settings.remote, remote_url)
        if not url and _is_unencrypted(remote_home):
            raise UsageError(
                f"The token would travel to {remote_home} unencrypted. "
                f"Set `url` in [forge] of {FILE_NAME}: to an https address, or to this one if you accept that."
            )
        url, repository = url or remote_home, repository or remote_repository
    url = url.rstrip("/")
    return Address(_kind(settings, urlsplit(url).netloc), url, repository)


def _split_remote(remote: str, remote_url: str | None) -> tuple[str, str]:
    """Split a remote's URL into the forge's home page and the repository.

    Errors never quote the URL, because it may hold a password.
    """
    fix = f"or set `url` and `repository` in [forge] of {FILE_NAME}."
    if remote_url is None:
        raise UsageError(f'This repository has no remote "{remote}". Add it, name another as `remote`, {fix}')
    found = _REMOTE.fullmatch(remote_url)
    if not found:
        raise UsageError(f'The remote "{remote}" does not lead to OWNER/NAME on a forge. Change it, {fix}')
    scheme, host = (found["scheme"] or "ssh").lower(), (found["host"] or found["scp_host"]).lower()
    host = _ALIASES.get(host, host)
    if scheme not in ("http", "https"):  # An ssh or git URL's port and path don't apply to the web server.
        return f"https://{host}", found["repository"]
    port = found["port"] or ""
    if (scheme, port) in (("https", ":443"), ("http", ":80")):
        port = ""
    return f"{scheme}://{host}{port}{found['path']}".rstrip("/"), found["repository"]


def _is_unencrypted(url: str) -> bool:
    """Whether requests to this URL would leave the machine unencrypted."""
    parts = urlsplit(url)
    try:
        local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        local = parts.hostname == "localhost"
    return parts.scheme == "http" and not local


def _kind(settings: ForgeSettings, host: str) -> Kind:
    if settings.kind:
        return "github" if settings.kind == "github" else "gitea"
    if run_by_github(host):
        return "github"
    if host in ("gitea.com", "codeberg.org"):
        return "gitea"
    raise UsageError(
        f'depute cannot tell what {host} runs. Set `kind` in [forge] of {FILE_NAME} to "github", "gitea" or "forgejo". '
        "If that name is an alias in your ssh settings, set `url`."
    )
