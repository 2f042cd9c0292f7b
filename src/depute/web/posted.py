"""A form as it was posted."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from depute import text
from depute.errors import UsageError
from depute.pipeline.state.request import LONGEST
from depute.web.keys import matches

MOST_BYTES = 13 * LONGEST
"""A character is up to 12 bytes in a form, and the longest request must fit."""
MOST_FIELDS = 20


@dataclass(frozen=True)
class Posted:
    fields: tuple[tuple[str, str], ...]

    @classmethod
    async def read(cls, request: Request, key: str) -> Self:
        if request.headers.get("content-type", "").partition(";")[0] != "application/x-www-form-urlencoded":
            raise HTTPException(415, "Only the dashboard's own forms can be posted here.")
        try:
            pairs = parse_qsl((await _body(request)).decode(), errors="strict", max_num_fields=MOST_FIELDS)
            posted = cls(tuple((name, text.decode(value.encode(), name)) for name, value in pairs))
        except (ValueError, UsageError, ClientDisconnect):
            raise HTTPException(400, "The form is not UTF-8 text, or is not one of the dashboard's.") from None
        if not matches(posted["key"], key):
            raise HTTPException(403, "The form is not from this dashboard. Load the page again.")
        return posted

    def __getitem__(self, name: str) -> str:
        """Empty if it was left out."""
        return dict(self.fields).get(name, "")

    @property
    def form(self) -> str:
        """The id of the form on the page."""
        return "-".join(filter(None, [self["do"], self["run"], self["about"]]))


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, f"The form is too large. A request may have up to {LONGEST:,} characters.")
    return bytes(body)
