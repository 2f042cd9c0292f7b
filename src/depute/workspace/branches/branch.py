"""A work's branch, and the refs under `refs/depute/` that save every attempt, whether or not it landed."""

import hashlib
import io
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from depute.concurrency import to_its_end
from depute.errors import Paused
from depute.workspace.branches.cluster_remote import ClusterRemote
from depute.workspace.git import NOBODY, Git, literally, readable
from depute.workspace.location import Location
from depute.workspace.worktrees.worktree import Worktree

Fence = Callable[[], Awaitable[None]]
"""Raises if another process has taken over the run. It is called before any change that other hosts would see."""

_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")
_LARGE_BYTES = 1_000_000
_SHOWN_BYTES = 200_000
"""The most that any brief shows of a diff."""


@dataclass(frozen=True)
class Snapshot:
    """A change, saved as one commit on its base."""

    base: str
    commit: str
    tree: str
    patch: str
    """A hash of the changed lines, which survives a rebase. Empty when nothing changed."""


class Branch:
    """Reads and moves the branch `depute/WORK-01`, and saves and compares snapshots of the work's files."""

    def __init__(
        self, git: Git, run: str, cluster_remote: ClusterRemote | None = None, fence: Fence | None = None
    ) -> None:
        """With a `cluster_remote`, the refs on that remote are the real ones, and the local refs follow them."""
        self.git = git
        self.cluster_remote = cluster_remote
        self._run = run
        self._fence = fence
        self.name = f"depute/{run}"
        self._ref = f"refs/heads/{self.name}"
        self._saved = f"refs/depute/{run}"

    @classmethod
    def of(cls, location: Location, run: str, fence: Fence | None = None) -> Self:
        return cls(Git(location.root), run, ClusterRemote.of(location), fence)

    async def fetch(self, *, only_saved: bool = False, force: bool = False) -> None:
        """On a cluster, fetch the commits that other hosts have made."""
        if self.cluster_remote is None:
            return
        await self.cluster_remote.fetch_saved(self._run)
        if not only_saved and (complaint := await self.cluster_remote.fetch_branch(self._ref, force=force)):
            raise Paused(f"{self.name} here can't follow the cluster's. Push your commits, or leave it: {complaint}")

    async def create(self, commit: str) -> None:
        """Create the branch if it is missing. If only the cluster's remote lacks it, push it there again."""
        here = await self.tip_if_any() or ""
        if here and (self.cluster_remote is None or await self.cluster_remote.refs(self._ref)):
            return
        if here and not await self.git.is_ancestor(here, commit):
            commit = here
        if await self._swap("", commit):
            await self.git("update-ref", self._ref, commit, here)

    async def share(self, *commits: str) -> None:
        """On a cluster, push these commits so that the other hosts can fetch them."""
        if self.cluster_remote and commits:
            await self.cluster_remote.share(*commits)

    async def tip_if_any(self) -> str | None:
        return await self.git.resolve(self._ref)

    async def tip(self) -> str:
        if commit := await self.tip_if_any():
            return commit
        raise Paused(
            f"The branch {self.name} is gone. Put it back with `git branch {self.name} COMMIT`, "
            "naming the last commit that landed, or the one that the work started from."
        )

    async def tree(self, commit: str) -> str:
        return await self.git("rev-parse", f"{commit}^{{tree}}")

    async def trees_up_to(self, commit: str) -> list[str]:
        """The trees of this commit and of up to 499 before it, newest first."""
        return (
            await self.git("log", "--no-show-signature", "--first-parent", "-500", "--format=%T", commit, "--")
        ).split()

    async def holds(self, commit: str) -> bool:
        return await self.git.is_ancestor(commit, self._ref)

    async def files(self) -> list[str]:
        return await self.git.paths("ls-tree", "-r", "--name-only", await self.tip())

    async def read(self, commit: str, path: str) -> str | None:
        found = await self.git.try_run("cat-file", "blob", f"{commit}:{path}")
        return None if found.code else found.stdout

    async def read_all(self, commit: str, paths: Sequence[str]) -> dict[str, str]:
        """The text of each of these paths that is a file in the commit."""
        paths = [path for path in paths if "\n" not in path]
        asked = "".join(f"{commit}:{path}\n" for path in paths)
        answers = io.BytesIO(os.fsencode(await self.git("cat-file", "--batch", stdin=asked)) if paths else b"")
        texts: dict[str, str] = {}
        for path in paths:
            if found := re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n?", answers.readline()):
                content = answers.read(int(found[2]) + 1)[: int(found[2])]
                texts |= {path: os.fsdecode(content)} if found[1] == b"blob" else {}
        return texts

    async def advance(self, snapshot: Snapshot) -> bool:
        """Move the branch from the snapshot's base to its commit. False when it has moved elsewhere."""
        found = await self.git("for-each-ref", "--format=%(objectname) %(worktreepath)", self._ref)
        tip, _, checkout = found.partition(" ")
        if tip != snapshot.base:
            return False
        if checkout:
            raise Paused(
                f"{self.name} is checked out in {checkout}, and moving it would leave those files behind. "
                "Run `git switch --detach` there."
            )
        if not await self._swap(snapshot.base, snapshot.commit):
            return False
        await self.git("update-ref", "-m", "depute: land", self._ref, snapshot.commit, snapshot.base)
        return True

    async def _swap(self, old: str, new: str) -> bool:
        if self.cluster_remote is None:
            return True
        if self._fence:
            await self._fence()
        if await self.cluster_remote.swap(self._ref, old, new):
            return True
        await self.fetch(force=True)
        return False

    async def _keep(self, name: str, commit: str) -> None:
        """Save a commit under a ref: locally first, so that a network fault can't lose it."""
        async with self.cluster_remote.alone() if self.cluster_remote else nullcontext():
            await self.git("update-ref", "--create-reflog", self.saved_ref(name), commit)
        if self.cluster_remote:
            if self._fence:
                await self._fence()
            # A remote has no reflog, so the commit also gets a ref of its own, which stays when the named ref moves.
            await self.cluster_remote.push(
                *(f"+{commit}:{self.saved_ref(each)}" for each in (name, f"commits/{commit}"))
            )

    async def move(self, tip: str, commit: str) -> None:
        """Move the branch to a commit that no task made, and keep its old tip under a ref."""
        await self._keep(f"before/{commit[:12]}", tip)
        await self.advance(Snapshot(tip, commit, "", ""))

    async def squashed(self, commit: str, onto: str) -> str:
        """One commit with all the changes that `commit` has and `onto` lacks."""
        fork = await self.git("merge-base", commit, onto)
        return await self.git("commit-tree", "--no-gpg-sign", "-p", fork, "-m", "The work", f"{commit}^{{tree}}")

    async def inverse(self, commit: str) -> str:
        """A commit that undoes this one."""
        return await self.git("commit-tree", "--no-gpg-sign", "-p", commit, "-m", "Undo", f"{commit}~^{{tree}}")

    async def touched_by(self, commits: Sequence[str]) -> list[str]:
        return sorted({readable(path) for each in commits for path in await self.changed_paths(f"{each}~", each)})

    def saved_ref(self, name: str) -> str:
        return f"{self._saved}/{name}"

    async def save_files(self, name: str, worktree: Worktree, base: str) -> Snapshot:
        """Save the worktree's files as a snapshot. This finishes even if it is cancelled, so that no file is lost."""

        async def save() -> Snapshot:
            return await self.save_tree(name, await worktree.capture(base), base)

        return await to_its_end(save())

    async def save_tree(self, name: str, tree: str, base: str) -> Snapshot:
        commit = await self.git("commit-tree", "--no-gpg-sign", "-p", base, "-m", f"Saved by depute: {name}", tree)
        return await self.save(name, commit, tree, base)

    async def save(self, name: str, commit: str, tree: str, base: str) -> Snapshot:
        await self._keep(name, commit)
        lines, large = await self._patch_of_small_files(("--patch", "--binary", "--unified=0"), base, commit)
        lines += "".join(f"\n{entry} {path}" for path, entry in large.items())
        # Not `git patch-id`, which ignores white space, and white space can be meaning.
        changed = re.sub(r"(?m)^(index |@@ ).*$", "", lines).encode(errors="surrogateescape")
        return Snapshot(base, commit, tree, hashlib.sha256(changed).hexdigest()[:32] if lines else "")

    async def amended(self, snapshot: Snapshot, reverted: Sequence[str], written: Mapping[str, str | None]) -> Snapshot:
        """A copy of the snapshot, for checks only, with the `reverted` paths as on its base and the `written` ones
        replaced.

        A written path whose text is None is deleted.
        """
        texts = {path: text for path, text in written.items() if text is not None}
        with tempfile.TemporaryDirectory() as folder:
            git = Git(self.git.folder, {"GIT_INDEX_FILE": f"{folder}/index"})
            await git("-c", "core.sparseCheckout=false", "read-tree", snapshot.commit)
            gone = [f"0 {'0' * len(snapshot.tree)}\t{path}" for path in [*reverted, *written]]
            old = await git.paths("ls-tree", "-r", snapshot.base, "--", *literally(reverted)) if reverted else []
            new = await self._entries(snapshot.commit, texts, Path(folder)) if texts else []
            await git("update-index", "--replace", "-z", "--index-info", stdin="\0".join([*gone, *old, *new, ""]))
            tree = await git("write-tree")
        commit = await self.git(*NOBODY, "commit-tree", "--no-gpg-sign", "-p", snapshot.base, "-m", "For checks", tree)
        return replace(snapshot, commit=commit, tree=tree)

    async def _entries(self, commit: str, texts: Mapping[str, str], scratch: Path) -> list[str]:
        """Store these texts as blobs, and return their index entries.

        A file that is executable in `commit` stays so.
        """
        files = [scratch / str(number) for number in range(len(texts))]
        for file, text in zip(files, texts.values(), strict=True):
            file.write_bytes(os.fsencode(text))
        blobs = await self.git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin="\n".join(map(str, files)))
        listed = await self.git.paths("ls-tree", "-r", commit, "--", *literally(texts))
        programs = {entry.partition("\t")[2] for entry in listed if entry.startswith("100755")}
        return [
            f"{'100755' if path in programs else '100644'} {blob}\t{path}"
            for path, blob in zip(texts, blobs.split(), strict=True)
        ]

    async def diff(self, snapshot: Snapshot, paths: Sequence[str] = ()) -> str:
        """The change as a patch to be read. Of a large file's patch only the start is made, since no more is shown."""
        span = snapshot.base, snapshot.commit
        small, large = await self._patch_of_small_files(("--stat", "--patch"), *span, paths)
        patches = [small]
        for path in (path for path in large if path in paths or not paths):
            most = max(_SHOWN_BYTES // len(large), 2000)
            start = await self.git.try_run(*_DIFF, "--patch", *span, "--", *literally([path]), most_bytes=most)
            patches.append(start.stdout.removesuffix("\n"))
            if len(os.fsencode(start.stdout)) == most:
                patches.append("[… cut here, because the file is large. Read it for the rest.]")
        return readable("\n".join(filter(None, patches)))

    async def _patch_of_small_files(
        self, options: Sequence[str], base: str, commit: str, paths: Sequence[str] = ()
    ) -> tuple[str, dict[str, str]]:
        """A patch, and the large files that it leaves out. None is left out of a patch that is short anyway."""
        command = (*_DIFF, *options, base, commit, "--", *literally(paths))
        start = await self.git.try_run(*command, most_bytes=_LARGE_BYTES)
        if start.code == 0 and len(os.fsencode(start.stdout)) < _LARGE_BYTES:
            return start.stdout.removesuffix("\n"), {}
        large = await self._large_files(base, commit)
        return await self.git(*command, *_without(large)), large

    async def _large_files(self, base: str, commit: str) -> dict[str, str]:
        """The changed files that are large before or after, each with its modes and blobs."""
        listed = await self.git.paths("diff-tree", "-r", "--raw", base, commit)
        entries = dict(zip(listed[1::2], listed[::2], strict=True))
        blobs = "".join(f"{blob}\n" for entry in entries.values() for blob in entry.split()[2:4])
        sizes = await self.git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=blobs) if blobs else ""
        large = {blob for blob, size in re.findall(r"(?m)^(\w+) (\d+)$", sizes) if int(size) > _LARGE_BYTES}
        return {path: entry for path, entry in entries.items() if large.intersection(entry.split())}

    async def hunks(self, snapshot: Snapshot, path: str) -> list[list[str]]:
        """A file's changed lines, grouped by hunk, each with its `+` or `-`."""
        patch = await self.git(
            *_DIFF, "--text", "--unified=0", snapshot.base, snapshot.commit, "--", *literally([path])
        )
        return [re.findall(r"(?m)^[-+].*", hunk) for hunk in re.split(r"(?m)^@@ .*", patch)[1:]]

    async def changes(self, base: str, commit: str) -> dict[str, str]:
        """Git's letter for what happened to each path: A, D, M or T."""
        found = await self.git.paths("diff-tree", "-r", "--name-status", base, commit)
        return dict(zip(found[1::2], found[::2], strict=True))

    async def changed_paths(self, base: str, commit: str) -> list[str]:
        return list(await self.changes(base, commit))

    async def with_conflict_markers(self, snapshot: Snapshot, paths: list[str]) -> list[str]:
        found = await self.git.try_run("grep", "-lzE", "^(<{7}|>{7}) ", snapshot.commit, "--", *literally(paths))
        return [readable(name.partition(":")[2]) for name in found.stdout.split("\0") if name]


def _without(paths: Iterable[str]) -> list[str]:
    return [f":(exclude,literal){path}" for path in paths]
