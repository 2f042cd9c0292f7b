"""A run's worktrees, kept outside the user's tree and used again, because checking out and setting up are slow."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

import platformdirs

from depute.config import Settings
from depute.workspace.git import GitError
from depute.workspace.location import Location
from depute.workspace.worktree import Worktree

Use = Literal["agent", "check"]
"""Checks never run in a worktree that an agent has touched, so nothing it left behind can turn them green."""


class Pool:
    def __init__(self, location: Location, run: str, settings: Settings) -> None:
        project = hashlib.sha256(os.fsencode(location.journal_folder)).hexdigest()[:12]
        self.folder = platformdirs.user_state_path("depute") / "worktrees" / project / run
        self._location = location
        self._git_dir = location.git_dir
        self._settings = settings
        self._all = [self._worktree(file.stem) for file in sorted(self.folder.glob("*.json"))]
        self._in_use: set[Worktree] = set()
        # Concurrent "worktree add" calls race for .git/config.lock.
        self._adding = asyncio.Lock()

    @asynccontextmanager
    async def borrow(self, use: Use, commit: str, owner: str | None = None) -> AsyncIterator[Worktree]:
        """A clean worktree at `commit`, or the one assigned to `owner`, as it was left."""
        worktree = self._owned_by(owner) or self._free(use)
        self._in_use.add(worktree)
        try:
            if worktree.owner is None:
                await self._reset(worktree, commit)
            yield worktree
        finally:
            await worktree.detach()
            self._in_use.remove(worktree)

    def release(self, owner: str) -> None:
        """Call once the owner's work is saved."""
        if worktree := self._owned_by(owner):
            worktree.assign(None)

    async def remove(self, *, even_owned: bool) -> None:
        for worktree in list(self._all):
            if even_owned or worktree.owner is None:
                await worktree.remove()
                self._all.remove(worktree)
        if not self._all:
            shutil.rmtree(self.folder, ignore_errors=True)
            self._forget_deleted()

    def _forget_deleted(self) -> None:
        """Git's records of our worktrees that someone deleted. `git worktree prune` would take the user's too."""
        for record in self._git_dir.glob("worktrees/*/gitdir") if self._git_dir else ():
            with suppress(FileNotFoundError):  # Another run is removing its own.
                if Path(os.fsdecode(record.read_bytes())).is_relative_to(self.folder.resolve()):
                    shutil.rmtree(record.parent)

    def _owned_by(self, owner: str | None) -> Worktree | None:
        return next((worktree for worktree in self._all if owner and worktree.owner == owner), None)

    def _free(self, use: Use) -> Worktree:
        for worktree in self._all:
            if worktree.folder.name.startswith(use) and worktree not in self._in_use and worktree.owner is None:
                return worktree
        slot = max((_slot(worktree.folder.name) for worktree in self._all), default=0) + 1
        self._all.append(self._worktree(f"{use}-{slot}"))
        return self._all[-1]

    def _worktree(self, name: str) -> Worktree:
        return Worktree(self.folder / name, _slot(name), self._location, self._settings)

    async def _reset(self, worktree: Worktree, commit: str) -> None:
        if worktree.exists and Path(worktree.folder, ".git").is_file():
            try:
                await worktree.reset(commit)
                return
            except GitError:
                pass  # An agent can leave it in any state. It holds nothing unsaved, so it is made anew.
        async with self._adding:
            await worktree.create(commit)
        await worktree.reset(commit)


def _slot(name: str) -> int:
    return int(name.rpartition("-")[2])
