"""Writing and removing documents without destroying what a person has typed into them."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from depute.atomic_write import make_private, names_beside, save
from depute.pipeline.documents.paths import works_folder
from depute.text import strip_controls, visible
from depute.workspace import locks

_STAMPS = ".written"
"""The folder with the hashes of each document's last two versions.

A crash may have kept the later from being written.
"""


class DocumentFiles:
    """Writes the generated documents, and detects edits. A document is named by its path, as in `WORK-01/PLAN.md`."""

    def __init__(self, root: Path) -> None:
        self.folder = works_folder(root)

    def write(self, name: str, content: str) -> None:
        """Write a document. An edited one stays until there is new content to write, and is then set aside."""
        path, data = self.folder / name, strip_controls(content).encode()
        with self._alone():
            present, known, new = _read(path), self._stamps(name), _digest(data)
            if not present or _digest(present) in (*known, new) or (not known and _is_part_of(present, data)):
                self._replace(name, present, data)
            elif not known:
                self._stamp(name, new)  # With no hash recorded, treat the file from here on as an edit of this version.
            elif known[-1] != new:
                self.set_aside(name)
                self._replace(name, None, data)

    def remove(self, name: str) -> None:
        """Remove a document that depute wrote. An edited one is set aside, and one that depute never wrote stays."""
        with self._alone():
            if self.is_edited(name):
                self.set_aside(name)
            elif self._stamps(name):
                (self.folder / name).unlink(missing_ok=True)
            (self.folder / _STAMPS / name).unlink(missing_ok=True)

    def set_aside(self, name: str, word: str = "edited") -> Path:
        """Rename the document, as to `PLAN.edited.md`, and return its new path."""
        path = self.folder / name
        return path.rename(next(other for other in names_beside(path, word) if not os.path.lexists(other)))

    def is_edited(self, name: str) -> bool:
        known, present = self._stamps(name), _read(self.folder / name)
        return bool(known and present) and _digest(present or b"") not in known

    def edited(self, run: str) -> list[str]:
        """The documents of a work that hold an edit."""
        return [name for name in self._stamped(run) if self.is_edited(name)]

    def set_aside_in(self, run: str) -> list[str]:
        """The edited documents that have been set aside, both the work's and the list of works."""
        found = [*self.folder.glob("*.edited*"), *(self.folder / run).rglob("*.edited*")]
        return sorted(str(path.relative_to(self.folder)) for path in found if not path.name.startswith("."))

    def knows(self, run: str) -> bool:
        """Whether any document of the work has its hash recorded."""
        return (self.folder / _STAMPS / run).is_dir()

    def _replace(self, name: str, present: bytes | None, data: bytes) -> None:
        if present != data or self._stamps(name)[-1:] != [_digest(data)]:
            self._stamp(name, _digest(present or data), _digest(data))
            save(self.folder / name, data, private=True)

    def _stamped(self, run: str) -> list[str]:
        stamps = self.folder / _STAMPS
        return sorted(str(path.relative_to(stamps)) for path in (stamps / run).rglob("[!.]*.*"))

    def _stamps(self, name: str) -> list[str]:
        return (_read(self.folder / _STAMPS / name) or b"").decode(errors="replace").split()

    def _stamp(self, name: str, *digests: str) -> None:
        save(self.folder / _STAMPS / name, " ".join(digests).encode(), private=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Lock the folder.

        Otherwise another process's write, seen between its hash and its file, would look like an edit.
        """
        make_private(self.folder)
        with locks.lock_briefly(self.folder):
            yield


def lines_of(data: bytes) -> list[str]:
    """A document's lines, less what editors change by themselves: a BOM, line endings and trailing white space."""
    return [line.rstrip() for line in re.split(r"\r\n?|\n", visible(data.decode(errors="replace")).rstrip())]


def _digest(data: bytes) -> str:
    return hashlib.sha256("\n".join(lines_of(data)).encode()).hexdigest()


def _is_part_of(present: bytes, new: bytes) -> bool:
    return set(lines_of(present)) <= set(lines_of(new))


def _read(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return None
