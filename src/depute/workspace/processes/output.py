"""Long output: its head and tail for a model, and the whole in a file that the model can read."""

import asyncio
import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute.atomic_write import save
from depute.text import clip

SHOWN_CHARACTERS = 30_000
KEPT_BYTES = 16_000_000
"""Of one command's output: half from its start and half from its end."""
FOLDER_BYTES = 256_000_000
"""Of all of a project's files. The oldest give way."""

_WORD_BYTES = 200


@dataclass(frozen=True)
class Outputs:
    folder: Path

    def shorten(self, text: str, limit: int = SHOWN_CHARACTERS) -> str:
        """For text that is already masked. The file is named last, where a further cut leaves it."""
        if len(text) <= limit:
            return text
        try:
            where = f"is in {self._keep(text.encode(errors='replace'))}"
        except OSError as error:
            where = f"could not be kept: {error.strerror}"
        return f"{clip(text, limit).rstrip()}\n[The whole output {where}]\n"

    def _keep(self, data: bytes) -> Path:
        if len(data) > KEPT_BYTES + 100:  # A command's is already cut, and has a line that says so.
            data = _joined(data[: KEPT_BYTES // 2], data[-KEPT_BYTES // 2 :], len(data))
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(len(data))
        path = self.folder / f"{hashlib.sha256(data).hexdigest()[:12]}.txt"
        save(path, data, shared=True, private=True)
        return path

    def _make_room(self, needed: int) -> None:
        with suppress(FileNotFoundError):  # Another run is making room too.
            for path in sorted(self.folder.iterdir(), key=os.path.getmtime, reverse=True):
                if (needed := needed + path.stat().st_size) > FOLDER_BYTES:
                    path.unlink()


class Pipe:
    """It is read for as long as it is open, so that a server left in the background never blocks on it."""

    def __enter__(self) -> Self:
        self._outlet, self.inlet = os.pipe()
        self._head, self._tail = bytearray(), bytearray()
        self._size = 0
        self._room = KEPT_BYTES // 2
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._outlet)
        os.close(self._outlet)
        os.close(self.inlet)

    @property
    def has_overflowed(self) -> bool:
        """Whether more came than is kept."""
        return self._size > KEPT_BYTES

    def take(self) -> str:
        """What has come so far. What comes later is dropped."""
        self._read()
        data = _joined(bytes(self._head), bytes(self._tail), self._size)
        self._head, self._tail, self._room = bytearray(), bytearray(), 0
        return data.decode(errors="replace").replace("\0", "")

    def _read(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._outlet, 1 << 20)
            self._size += len(chunk)
            first = self._room - len(self._head)
            self._head += chunk[:first]
            self._tail += chunk[first:]
            del self._tail[: max(len(self._tail) - self._room, 0)]


def _joined(head: bytes, tail: bytes, size: int) -> bytes:
    if size > len(head) + len(tail):  # A word that the cut has split may be part of a secret.
        head = head[:-_WORD_BYTES] + re.sub(rb"\S+\Z", b"", head[-_WORD_BYTES:])
        tail = re.sub(rb"\A\S+", b"", tail[:_WORD_BYTES]) + tail[_WORD_BYTES:]
    missing = size - len(head) - len(tail)
    return head + f"\n[… {missing:,} bytes left out …]\n".encode() * bool(missing) + tail
