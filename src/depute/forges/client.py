"""The one path to a forge's API: pacing, rate limits, outages and errors."""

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
"""Lets this many seconds pass, for this reason. The routine pause between writes gives none."""

RATE_LIMIT_WAIT = 3700  # GitHub's primary limit is reset within the hour.
FIRST_CONTACT_WAIT = 3  # A forge that has never answered is more likely misspelt than down.
LOG_CHARACTERS = 100_000

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_LOG_TIMES = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


async def sleep(seconds: float, reason: str) -> None:
    await asyncio.sleep(seconds)


@dataclass
class Client:
    """Sends one request at a time, as GitHub asks, so a rate limit that one caller meets holds back all of them."""

    http: httpx2.AsyncClient
    url: str
    token: Token
    permissions: str
    """What a token needs on this forge, as a sentence."""
    write_interval: float
    outage_wait: float
    wait: Wait = sleep

    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _next_write: float = 0
    _has_answered: bool = False
    # Seconds since the last answer. They outlast a call, or each waiting caller would sit out the same outage.
    _down: float = 0
    _limited: float = 0

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | int] | None = None,
        accept: Container[int] = (),
        repeatable: bool = True,
    ) -> httpx2.Response:
        """A successful reply, or one whose status is in `accept`. Redirects are not followed."""
        headers = {"Authorization": f"Bearer {self.token.secret}", "Content-Type": "application/json"}
        # As ASCII, because Gitea garbles a character whose bytes it reads in two pieces.
        content = None if body is None else json.dumps(text.storable(mask(body)), ensure_ascii=True)
        request = self.http.build_request(method, self.url + path, params=query, content=content, headers=headers)
        async with self._turn:
            reply = await self._insist(request, repeatable)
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
        """The end of a job's log, or nothing if it has expired or may not be read."""
        try:
            reply = await self.request("GET", path, accept=(302, 303, 307), repeatable=False)
            log = await self._download(reply.url.join(reply.headers["location"])) if reply.is_redirect else reply.text
        except (ForgeError, httpx2.HTTPError):
            return ""
        return text.strip_controls(_LOG_TIMES.sub("", mask(log)[-LOG_CHARACTERS:]))

    async def _download(self, url: httpx2.URL) -> str:
        """The link is signed and leads to another host, so the token stays behind."""
        tail = ""
        async with self.http.stream("GET", url, follow_redirects=True) as reply:
            async for chunk in reply.raise_for_status().aiter_text():
                tail = (tail + chunk)[-LOG_CHARACTERS:]
        return tail

    async def _insist(self, request: httpx2.Request, repeatable: bool) -> httpx2.Response:
        while True:
            try:
                reply = await self._send(request)
            except httpx2.RequestError as error:
                trouble, arrived = str(error) or type(error).__name__, not isinstance(error, _NEVER_SENT)
            else:
                if _is_rate_limit(reply):
                    await self._sit_out_limit(reply)
                    continue
                if not reply.is_server_error:
                    self._has_answered, self._down, self._limited = True, 0, 0
                    return reply
                trouble, arrived = f"{reply.status_code} {self.message(reply)}", True
            if arrived and not repeatable:
                raise Uncertain(f"{request.method} {request.url} may or may not have taken effect: {trouble}.")
            await self._sit_out_outage(trouble)

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            return await self.http.send(request)
        if (early := self._next_write - time.monotonic()) > 0:
            await self.wait(early, "")
        try:
            return await self.http.send(request)
        finally:
            self._next_write = time.monotonic() + self.write_interval

    async def _sit_out_limit(self, reply: httpx2.Response) -> None:
        seconds = _demanded_wait(reply) or self._limited + 60
        if self._limited + seconds > RATE_LIMIT_WAIT:
            raise Paused(f"{self.url} keeps limiting this token's requests: {self.message(reply)}. Resume later.")
        self._limited += seconds
        await self.wait(seconds, f"{self.url} limits the rate of requests")

    async def _sit_out_outage(self, trouble: str) -> None:
        patience = self.outage_wait if self._has_answered else min(self.outage_wait, FIRST_CONTACT_WAIT)
        if self._down >= patience:
            raise Paused(f"{self.url} does not answer: {trouble}. Check the address, or try again when it is back.")
        seconds = min(self._down + 1, 60, patience - self._down)
        self._down += seconds
        await self.wait(seconds, f"{self.url} does not answer: {trouble}")

    def decode(self, reply: httpx2.Response) -> Any:
        try:
            return text.storable(reply.json())
        except ValueError:
            raise ForgeError(f"{reply.url} did not answer with JSON. Check `url` and `kind` in [forge].") from None

    def message(self, reply: httpx2.Response) -> str:
        """The forge's own words for a refusal."""
        try:
            details = reply.json()
            causes = [
                each.get("message", each) if isinstance(each, dict) else each for each in details.get("errors") or []
            ]
            words = ": ".join(map(str, [details["message"], *causes]))
        except (ValueError, KeyError, AttributeError):
            words = ""
        return text.one_line(words.replace(self.token.secret, "[token]"), 500).rstrip(".") or reply.reason_phrase

    def error(self, reply: httpx2.Response) -> ForgeError:
        asked, said = f"{reply.request.method} {reply.url.copy_with(query=None)}", self.message(reply)
        token = f"the token from {self.token.source}"
        match reply.status_code:
            case 401:
                return Denied(f"{self.url} does not accept {token}: {said}. It may have expired. Replace it.")
            case 403:
                return Denied(f"{asked} is not allowed with {token}: {said}. {self.permissions}")
            case 404 | 410:
                return NotFound(f"{asked} found nothing: {said}. Check that it exists, and that {token} may see it.")
            case 301 | 302 | 303 | 307 | 308:
                place = text.one_line(reply.headers.get("location", "another address"))
                return ForgeError(f"{asked} has moved to {place}. If the repository has, update the remote or [forge].")
            case status:
                return ForgeError(f"{asked} was refused with {status}: {said}.")


def _is_rate_limit(reply: httpx2.Response) -> bool:
    if reply.status_code == 403:
        return _demanded_wait(reply) is not None or "rate limit" in reply.text.lower()
    return reply.status_code == 429


def _demanded_wait(reply: httpx2.Response) -> float | None:
    """Times are compared with the server's clock, since ours may be wrong."""
    after, reset = reply.headers.get("retry-after", ""), reply.headers.get("x-ratelimit-reset", "")
    now = _time(reply.headers.get("date", "")) or time.time()
    if after.isdecimal():
        return max(int(after), 1)
    spent = reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
    until = _time(after) or (int(reset) if spent else None)
    return None if until is None else max(until - now, 0) + 1


def _time(header: str) -> int | None:
    parts = parsedate_tz(header)
    return mktime_tz(parts) if parts else None
