"""Saves an agent's files that its commit can't hold: edits inside submodules, and files that git ignores.

They go into a separate commit, whose parent has only their earlier versions, so that its diff is just those edits.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from depute.concurrency import to_its_end
from depute.text import listed
from depute.workspace import capture, untracked
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import Git, readable
from depute.workspace.leaks import Screen
from depute.workspace.worktrees import ignored_files, submodules
from depute.workspace.worktrees.submodules import Survey
from depute.workspace.worktrees.worktree import Worktree

_UNTRACKED = "untracked"


@dataclass(frozen=True)
class IntendedFiles:
    """The files that an agent meant to write, as opposed to build products and caches."""

    needed: Sequence[str] = ()
    """The plan's files, folders and patterns. One that exists but is not in the snapshot is reported as left out."""
    spare: Sequence[str] = ()
    """Files that the agent wrote and nobody asked for. They are saved all the same."""
    carried: str | None = None
    """The commit of the files that an earlier attempt left out, which this agent was given again."""


@dataclass(frozen=True)
class LeftOut:
    """The files that were left out of a change, by cause, and the ref under which they are saved."""

    ref: str = ""
    in_submodules: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)
    """Ignored files that the change does not need."""
    repositories: list[str] = field(default_factory=list)
    """Repositories that the agent made and committed in. The change has their files, but not their history."""
    is_made_good: bool = False
    """Whether the change now has every file that had been left out before."""
    copied: list[str] = field(default_factory=list)
    """Copies of the user's untracked files that the agent edited. They may hold secrets, so they are never saved."""

    @property
    def needed(self) -> list[str]:
        return [*self.in_submodules, *self.ignored]

    @property
    def what(self) -> str:
        kinds = {"inside a submodule": self.in_submodules, "ignored by git": [*self.ignored, *self.spare]}
        return " and ".join(f"{listed(paths, 5)} ({kind})" for kind, paths in kinds.items() if paths)

    @property
    def report(self) -> str:
        """A few sentences for the user about what was left out. Empty if nothing was."""
        said = []
        if self.what:
            getting = f"`git show --binary {self.ref} | git apply` puts that in your checkout"
            said.append(f"No commit could take {self.what}. That is saved apart, and {getting}.")
        if self.repositories:
            names = listed(self.repositories)
            said.append(f"The repository that was made in {names} is saved as plain files, without its history.")
        if self.copied:
            said.append(f"The edit to {listed(self.copied)} is not saved, because copied files never enter git.")
        return " ".join(said)


def name_for(name: str) -> str:
    """The name of the ref for what was left out of the saved files called `name`."""
    return f"{name}-left-out"


