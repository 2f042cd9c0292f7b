"""A work's branch and pull request on the forge."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from depute.errors import Paused
from depute.forges import markup
from depute.forges.forge import Forge, Issue, Uncertain
from depute.text import one_line
from depute.workspace import lfs
from depute.workspace.git import Git
from depute.workspace.location import Location

T = TypeVar("T")

_RETRY_DELAYS = (1, 3, 10)
_STRANGER_SECONDS = 600


async def once(find: Callable[[], Awaitable[T | None]], make: Callable[[], Awaitable[T]]) -> T:
    """Return what `find` finds, or else call `make`.

    A crash or a lost reply may hide that `make` has already worked, so `find` is called before every try.
    """
    for delay in _RETRY_DELAYS:
        try:
            return await find() or await make()
        except Uncertain:
            await asyncio.sleep(delay)
    return await find() or await make()


class Remote:
    """A work's access to the forge: the API as `forge`, and git operations on the forge's branches."""

    def __init__(self, forge: Forge, location: Location, branch: str = "") -> None:
        self.forge = forge
        self._branch = branch
        self._git = Git(location.root, forge.git_environment())
        self._strangers: dict[str, float] = {}

    async def tip(self, branch: str) -> str | None:
        """Return the commit at the tip of a branch on the forge, or None if there is no such branch."""
        listed = await self._run_git("ls-remote", self.forge.address.git_url, f"refs/heads/{branch}")
        return next((line.split()[0] for line in listed.splitlines() if line.endswith(f"\trefs/heads/{branch}")), None)

    async def fetch(self, branch: str) -> str | None:
        """Fetch a branch's commits from the forge, and return its tip. No local ref changes."""
        tip = await self.tip(branch)
        if tip and not await self._git.succeeds("rev-list", "--quiet", "--objects", tip, "--not", "--all"):
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            await self._run_git("fetch", *options, self.forge.address.git_url, f"refs/heads/{branch}")
        return tip

    async def push(self, commit: str, over: str | None, base: str = "") -> bool:
        """Push `commit` to the work's branch, without force. Return False if the branch has moved on from `over`."""
        url, ref = self.forge.address.git_url, f"refs/heads/{self._branch}"
        if failed := await lfs.upload(self._git, url, commit, ref, known=over or base):
            raise Paused(f"Git LFS could not upload its files to {url}: {one_line(failed.complaint, 500)}")
        try:
            await self._run_git("push", "--quiet", "--no-follow-tags", url, f"{commit}:{ref}")
        except Paused:
            if await self.tip(self._branch) == over:
                raise
            return False
        return True

    async def still_stands(self, pull: int, head: str) -> bool:
        """Whether the pull request is open and its branch is at `head`. Asks git, which sees a push before the API."""
        return (await self.forge.pull(pull)).state == "open" and await self.tip(self._branch) == head

    async def can_write(self, user: str) -> bool:
        """Whether a user may write. A no is remembered for a while, or each look would ask about every passer-by."""
        if time.monotonic() < self._strangers.get(user, 0):
            return False
        if not (may := await self.forge.can_write(user)):
            self._strangers[user] = time.monotonic() + _STRANGER_SECONDS
        return may

    async def sub_issues(self, parent: int) -> list[tuple[Issue, dict[str, str]]]:
        """List the sub-issues that depute opened for `parent`, each with its marker's payload."""
        made = markup.find_marked(await self.forge.own_issues(after=parent), await self.forge.me(), "sub-issue")
        return [(issue, marker) for issue, marker in made if marker.get("parent") == str(parent)]

    async def _run_git(self, *args: str) -> str:
        done = await self._git.run_remote(*args)
        if done.code:
            raise Paused(f"git could not {args[0]} {self.forge.address.git_url}: {one_line(done.complaint, 500)}")
        return done.stdout
