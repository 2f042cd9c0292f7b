"""Writing a file whole or not at all, so that no crash or full disk leaves half of one."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path


def save(path: Path, data: bytes, *, shared: bool = False, durable: bool = False, private: bool = False) -> None:
    """Replace a file's content atomically. A file that exists keeps its mode.

    Pass `shared` if others may write the file at the same time, `durable` if it must survive a power cut, and `private`
    if only its owner may read a new file.
    """
    # A lone writer always uses the same name for its draft, and so removes any that a crash has left.
    draft = path.with_name(f".{path.name[:100]}.{threading.get_native_id() if shared else 'depute'}")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "wb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def make_private(folder: Path) -> None:
    """Make a folder that only its owner can enter, as the journal's is, and that git ignores."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # Some file systems have no modes.
            folder.chmod(0o700)
    if not (folder / ".gitignore").exists():
        save(folder / ".gitignore", b"*\n", shared=True, private=True)


def names_beside(path: Path, word: str) -> Iterator[Path]:
    """Names for another version of a file: `PLAN.word.md`, `PLAN.word-2.md` and so on."""
    for number in count(1):
        yield path.with_stem(f"{path.stem}.{word}" if number == 1 else f"{path.stem}.{word}-{number}")
