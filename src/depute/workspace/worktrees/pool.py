"""A run's pool of worktrees. They are kept outside the user's tree and reused, because checkout and setup are slow."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import chain, count, zip_longest
from pathlib import Path
from typing import Literal

from depute.concurrency import Explain, explained, in_thread, say_nothing, stop
from depute.config import Settings
from depute.workspace import locks, untracked, worktree_links
from depute.workspace.git import GitError
from depute.workspace.location import Location
from depute.workspace.processes.shell import Completed
from depute.workspace.worktree_state import WorktreeState
from depute.workspace.worktrees import warm
from depute.workspace.worktrees.worktree import Worktree, slot_of

Use = Literal["agent", "check"]
"""Checks never run in a worktree that an agent has touched, so nothing it left behind can turn them green."""


LONGEST_QUEUE_SECONDS = 120


class Pool:
    """Lends a run's worktrees, and makes a new one when none is free."""

    def __init__(
        self,
        location: Location,
        run: str,
        settings: Settings,
        *,
        keeps_warm: bool = False,
        explain: Explain = say_nothing,
    ) -> None:
        """With `keeps_warm`, the pool takes over earlier works' set-up worktrees, and leaves its own for the next."""
        self.folder = location.worktrees_folder / run
        self._location = location
        self._settings = settings
        self._keeps_warm = keeps_warm and bool(settings.workspace.setup)
        self._explain = explain
        self.worktrees = [self._open(folder) for folder in members(location).get(run, {})]
        self._in_use: set[Worktree] = set()
        self._warming: list[asyncio.Task[Completed | None]] = []

    @asynccontextmanager
    async def borrow(self, use: Use, commit: str, owner: str | None = None) -> AsyncIterator[Worktree]:
        """A clean worktree at `commit`, or the one assigned to `owner`, as it was left."""
        worktree = self._owned_by(owner) or await self._available(use)
        self._in_use.add(worktree)
        try:
            if worktree.owner is None:
                async with explained(self._explain, f"git to check out {commit[:8]} in {worktree.folder.name}"):
                    await self._reset(worktree, commit)
            elif not worktree.exists:
                async with locks.lock(self.folder.parent):
                    await worktree.register_again(commit)
            async with worktree.held():
                yield worktree
        finally:
            await worktree.detach()
            self._in_use.remove(worktree)

    async def warm_up(self, use: Use, commit: str, patience: float) -> Completed | None:
        """Set a worktree up, and return any failure. After `patience` seconds, `setup` goes on in the background."""

        async def set_up() -> Completed | None:
            async with self.borrow(use, commit) as worktree:
                await worktree.prepare()
                return worktree.setup_failure

        self._warming.append(warming := asyncio.create_task(set_up()))
        await asyncio.wait([warming], timeout=patience)
        return warming.result() if warming.done() else None

    async def stop_warming(self) -> None:
        await stop(*self._warming)

    def release(self, owner: str) -> None:
        """Free the owner's worktree for reuse. Call this only after the owner's files are saved."""
        if worktree := self._owned_by(owner):
            worktree.assign(None)

    async def remove(self, *, even_owned: bool) -> None:
        """Give up the worktrees. Those that are set up may be kept for the next work, and the rest are deleted."""
        await self.stop_warming()
        leaving = [each for each in self.worktrees if even_owned or each.owner is None]
        if self._keeps_warm:
            async with explained(self._explain, "its worktrees to be put by for the next work"):
                await self._keep_warm([each for each in leaving if each.is_set_up and not each.is_watched])
        trash = self.folder.with_name(f"deleting-{uuid.uuid4().hex}")
        await self.discard([each for each in leaving if each in self.worktrees], trash)
        await in_thread(warm.delete_soon, trash)

    async def discard(self, worktrees: list[Worktree], trash: Path | None = None) -> None:
        """Remove these, and with the last worktree in a pool's folder that folder too."""
        if not self.worktrees and not self.folder.exists():
            return
        async with locks.lock(self.folder.parent):
            for worktree in worktrees:
                await worktree.remove(trash=trash)
                self.worktrees.remove(worktree)
            for folder in {self.folder, *(each.folder.parent for each in worktrees)}:
                if not folders_in(folder):
                    with suppress(OSError):
                        untracked.delete_folder(folder)
            forget_deleted(self._location)

    async def _keep_warm(self, worktrees: list[Worktree]) -> None:
        """Hand worktrees to the warm pool while it has room: first one for checks, then one for agents, and so on."""
        by_use = ([each for each in worktrees if each.folder.name.startswith(use)] for use in ("check", "agent"))
        for worktree in filter(None, chain(*zip_longest(*by_use))):
            if len(members(self._location).get(warm.POOL, {})) >= warm.MOST or not (
                worktree.exists and warm.is_recent(worktree)
            ):
                continue
            with suppress(OSError):
                size = await in_thread(warm.megabytes_if_untouched, worktree)
                async with locks.lock(self.folder.parent):
                    taken = sum(state.megabytes for state in members(self._location).get(warm.POOL, {}).values())
                    if size is not None and taken + size < self._settings.limits.warm_megabytes:
                        worktree.hand_to(warm.POOL, size)
                        self.worktrees.remove(worktree)

    def _open(self, folder: Path) -> Worktree:
        worktree = Worktree(folder, self._location, self._settings)
        worktree.explain = self._explain
        return worktree

    def _owned_by(self, owner: str | None) -> Worktree | None:
        return next((worktree for worktree in self.worktrees if owner and worktree.owner == owner), None)

    async def _available(self, use: Use) -> Worktree:
        if found := self._free(use) or await self._from_warm(use):
            return found
        # A new worktree costs a `setup`, so a check waits about that long for one that is set up already.
        seconds = max(
            (each.setup_seconds for each in self.worktrees if each.folder.name.startswith("check")), default=0
        )
        deadline = time.monotonic() + min(seconds, LONGEST_QUEUE_SECONDS)
        while not (found := self._free(use)) and use == "check" and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        return found or await self._add(use)

    def _free(self, use: Use) -> Worktree | None:
        # A worktree that was deleted along with its state file has lost its slot, which another run may have taken.
        self.worktrees = [each for each in self.worktrees if each.has_slot or each in self._in_use]
        idle = (each for each in self.worktrees if each not in self._in_use and each.owner is None)
        return max(
            (each for each in idle if each.folder.name.startswith(use)), key=lambda each: each.is_set_up, default=None
        )

    async def _from_warm(self, use: Use) -> Worktree | None:
        if not self._keeps_warm:
            return None
        async with locks.lock(self.folder.parent):
            for folder in members(self._location).get(warm.POOL, {}):
                if not folder.name.startswith(use):
                    continue
                worktree = self._open(folder)
                if not (worktree.exists and warm.is_recent(worktree)):
                    await worktree.remove(keep_slot=True)
                worktree.hand_to(self.folder.name)
                self.worktrees.append(worktree)
                return worktree
        return None

    async def _add(self, use: Use) -> Worktree:
        """Add a worktree in the lowest slot that no worktree of the project has, in any run.

        It keeps that slot for life.
        """
        project = self.folder.parent
        async with locks.lock(project):
            taken = {slot_of(folder) for pool in project.iterdir() for folder in folders_in(pool)}
            slot = next(number for number in count(1) if number not in taken)
            worktree = self._open(self.folder / f"{use}-{slot}")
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


def members(location: Location) -> dict[str, dict[Path, WorktreeState]]:
    """The project's worktrees with their states, by the name of the pool that each belongs to."""
    found: dict[str, dict[Path, WorktreeState]] = {}
    for folder in sorted(folder for pool in location.worktrees_folder.glob("*/") for folder in folders_in(pool)):
        state = WorktreeState.load(folder.with_suffix(".json"))
        found.setdefault(state.pool or folder.parent.name, {})[folder] = state
    return found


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
    try:
        named = [path.with_suffix("") for path in pool.glob("*-*") if path.suffix in ("", ".json")]
    except FileNotFoundError:  # Another process has just deleted the pool.
        return set()
    return {path for path in named if path.name.rpartition("-")[2].isdecimal()}
