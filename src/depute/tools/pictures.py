"""Recognises the pictures that models take, for the Read tool, MCP tools and attachments."""

import base64
import re
from dataclasses import dataclass

from depute.journal.events import Picture

LARGEST = 3_750_000
"""The most bytes in a picture. In base64 that is 5 MB, which every provider takes."""
KINDS = "PNG, JPEG, GIF or WebP"

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


@dataclass(frozen=True)
class Illustrated:
    """A tool's output that has pictures beside its text."""

    text: str
    pictures: list[Picture]


def media_type(data: bytes) -> str | None:
    """The type of a picture, going by its first bytes. None for any other file."""
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), None)


def of(data: bytes) -> Picture | None:
    """The picture that these bytes are, unless they are none or are too many."""
    kind = media_type(data)
    return Picture(media_type=kind, data=base64.b64encode(data).decode()) if kind and len(data) <= LARGEST else None


def content(picture: Picture) -> bytes:
    return base64.b64decode(picture.data)
