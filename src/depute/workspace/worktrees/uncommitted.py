"""Saving a checkout's uncommitted state under a ref, without touching its index or its files."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from depute.workspace import capture, leaks
from depute.workspace.git import NOBODY, Git, literally

REFS = "refs/depute/uncommitted"
"""These refs are kept apart from a run's other refs, which a cluster pushes, so that they never leave the clone."""

LARGEST_FILE = 10_000_000
MOST_BYTES = 100_000_000
MOST_FILES = 5_000
"""The three limits on the untracked files that are saved. Without them, git would keep a data set forever."""


@dataclass(frozen=True)
class Saved:
    """What was saved of a checkout's uncommitted work, and what was not."""

    ref: str = ""
    """A commit of the files, on a commit of the index, on HEAD. Empty if nothing was uncommitted."""
    untracked: list[str] = field(default_factory=list)
    """The untracked files that the ref holds."""
    left_out: list[str] = field(default_factory=list)
    """The paths that the ref may lack: all that is untracked or ignored, and submodules with changes."""
    has_skipped_files: bool = False
    """Whether it holds changes to files that git was told to skip, which `git restore` would skip too."""

    @property
    def restoring(self) -> str:
        """The command that puts the files back. It deletes none, and leaves the index alone."""
        option = " --ignore-skip-worktree-bits" if self.has_skipped_files else ""
        return f"git restore --overlay{option} --source={self.ref} :/"


async def save(root: Path, run: str) -> Saved:
    """Save the uncommitted work under a new numbered ref, unless the run's last such ref holds the same."""
    git = Git(root)
    head = await git.resolve("HEAD^{commit}")
    staged, files, found = await trees(root)
    committed = await (git("rev-parse", f"{head}^{{tree}}") if head else git("mktree"))
    return found if staged == files == committed else replace(found, ref=await _keep(git, run, head, staged, files))


async def trees(root: Path, without: Callable[[Path], bool] = lambda _: False) -> tuple[str, str, Saved]:
    """Store the tree of the index and the tree of the files, and say what the second holds and lacks."""
    git = Git(root)
    with tempfile.TemporaryDirectory(prefix="depute-") as scratch:
        index = Path(scratch, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(root / await git("rev-parse", "--git-path", "index"), index)
        private = Git(root, {"GIT_INDEX_FILE": str(index)})
        skipped = await _expose_all_files(private)
        staged = await private("write-tree")
        changed = await private.paths("diff-files", "--name-only", "--ignore-submodules=none")
        left_out = await private.paths("ls-files", "--others", "--directory")
        new = await private.paths("ls-files", "--others", "--exclude-standard", *capture.WITHOUT_LITTER)
        # A file with a secret gets a spare copy instead, as an ignored file does.
        untracked = [
            path for path in _within_bounds(root, new) if not (leaks.is_suspect(root, path) or without(root / path))
        ]
        refused = [*await capture.update(private), *await capture.add(private, untracked)]
        files = await private("write-tree")
    left_out += [path for path in changed if (root / path / ".git").exists()]
    held = sorted(set(untracked).difference(refused))
    return staged, files, Saved("", held, left_out, has_skipped_files=not set(skipped).isdisjoint(changed))


async def _expose_all_files(private: Git) -> list[str]:
    """Clear a copied index of conflicts, and of marks that hide a file's changes. Returns the skip-worktree files."""
    if conflicts := await private.conflicts():
        await private("reset", "--quiet", "--", *literally(conflicts))
    tagged = [(entry[0], entry[2:]) for entry in await private.paths("ls-files", "-v")]
    # A sparse checkout's absent files are not deleted, so they keep their mark.
    skipped = [path for tag, path in tagged if tag in "Ss" and os.path.lexists(private.folder / path)]
    assumed = [path for tag, path in tagged if tag.islower()]
    for option, paths in (("--no-skip-worktree", skipped), ("--no-assume-unchanged", assumed)):
        if paths:
            await private("update-index", option, "-z", "--stdin", stdin="\0".join(paths))
    return skipped


def _within_bounds(root: Path, paths: list[str]) -> list[str]:
    """The paths that fit within the limits, shallowest first.

    Nested repositories, which end in a slash, are skipped.
    """
    chosen, room = [], MOST_BYTES
    for path in sorted(paths, key=lambda path: path.count("/"))[:MOST_FILES]:
        with suppress(FileNotFoundError):
            if not path.endswith("/") and (size := (root / path).lstat().st_size) <= min(LARGEST_FILE, room):
                chosen.append(path)
                room -= size
    return chosen


async def _keep(git: Git, run: str, head: str | None, staged: str, files: str) -> str:
    names = await git("for-each-ref", "--format=%(refname:lstrip=-1)", f"{REFS}/{run}")
    number = max(map(int, filter(str.isdecimal, names.split())), default=0)
    last = f"{REFS}/{run}/{number}"
    if number and [await git.resolve(f"{last}^{{tree}}"), await git.resolve(f"{last}~^{{tree}}")] == [files, staged]:
        return last
    commit = head
    for tree, what in ((staged, "The index"), (files, "The files")):
        parent = ["-p", commit] if commit else []
        commit = await git(*NOBODY, "commit-tree", "--no-gpg-sign", *parent, "-m", f"{what} before {run}", tree)
    assert commit
    await git("update-ref", ref := f"{REFS}/{run}/{number + 1}", commit, "")
    return ref
