"""A run's pool of worktrees. They are kept outside the user's tree and reused, because checkout and setup are slow."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal

from depute.config import Settings
from depute.workspace import locks, worktree_links
from depute.workspace.git import GitError
from depute.workspace.location import Location
from depute.workspace.worktrees.worktree import Worktree, slot_of

Use = Literal["agent", "check"]
"""Checks never run in a worktree that an agent has touched, so nothing it left behind can turn them green."""


class Pool:
    """Lends a run's worktrees, and makes a new one when none is free."""

    def __init__(self, location: Location, run: str, settings: Settings) -> None:
        self.folder = location.worktrees_folder / run
        self._location = location
        self._settings = settings
        self.worktrees = [Worktree(folder, location, settings) for folder in sorted(folders_in(self.folder))]
        self._in_use: set[Worktree] = set()

    @asynccontextmanager
    async def borrow(self, use: Use, commit: str, owner: str | None = None) -> AsyncIterator[Worktree]:
        """A clean worktree at `commit`, or the one assigned to `owner`, as it was left."""
        worktree = self._owned_by(owner) or self._free(use) or await self._add(use)
        self._in_use.add(worktree)
        try:
            if worktree.owner is None:
                await self._reset(worktree, commit)
            elif not worktree.exists:
                async with locks.lock(self.folder.parent):
                    await worktree.register_again(commit)
            async with worktree.held():
                yield worktree
        finally:
            await worktree.detach()
            self._in_use.remove(worktree)

    def release(self, owner: str) -> None:
        """Free the owner's worktree for reuse. Call this only after the owner's files are saved."""
        if worktree := self._owned_by(owner):
            worktree.assign(None)

    async def remove(self, *, even_owned: bool) -> None:
        await self.discard([each for each in self.worktrees if even_owned or each.owner is None])

    async def discard(self, worktrees: list[Worktree]) -> None:
        """Remove these, and with the last of them the pool's own folder."""
        if not self.worktrees and not self.folder.exists():
            return
        async with locks.lock(self.folder.parent):
            for worktree in worktrees:
                await worktree.remove()
                self.worktrees.remove(worktree)
            if not folders_in(self.folder):
                shutil.rmtree(self.folder, ignore_errors=True)
            forget_deleted(self._location)

    def _owned_by(self, owner: str | None) -> Worktree | None:
        return next((worktree for worktree in self.worktrees if owner and worktree.owner == owner), None)

    def _free(self, use: Use) -> Worktree | None:
        # A worktree that was deleted along with its state file has lost its slot, which another run may have taken.
        self.worktrees = [each for each in self.worktrees if each.has_slot or each in self._in_use]
        idle = (each for each in self.worktrees if each not in self._in_use and each.owner is None)
        return next((each for each in idle if each.folder.name.startswith(use)), None)

    async def _add(self, use: Use) -> Worktree:
        """Add a worktree in the lowest slot that no worktree of the project has, in any run.

        It keeps that slot for life.
        """
        project = self.folder.parent
        async with locks.lock(project):
            taken = {slot_of(folder) for pool in project.iterdir() for folder in folders_in(pool)}
            slot = next(number for number in count(1) if number not in taken)
            worktree = Worktree(self.folder / f"{use}-{slot}", self._location, self._settings)
            worktree.assign(None)
        self.worktrees.append(worktree)
        return worktree

    async def _reset(self, worktree: Worktree, commit: str) -> None:
        # A reset would leave what an agent has added inside a submodule, or among what `setup` made.
        if worktree.exists and Path(worktree.folder, ".git").is_file() and not worktree.is_watched:
            # An agent can leave a worktree in any state. This one holds nothing unsaved, so on failure it is made anew.
            with suppress(GitError, OSError):
                return await worktree.reset(commit)
        # "worktree add" reads the records of all the others, and fails on one that is half written.
        async with locks.lock(self.folder.parent):
            await worktree.create(commit)
        async with worktree.held():
            return await worktree.reset(commit)


def forget_deleted(location: Location) -> None:
    """Drop git's records of depute's deleted worktrees. `git worktree prune` would drop the user's too."""
    if location.git_dir is None:
        return
    for link in worktree_links.links(location.git_dir, location.worktrees_folder.parent):
        with suppress(FileNotFoundError):
            if not link.folder.exists():
                link.drop()


def folders_in(pool: Path) -> set[Path]:
    """The paths of a pool's worktrees that have a folder, a state file, or both."""
    named = (path.with_suffix("") for path in pool.glob("*-*") if path.suffix in ("", ".json"))
    return {path for path in named if path.name.rpartition("-")[2].isdecimal()}
