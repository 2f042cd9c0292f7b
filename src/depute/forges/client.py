"""The HTTP client for a forge's API, which handles pacing, rate limits, retries and errors."""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable, Container, Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx2

from depute import text
from depute.errors import Paused
from depute.forges.forge import Denied, ForgeError, NotFound, Uncertain
from depute.forges.tokens import Token
from depute.masking import mask

Wait = Callable[[float, str], Awaitable[None]]
"""A function that waits for some seconds, and is told the reason. The reason is empty for the pause between writes."""

RATE_LIMIT_WAIT = 3700  # GitHub's primary limit is reset within the hour.
FIRST_CONTACT_WAIT = 3  # A forge that has never answered is more likely misspelt than down.
LOG_CHARACTERS = 100_000

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_LOG_TIMES = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


async def sleep(seconds: float, reason: str) -> None:
    """The default `Wait`, which sleeps without reporting the reason."""
    await asyncio.sleep(seconds)


@dataclass
class Client:
    """An HTTP client for one forge's API.

    It sends one request at a time, as GitHub asks, so a rate limit that one caller hits delays all callers.
    """

    http: httpx2.AsyncClient
    url: str
    token: Token
    permissions: str
    """A sentence, for error messages, that says which permissions a token needs on this forge."""
    write_interval: float
    outage_wait: float
    wait: Wait = sleep

    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    _next_write: float = 0
    _has_answered: bool = False
    # Seconds spent waiting since the last good reply. All calls share them, or each would wait out the same outage.
    _outage_seconds: float = 0
    _rate_limit_seconds: float = 0

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        accept: Container[int] = (),
        repeatable: bool = True,
        media_type: str | None = None,
    ) -> httpx2.Response:
        """Send a request, with retries, and return a reply that is successful or has a status in `accept`.

        Redirects are not followed. A request that is not `repeatable` raises `Uncertain` instead of being retried, if
        it may have reached the server.
        """
        headers = {"Authorization": f"Bearer {self.token.secret}", "Content-Type": "application/json"}
        headers |= {"Accept": media_type} if media_type else {}
        # Send ASCII, because Gitea garbles a multi-byte character that is split across two reads.
        content = None if body is None else json.dumps(text.storable(mask(body)), ensure_ascii=True)
        request = self.http.build_request(method, self.url + path, params=query, content=content, headers=headers)
        async with self._lock:
            reply = await self._send_with_retries(request, repeatable)
        if reply.is_success or reply.status_code in accept:
            return reply
        raise self.error(reply)

    async def get(self, path: str) -> Any:
        return self.decode(await self.request("GET", path))

    async def create(self, path: str, body: object) -> Any:
        return self.decode(await self.request("POST", path, body, repeatable=False))

    async def edit(self, path: str, body: object) -> Any:
        return self.decode(await self.request("PATCH", path, body))

    async def log(self, path: str) -> str:
        """Fetch the end of a CI job's log. Return "" if the log has expired or may not be read."""
        try:
            reply = await self.request("GET", path, accept=(302, 303, 307), repeatable=False)
            log = await self._download(reply.url.join(reply.headers["location"])) if reply.is_redirect else reply.text
        except (ForgeError, httpx2.HTTPError):
            return ""
        return text.strip_controls(_LOG_TIMES.sub("", mask(log)[-LOG_CHARACTERS:]))

    async def file(self, url: str, largest: int, *, with_token: bool) -> bytes | None:
        """Download a file, unless it is larger or can't be had. A redirect to another host goes without the token."""
        content, headers = b"", {"Authorization": f"Bearer {self.token.secret}"} if with_token else {}
        try:
            async with self.http.stream(
                "GET", url, headers={"Accept": "*/*", **headers}, follow_redirects=True
            ) as reply:
                async for chunk in reply.raise_for_status().aiter_bytes():
                    if len(content := content + chunk) > largest:
                        return None
        except (httpx2.HTTPError, httpx2.InvalidURL):
            return None
        return content

    async def _download(self, url: httpx2.URL) -> str:
        """Download the end of a log. The token is not sent, because the URL is signed and on another host."""
        tail = ""
        async with self.http.stream("GET", url, follow_redirects=True) as reply:
            async for chunk in reply.raise_for_status().aiter_text():
                tail = (tail + chunk)[-LOG_CHARACTERS:]
        return tail

    async def _send_with_retries(self, request: httpx2.Request, repeatable: bool) -> httpx2.Response:
        while True:
            try:
                reply = await self._send(request)
            except httpx2.RequestError as error:
                problem, arrived = str(error) or type(error).__name__, not isinstance(error, _NEVER_SENT)
            else:
                if _is_rate_limit(reply):
                    await self._wait_for_rate_limit(reply)
                    continue
                if not reply.is_server_error:
                    self._has_answered, self._outage_seconds, self._rate_limit_seconds = True, 0, 0
                    return reply
                problem, arrived = f"{reply.status_code} {self.message(reply)}", True
            if arrived and not repeatable:
                raise Uncertain(f"{request.method} {request.url} may or may not have taken effect: {problem}.")
            await self._wait_for_outage(problem)

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            return await self.http.send(request)
        if (early := self._next_write - time.monotonic()) > 0:
            await self.wait(early, "")
        try:
            return await self.http.send(request)
        finally:
            self._next_write = time.monotonic() + self.write_interval

    async def _wait_for_rate_limit(self, reply: httpx2.Response) -> None:
        seconds = _requested_wait(reply) or self._rate_limit_seconds + 60
        if self._rate_limit_seconds + seconds > RATE_LIMIT_WAIT:
            raise Paused(f"{self.url} keeps limiting this token's requests: {self.message(reply)}. Resume later.")
        self._rate_limit_seconds += seconds
        await self.wait(seconds, f"{self.url} limits the rate of requests")

    async def _wait_for_outage(self, problem: str) -> None:
        longest_wait = self.outage_wait if self._has_answered else min(self.outage_wait, FIRST_CONTACT_WAIT)
        if self._outage_seconds >= longest_wait:
            raise Paused(f"{self.url} does not answer: {problem}. Check the address, or try again when it is back.")
        seconds = min(self._outage_seconds + 1, 60, longest_wait - self._outage_seconds)
        self._outage_seconds += seconds
        await self.wait(seconds, f"{self.url} does not answer: {problem}")

    def decode(self, reply: httpx2.Response) -> Any:
        try:
            return text.storable(reply.json())
        except ValueError:
            raise ForgeError(f"{reply.url} did not answer with JSON. Check `url` and `kind` in [forge].") from None

    def message(self, reply: httpx2.Response) -> str:
        """Extract the forge's own error message from a reply, with the token masked."""
        try:
            details = reply.json()
            causes = [
                each.get("message", each) if isinstance(each, dict) else each for each in details.get("errors") or []
            ]
            message = ": ".join(map(str, [details["message"], *causes]))
        except (ValueError, KeyError, AttributeError):
            message = ""
        return text.one_line(message.replace(self.token.secret, "[token]"), 500).rstrip(".") or reply.reason_phrase

    def error(self, reply: httpx2.Response) -> ForgeError:
        """Build the exception for an unsuccessful reply."""
        request, message = f"{reply.request.method} {reply.url.copy_with(query=None)}", self.message(reply)
        token = f"the token from {self.token.source}"
        match reply.status_code:
            case 401:
                return Denied(f"{self.url} does not accept {token}: {message}. It may have expired. Replace it.")
            case 403:
                return Denied(f"{request} is not allowed with {token}: {message}. {self.permissions}")
            case 404 | 410:
                return NotFound(
                    f"{request} found nothing: {message}. Check that it exists, and that {token} may see it."
                )
            case 301 | 302 | 303 | 307 | 308:
                location = text.one_line(reply.headers.get("location", "another address"))
                return ForgeError(
                    f"{request} has moved to {location}. If the repository has, update the remote or [forge]."
                )
            case status:
                return ForgeError(f"{request} was refused with {status}: {message}.")


def _is_rate_limit(reply: httpx2.Response) -> bool:
    if reply.status_code == 403:
        return _requested_wait(reply) is not None or "rate limit" in reply.text.lower()
    return reply.status_code == 429


def _requested_wait(reply: httpx2.Response) -> float | None:
    """Read from a reply's headers how many seconds to wait. Uses the server's clock, as ours may be wrong."""
    after, reset = reply.headers.get("retry-after", ""), reply.headers.get("x-ratelimit-reset", "")
    now = _parse_date(reply.headers.get("date", "")) or time.time()
    if after.isdecimal():
        return max(int(after), 1)
    until = _parse_date(after)
    if not until:
        is_spent = reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
        until = int(reset) if is_spent else None
    return None if until is None else max(until - now, 0) + 1


def _parse_date(header: str) -> int | None:
    parts = parsedate_tz(header)
    return mktime_tz(parts) if parts else None
