"""Locks between depute's processes. The system frees them when their holder dies."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 0.01


@contextmanager
def try_lock(folder: Path) -> Iterator[int | None]:
    """Try to lock a folder. Yield its descriptor, or None if another process holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor if _take(descriptor) else None
    finally:
        os.close(descriptor)


@asynccontextmanager
async def lock(folder: Path) -> AsyncIterator[int]:
    """Waits for the lock on a folder, which is made if it is missing."""
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with try_lock(folder) as descriptor:
            if descriptor is not None and still_there(descriptor, folder):
                yield descriptor
                return
        await asyncio.sleep(POLL_SECONDS)


@contextmanager
def lock_briefly(folder: Path) -> Iterator[None]:
    """Blocks until it has the lock on a folder. Nothing may be awaited while it is held."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # A checkout may be on a file system that has no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def still_there(descriptor: int, folder: Path) -> bool:
    """False if the folder was deleted, even if another has been made in its place."""
    return folder.is_dir() and os.path.samestat(os.fstat(descriptor), folder.stat())


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
