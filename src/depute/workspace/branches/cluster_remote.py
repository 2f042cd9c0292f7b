"""The git remote through which a cluster's hosts, which share no disk, hand each other commits."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from depute.errors import Paused
from depute.text import one_line
from depute.workspace import lfs, locks
from depute.workspace.git import Git
from depute.workspace.git_process import Output
from depute.workspace.location import Location

_BASES = "refs/depute/bases"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")


@dataclass(frozen=True)
class ClusterRemote:
    """Pushes to and fetches from the remote in `[cluster]`. If the remote fails, the run pauses."""

    location: Location
    remote: str

    @classmethod
    def of(cls, location: Location) -> "ClusterRemote | None":
        return cls(location, location.cluster.remote) if location.cluster else None

    @property
    def name(self) -> str:
        return _without_login(self.remote)

    async def refs(self, *patterns: str) -> list[str]:
        return self._require(await self._reach("ls-remote", "--", self.remote, *patterns)).split()[1::2]

    async def share(self, *commits: str) -> None:
        """Push commits that a work or a row is to start from."""
        await self.push(*(f"{commit}:{_BASES}/{commit}" for commit in set(commits)))

    async def push(self, *refspecs: str) -> None:
        for commit, ref in dict(each.lstrip("+").split(":") for each in refspecs).items():
            await self._upload_lfs_files(commit, ref)
        self._require(await self._reach(*_PUSH, "--", self.remote, *refspecs))

    async def swap(self, ref: str, old: str, new: str) -> bool:
        """Move a ref from `old` to `new`. An empty `old` creates the ref. Return False if the ref is not at `old`."""
        await self._upload_lfs_files(new, ref, old)
        pushed = await self._reach(*_PUSH, f"--force-with-lease={ref}:{old}", "--", self.remote, f"{new}:{ref}")
        if pushed.code and "stale info" in pushed.stdout:
            if old and not await self.refs(ref):
                raise Paused(f"{ref} has been deleted on {self.name}. Resume, and it is put back.")
            return False
        self._require(pushed)
        return True

    async def fetch_saved(self, run: str) -> None:
        self._require(await self._fetch(*(f"+{each}/*:{each}/*" for each in (_BASES, f"refs/depute/{run}"))))

    async def fetch_branch(self, ref: str, *, force: bool) -> str:
        """Fetch a branch, and return git's complaint if that fails. Without `force`, local commits are never lost."""
        if not await self.refs(ref):
            return ""
        fetched = await self._fetch(f"+{ref}:{ref}" if force else f"{ref}:{ref}")
        return one_line(fetched.complaint, 300) if fetched.code else ""

    def alone(self) -> AbstractAsyncContextManager[int]:
        """A lock to hold while changing local refs, because a fetch at the same time would race for git's ref locks."""
        return locks.lock(self.location.journal_folder / "fetching")

    async def _upload_lfs_files(self, commit: str, ref: str, known: str = "") -> None:
        if failed := await lfs.upload(Git(self.location.root), self.remote, commit, ref, known):
            self._require(failed)

    async def _fetch(self, *refspecs: str) -> Output:
        async with self.alone():
            return await self._reach(*_FETCH, "--", self.remote, *refspecs)

    async def _reach(self, *args: str) -> Output:
        return await Git(self.location.root).run_remote(*args)

    def _require(self, done: Output) -> str:
        if done.code:
            cause = one_line(f"{done.complaint} {done.stdout}", 400)
            raise Paused(_without_login(f"The cluster's git remote, {self.remote}, fails: {cause}"))
        return done.stdout


def _without_login(text: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", text)
