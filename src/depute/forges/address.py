"""Which repository on which forge, from a git remote and `[forge]`; and which issue, from what a person typed."""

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
    kind: Kind
    url: str
    """The forge's home page, with no slash at the end."""
    repository: str
    """`owner/name`."""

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
        """The number in `12`, `#12`, `owner/name#12` or a URL, if it is one of this repository's."""
        home, repository = re.escape(self.url.partition("://")[2]), re.escape(self.repository)
        short = rf"(?:(?:{repository})?#)?{_NUMBER}"
        long = rf"(?:https?://)?(?:www\.)?{home}/{repository}/(?:issues|pulls?)/{_NUMBER}(?:[/?#]\S*)?"
        found = re.fullmatch(f"{short}|{long}", reference.strip(), re.IGNORECASE)
        return int(found[1] or found[2]) if found else None

    def number(self, reference: str) -> int:
        if number := self.find_number(reference):
            return number
        here = f"{self.url}/{self.repository}"
        if re.search(rf"/(issues|pulls?)/{_NUMBER}|/[\w.-]+#{_NUMBER}", reference):
            raise UsageError(f"{reference} is not in {here}. Run depute in a clone of the repository that it is in.")
        raise UsageError(f'"{reference}" is not an issue or a pull request. Give 12, "#12" or {here}/issues/12.')


def run_by_github(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def locate(settings: ForgeSettings, remote_url: str | None) -> Address:
    url, repository = settings.url, settings.repository
    if not (url and repository):
        remote_home, remote_repository = _split(settings.remote, remote_url)
        if not url and _is_exposed(remote_home):
            raise UsageError(
                f"The token would travel to {remote_home} unencrypted. "
                f"Set `url` in [forge] of {FILE_NAME}: to an https address, or to this one if you accept that."
            )
        url, repository = url or remote_home, repository or remote_repository
    url = url.rstrip("/")
    return Address(_kind(settings, urlsplit(url).netloc), url, repository)


def _split(remote: str, remote_url: str | None) -> tuple[str, str]:
    """The forge's home page and the repository. No message shows the remote's URL, which may hold a password."""
    fix = f"or set `url` and `repository` in [forge] of {FILE_NAME}."
    if remote_url is None:
        raise UsageError(f'This repository has no remote "{remote}". Add it, name another as `remote`, {fix}')
    found = _REMOTE.fullmatch(remote_url)
    if not found:
        raise UsageError(f'The remote "{remote}" does not lead to OWNER/NAME on a forge. Change it, {fix}')
    scheme, host = (found["scheme"] or "ssh").lower(), (found["host"] or found["scp_host"]).lower()
    host = _ALIASES.get(host, host)
    if scheme not in ("http", "https"):  # Its port and path say nothing about the web server's.
        return f"https://{host}", found["repository"]
    port = "" if (scheme, found["port"]) in (("https", ":443"), ("http", ":80")) else found["port"] or ""
    return f"{scheme}://{host}{port}{found['path']}".rstrip("/"), found["repository"]


def _is_exposed(url: str) -> bool:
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
