"""Signing in to the dashboard, and the checks and headers that keep other sites and local programs out."""

import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from depute.web.rendering import notice

CODE_SECONDS = 60


class Keys:
    """The secrets of one dashboard. They exist only in this process's memory."""

    def __init__(self, address: str, port: int) -> None:
        self.host = address if port == 80 else f"{address}:{port}"
        self.origin = f"http://{self.host}"
        self.token = secrets.token_urlsafe(32)
        """The secret in the printed address. Opening that address sets `cookie` and redirects to `base`."""
        self.cookie = secrets.token_urlsafe(32)
        self.base = f"/{secrets.token_hex(8)}"
        """The secret path below which every page is. The cookie is set for this path alone.

        A browser sends a cookie to every port of a host, and an agent can serve a page on one. That server doesn't know
        the path, so it is never sent the cookie.
        """
        self.form = secrets.token_urlsafe(32)
        """The secret in every form, which a POST needs as well as the cookie."""
        self._code = ""
        self._expires = 0.0

    def new_code(self) -> str:
        """A code that can be used in place of the token, once, within a minute."""
        self._code, self._expires = secrets.token_urlsafe(32), time.monotonic() + CODE_SECONDS
        return self._code

    def redeem(self, code: str) -> bool:
        if not (matches(code, self._code) and time.monotonic() < self._expires):
            return False
        self._expires = 0.0
        return True


def matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


COOKIE = "depute"
PUBLIC = "/static/"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    # Under no-referrer, a browser would hide the Origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_HOW_TO_ENTER = "Open the whole address that `depute ui` printed. Each start of it prints a new one."


class Guard:
    """Middleware that admits only signed-in requests from this origin, and strips the secret path from them."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_public = scope["path"].startswith(PUBLIC)

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if is_public else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        request = Request(scope)
        response = self._refuse_stranger(request) or (None if is_public else self._admit(request))
        inner = {**scope, "path": scope["path"].removeprefix(self._keys.base) or "/"}
        await (response or self._app)(inner, receive, hardened)

    def _refuse_stranger(self, request: Request) -> Response | None:
        if request.headers.getlist("host") != [self._keys.host]:
            return notice(403, "Wrong host", f"This page answers only as {self._keys.host}. {_HOW_TO_ENTER}")
        origins = request.headers.getlist("origin")
        if origins != [self._keys.origin] and (origins or request.method not in ("GET", "HEAD")):
            return notice(403, "Wrong origin", "Only the dashboard's own pages may ask this of it.")
        return None

    def _admit(self, request: Request) -> Response | None:
        keys, query, path = self._keys, request.query_params, request.scope["path"]
        if path == "/" and (matches(query.get("token", ""), keys.token) or keys.redeem(query.get("code", ""))):
            response = RedirectResponse(f"{keys.base}/", 303)
            response.set_cookie(COOKIE, keys.cookie, path=keys.base, httponly=True, samesite="strict")
            return response
        # A page on another port can plant a cookie of the same name, which must not lock the person out.
        pairs = (pair.strip().partition("=") for pair in request.headers.get("cookie", "").split(";"))
        has_cookie = any(name == COOKIE and matches(value, keys.cookie) for name, _, value in pairs)
        knows_path = matches("/".join(path.split("/")[:2]), keys.base)
        return None if has_cookie and knows_path else notice(403, "Not signed in", _HOW_TO_ENTER)
