"""Keeps a sandboxed program's copy of a login in step with the user's own file.

Codex saves a renewed token by renaming a new file over the old one, which fails on a file that is mounted. The old
token is spent by then, so the user would be logged out. So Codex gets a copy, and the newer file replaces the other.
"""

import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from depute.atomic_write import save
from depute.concurrency import alongside

_POLL_SECONDS = 0.2
_MOST_BYTES = 1_000_000

_users: Counter[Path] = Counter()
"""How many turns are using each copy."""


@asynccontextmanager
async def kept_in_step(copies: Mapping[Path, Path]) -> AsyncIterator[None]:
    """Keep a copy of each login at the path that it maps to, for the length of the block."""

    def reconcile() -> None:
        for login, copy in copies.items():
            with suppress(OSError, ValueError):  # A command has spoilt the copy, or a program is writing a file.
                _take_back(login, copy)
            with suppress(OSError):
                _hand_out(login, copy)

    async def watch() -> None:
        while copies:
            await asyncio.sleep(_POLL_SECONDS)
            reconcile()

    reconcile()
    _users.update(copies.values())
    try:
        async with alongside(watch()):
            yield
    finally:
        reconcile()
        _users.subtract(copies.values())
        for login, copy in copies.items():
            with suppress(OSError):  # A copy that could not be taken back may hold the only token that works.
                if not _users[copy] and (not login.exists() or copy.lstat().st_mtime_ns <= login.stat().st_mtime_ns):
                    copy.unlink()


def _take_back(login: Path, copy: Path) -> None:
    # Commands can write in the copy's folder, so follow no link, wait on no pipe, and trust no date in the future.
    with os.fdopen(os.open(copy, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        modified = os.fstat(file.fileno()).st_mtime_ns
        if login.stat().st_mtime_ns < modified <= time.time_ns():
            content = file.read(_MOST_BYTES) or b""
            if isinstance(json.loads(content), dict):
                save(login.resolve(), content, shared=True, durable=True, private=True)
                os.utime(login, ns=(modified, modified))


def _hand_out(login: Path, copy: Path) -> None:
    modified = login.stat().st_mtime_ns
    if os.path.lexists(copy) and modified <= copy.lstat().st_mtime_ns <= max(time.time_ns(), modified):
        return
    for folder in (copy.parent.parent, copy.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = copy.parent.with_name(f"login-{os.getpid()}")  # No command can reach it there.
    save(draft, login.read_bytes(), private=True)
    os.utime(draft, ns=(modified, modified))
    draft.replace(copy)
