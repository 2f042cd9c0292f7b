"""A work's side of the forge: its branch and its pull request there."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from depute.errors import Paused
from depute.forges import markup
from depute.forges.forge import Forge, Issue, Uncertain
from depute.text import one_line
from depute.workspace.git import Git
from depute.workspace.location import Location

T = TypeVar("T")

PAUSES = (1, 3, 10)


async def once(find: Callable[[], Awaitable[T | None]], make: Callable[[], Awaitable[T]]) -> T:
    """Look before making it: a crash or a lost reply may hide that it has been made."""
    for pause in PAUSES:
        try:
            return await find() or await make()
        except Uncertain:
            await asyncio.sleep(pause)
    return await find() or await make()


class Remote:
    def __init__(self, forge: Forge, location: Location, branch: str = "") -> None:
        self.forge = forge
        self.updates = 0
        """How often the branch has had to catch up before a merge."""
        self._branch = branch
        self._git = Git(location.root, forge.git_environment())

    async def tip(self, branch: str) -> str | None:
        listed = await self._reach("ls-remote", self.forge.address.git_url, f"refs/heads/{branch}")
        return next((line.split()[0] for line in listed.splitlines() if line.endswith(f"\trefs/heads/{branch}")), None)

    async def fetch(self, branch: str) -> str | None:
        """The branch's tip on the forge, with its history made available here. No ref of the user's changes."""
        tip = await self.tip(branch)
        if tip and not await self._git.succeeds("rev-list", "--quiet", "--objects", tip, "--not", "--all"):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            await self._reach("fetch", *options, self.forge.address.git_url, f"refs/heads/{branch}")
        return tip

    async def push(self, commit: str, over: str | None) -> bool:
        """Never by force. False if someone has pushed since the branch was seen at `over`."""
        target = f"{commit}:refs/heads/{self._branch}"
        try:
            await self._reach("push", "--quiet", "--no-follow-tags", self.forge.address.git_url, target)
        except Paused:
            if await self.tip(self._branch) == over:
                raise
            return False
        return True

    async def still_stands(self, pull: int, head: str) -> bool:
        """Whether the pull request is open, at this commit. Git knows of a push before the API does."""
        return (await self.forge.pull(pull)).state == "open" and await self.tip(self._branch) == head

    async def sub_issues(self, parent: int) -> list[tuple[Issue, dict[str, str]]]:
        made = markup.find_marked(await self.forge.own_issues(after=parent), await self.forge.me(), "sub-issue")
        return [(issue, marker) for issue, marker in made if marker.get("parent") == str(parent)]

    async def _reach(self, *args: str) -> str:
        done = await self._git.run_remote(*args)
        if done.code:
            raise Paused(f"git could not {args[0]} {self.forge.address.git_url}: {one_line(done.complaint, 500)}")
        return done.stdout
