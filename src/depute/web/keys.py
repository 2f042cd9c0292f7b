"""The secrets of one dashboard. They live in this process's memory, and end with it."""

import secrets
import time

CODE_SECONDS = 60


class Keys:
    def __init__(self, address: str, port: int) -> None:
        self.host = address if port == 80 else f"{address}:{port}"
        self.origin = f"http://{self.host}"
        self.token = secrets.token_urlsafe(32)
        """In the printed address. It buys `cookie` and `base`."""
        self.cookie = secrets.token_urlsafe(32)
        self.base = f"/{secrets.token_hex(8)}"
        """Every page is below this, and the cookie is for this path alone.

        A browser sends a cookie to every port of a host, and an agent can serve a page on one. That server can't name
        the path, so it is never sent the cookie, and the cookie would be of no use to it.
        """
        self.form = secrets.token_urlsafe(32)
        """In every form. A write needs it as well."""
        self._code = ""
        self._expires = 0.0

    def new_code(self) -> str:
        """It stands in for the token, once and briefly."""
        self._code, self._expires = secrets.token_urlsafe(32), time.monotonic() + CODE_SECONDS
        return self._code

    def redeem(self, code: str) -> bool:
        if not (matches(code, self._code) and time.monotonic() < self._expires):
            return False
        self._expires = 0.0
        return True


def matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
