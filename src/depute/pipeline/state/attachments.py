"""The files that a person attaches to a request. The journal holds them, so they may come from anywhere."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from depute import text
from depute.errors import UsageError
from depute.journal.events import Picture
from depute.masking import mask
from depute.tools import pictures
from depute.workspace.git import readable

PIN = "attachments"
MOST = 20


class Attachment(BaseModel):
    """A text or a picture, under the name of its file."""

    name: str
    text: str = ""
    picture: Picture | None = None

    @property
    def content(self) -> bytes:
        return pictures.content(self.picture) if self.picture else self.text.encode()


def read(paths: Sequence[Path]) -> list[Attachment]:
    """Read the files of `--attach`. Raises `UsageError` for one that no model could take."""
    if len(paths) > MOST:
        raise UsageError(f"{len(paths)} files are attached, and the limit is {MOST}.")
    return [_read(path.expanduser()) for path in dict.fromkeys(paths)]


def _read(path: Path) -> Attachment:
    data, name = text.read_bytes(path, pictures.LARGEST), text.one_line(readable(path.name), 100)
    if picture := pictures.of(data):
        return Attachment(name=name, picture=picture)
    try:
        return Attachment(name=name, text=mask(text.decode(data, name)))
    except UsageError:
        raise UsageError(
            f"{path} can't be attached: it is neither UTF-8 text nor a {pictures.KINDS} picture."
        ) from None
