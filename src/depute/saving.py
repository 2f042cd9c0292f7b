"""Writing a file whole or not at all, so that no crash or full disk leaves half of one."""

import os
import shutil
import threading
from pathlib import Path


def save(path: Path, data: bytes, *, shared: bool = False, durable: bool = False) -> None:
    """`shared` if others may be writing it too, and `durable` if it must outlast a power cut."""
    # A lone writer reuses one name, and so clears away the draft that a crash has left.
    draft = path.with_name(f".{path.name[:100]}.{threading.get_native_id() if shared else 'depute'}")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def hide_from_git(folder: Path) -> None:
    """Make a folder that ignores itself."""
    if not (folder / ".gitignore").exists():
        save(folder / ".gitignore", b"*\n", shared=True)
