"""Bounds a command's output: a model gets its head and tail, and can read the whole from a file."""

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
"""The most that is kept of one command's output: half from its start and half from its end."""
FOLDER_BYTES = 256_000_000
"""The most that all of a project's output files may take. The oldest are deleted first."""

_WORD_BYTES = 200


@dataclass(frozen=True)
class Outputs:
    """The folder in which long outputs are kept whole, beside the files that a person has attached."""

    folder: Path

    def shorten(self, text: str, limit: int = SHOWN_CHARACTERS) -> str:
        """Clip masked text, and name the file that has all of it.

        The name comes last, so that a later clip keeps it.
        """
        if len(text) <= limit:
            return text
        try:
            where = f"is in {self._keep_output(text.encode(errors='replace'))}"
        except OSError as error:
            where = f"could not be kept: {error.strerror}"
        return f"{clip(text, limit).rstrip()}\n[The whole output {where}]\n"

    def whole(self, shortened: str) -> str:
        """The text that `shorten` was given, or as much of it as is still kept."""
        # Only a name in this folder is taken, because a command can print a line like this itself.
        if named := re.search(r"\[The whole output is in .*/([0-9a-f]{12}\.txt)]\n\Z", shortened):
            with suppress(OSError):
                return (self.folder / named[1]).read_text(encoding="utf-8", errors="replace")
        return shortened

    def _keep_output(self, data: bytes) -> Path:
        # A command's output has been cut by `Pipe` already, and is over only by the line that says so.
        if len(data) > KEPT_BYTES + 100:
            data = _joined(data[: KEPT_BYTES // 2], data[-KEPT_BYTES // 2 :], len(data))
        return self.keep(data, ".txt")

    def keep(self, data: bytes, suffix: str) -> Path:
        """Store a file where every agent can read it, and return its path."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_room(len(data))
        path = self.folder / f"{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
        save(path, data, shared=True, private=True)
        return path

    def _make_room(self, needed: int) -> None:
        with suppress(FileNotFoundError):  # Another run is making room too.
            for path in sorted(self.folder.iterdir(), key=os.path.getmtime, reverse=True):
                if (needed := needed + path.stat().st_size) > FOLDER_BYTES:
                    path.unlink()


class Pipe:
    """Collects a command's output. It is read until it closes, so that a background server never blocks on it."""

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
        """Return the output so far. Later output is dropped."""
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
    if size <= len(head) + len(tail):
        return head + tail
    # Drop any word that the cut has split: it may be part of a secret, which would not be masked.
    head = head[:-_WORD_BYTES] + re.sub(rb"\S+\Z", b"", head[-_WORD_BYTES:])
    tail = re.sub(rb"\A\S+", b"", tail[:_WORD_BYTES]) + tail[_WORD_BYTES:]
    return head + f"\n[… {size - len(head) - len(tail):,} bytes left out …]\n".encode() + tail