async def lay_out(worktree: Worktree, carried: str | None) -> None:
    """Note what `setup` has done inside submodules, and put back what was left out before. Call after `prepare`."""
    found = Survey()
    if (worktree.folder / ".gitmodules").exists() and (tree := await worktree.laid_out()):
        found = await submodules.survey(worktree.git, tree)
    worktree.watch({path: _mark(worktree, path, found) for path in found.changed})
    if carried:
        tracked = set(await worktree.git.paths("ls-files"))
        untracked.discard(set(await _paths(worktree.git, carried, "D")) - tracked, worktree.folder)
        with capture.with_new_index(worktree.git) as private:
            await private("read-tree", carried)
            present = set(await _paths(worktree.git, carried, "d")) - tracked
            await private("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(present))


async def save(
    branch: Branch, name: str, worktree: Worktree, base: str, intended: Callable[[], IntendedFiles]
) -> tuple[Snapshot, LeftOut]:
    """Save the worktree's files, and separately those that git leaves out. This finishes even if it is cancelled.

    `intended` is called only after the files are saved, because it reads the journal, which may be what has failed.
    """

    async def save_both() -> tuple[Snapshot, LeftOut]:
        snapshot = await branch.save_files(name, worktree, base)
        return snapshot, await _save_rest(branch, name_for(name), worktree, snapshot, intended())

    return await to_its_end(save_both())


async def _save_rest(
    branch: Branch, name: str, worktree: Worktree, snapshot: Snapshot, intended: IntendedFiles
) -> LeftOut:
    found = await submodules.survey(worktree.git, snapshot.tree)
    repositories = await _repositories(branch, worktree, snapshot, found)
    needed, spare = await _ignored(worktree, snapshot.tree, intended, found, repositories)
    needed |= {path for path in found.changed if worktree.set_up_inside.get(path) != _mark(worktree, path, found)}
    paths = sorted(path for path in needed | spare if not ignored_files.is_within(path, worktree.never_saved))
    # With no paths, an empty commit replaces what an earlier save left out.
    if paths or await branch.git.resolve(branch.saved_ref(name)):
        await _commit(branch, name, worktree, paths, found)
    if not paths:
        worktree.unwatch()
    inside = {path for path in paths if ignored_files.is_within(path, found.folders)}
    earlier = await _paths(worktree.git, intended.carried, "AMDT") if intended.carried else []
    taken = await branch.changed_paths(snapshot.base, snapshot.commit) if earlier else []
    return LeftOut(
        branch.saved_ref(name) if paths else "",
        in_submodules=[readable(path) for path in paths if path in needed and path in inside],
        ignored=[readable(path) for path in paths if path in needed and path not in inside],
        spare=[readable(path) for path in paths if path not in needed],
        repositories=[readable(path) for path, store in repositories.items() if await submodules.has_commits(store)],
        is_made_good=bool(earlier) and set(earlier) <= set(taken),
        copied=[readable(path) for path in sorted(needed | spare) if worktree.is_edited_copy(path)],
    )


async def _ignored(
    worktree: Worktree, tree: str, intended: IntendedFiles, found: Survey, repositories: dict[str, Path]
) -> tuple[set[str], set[str]]:
    """The untracked files that the agent meant to write: those that the task needs, and the spare ones."""
    spare = ignored_files.existing(worktree.folder, intended.spare)
    carried = set(await _paths(worktree.git, intended.carried, "A")) - spare if intended.carried else set()
    staged = await ignored_files.staged(worktree, tree, repositories)
    named = [*ignored_files.planned(worktree, intended.needed, spare), *carried]
    named += [path for path in staged if not ignored_files.is_within(path, worktree.extras)]
    needed = ignored_files.existing(worktree.folder, named)
    if not (needed or spare):
        return needed, spare
    known = [*await worktree.git.paths("ls-tree", "-r", "--name-only", tree), *found.tracked, *worktree.refused]
    folded = set(map(str.casefold, known))  # On a file system that ignores case, a plan may spell a name differently.
    lacking = {path for path in needed | spare if path.casefold() not in folded and not worktree.is_as_set_up(path)}
    return needed & lacking, spare & lacking


async def _repositories(branch: Branch, worktree: Worktree, snapshot: Snapshot, found: Survey) -> dict[str, Path]:
    """The git directory of each repository, other than a submodule, that holds some of the changed files."""
    changed = await branch.changed_paths(snapshot.base, snapshot.commit)
    folders = {str(parent) for path in changed for parent in Path(path).parents} - {".", *found.folders}
    nested = sorted(folder for folder in folders if os.path.lexists(worktree.folder / folder / ".git"))
    return {folder: store for folder in nested if (store := await submodules.store_of(worktree.git, folder))}


async def _commit(branch: Branch, name: str, worktree: Worktree, paths: list[str], found: Survey) -> None:
    git = worktree.git
    earlier = {path: found.tracked[path] for path in paths if path in found.tracked}
    if earlier:
        blobs = "".join(f"{entry.split()[1]}\n" for entry in earlier.values())
        pack = await submodules.borrowing(git, found.stores).try_run("pack-objects", "--quiet", "--stdout", stdin=blobs)
        await git("unpack-objects", "-q", stdin=pack.stdout)
    with capture.with_new_index(git) as private:
        entries = "".join(f"{entry}\t{path}\0" for path, entry in earlier.items())
        await private("update-index", "-z", "--index-info", stdin=entries)
        before = await private("write-tree")
        present = ignored_files.existing(worktree.folder, paths).intersection(paths)
        await private("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(earlier.keys() - present))
        # A secret here does not count against the change, which does not include these files.
        passed = await Screen(private, before).passed(sorted(present))
        worktree.refused += await capture.add(private, passed)
        after = await private("write-tree")
    parent = await git("commit-tree", "--no-gpg-sign", "-m", f"Saved by depute: the files before {name}", before)
    await branch.save_tree(name, after, parent)


async def _paths(git: Git, commit: str, letters: str) -> list[str]:
    return await git.paths("diff-tree", "-r", "--name-only", "--no-commit-id", f"--diff-filter={letters}", commit)


def _mark(worktree: Worktree, path: str, found: Survey) -> str:
    """A value that changes when a file in a submodule does.

    All untracked files share one, since `setup` remakes them.
    """
    if path not in found.tracked:
        return _UNTRACKED
    with suppress(OSError):
        status = (worktree.folder / path).lstat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return "deleted"
