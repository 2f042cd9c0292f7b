"""Removes the worktrees whose files are all saved under a ref."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from depute.concurrency import in_thread
from depute.config import Settings
from depute.text import listed
from depute.workspace import locks
from depute.workspace.git import Git, GitError, readable
from depute.workspace.location import Location
from depute.workspace.worktrees import ignored_files, opened, spare_copies, submodules, warm
from depute.workspace.worktrees.pool import Pool, forget_deleted, members
from depute.workspace.worktrees.worktree import Worktree

_UNSAVED_IN_SUBMODULE = "git status --porcelain; git rev-list -1 HEAD --branches --not --remotes --tags"


@dataclass(frozen=True)
class Removal:
    """Whether `depute gc` removed a folder, and why."""

    folder: Path
    removed: bool
    reason: str
    is_ours: bool = True
    """False for the state of another repository, whose runs mean nothing here."""

    def as_json(self) -> dict[str, str | None]:
        run = re.match(r"(WORK|RUN)-\d+", self.folder.parent.name)
        return {"path": str(self.folder), "run": run[0] if run and self.is_ours else None, "reason": self.reason}


async def sweep(location: Location, is_driven: Callable[[str], bool]) -> list[Removal]:
    """Remove each idle worktree whose files are saved. Return what was removed or kept, and why.

    `is_driven` tells whether a process drives a run.
    """
    names = sorted({*(path.name for path in location.worktrees_folder.glob("*/")), *members(location)})
    copies = await in_thread(_sweep_spares, location, is_driven)
    if location.git_dir is None:
        return copies
    pools = [Pool(location, name, Settings()) for name in names]
    saved = await _saved_trees(Git(location.root)) if pools else set()
    found = [(pool, worktree) for pool in pools for worktree in pool.worktrees]
    # Check worktrees go first, because on a full disk that frees the room needed to examine the others.
    found.sort(key=lambda pair: not (_ran_only_checks(pair[1]) or pair[0].folder.name == warm.POOL))
    fates = [await _remove_if_saved(pool, worktree, saved, is_driven) for pool, worktree in found]
    for pool in pools:
        if not is_driven(pool.folder.name):
            await pool.discard([])
    forget_deleted(location)
    return [*fates, *copies]


async def _saved_trees(git: Git) -> set[str]:
    # Not `--all`: it would include each worktree's HEAD, which is deleted with the worktree.
    return set((await git("rev-list", "--glob=refs/*", "--format=%T", "--no-commit-header")).split())


async def _remove_if_saved(
    pool: Pool, worktree: Worktree, saved: set[str], is_driven: Callable[[str], bool]
) -> Removal:
    folder, run = worktree.folder, pool.folder.name
    if is_driven(run):
        return Removal(folder, False, f"a process is driving {run}.")
    if not folder.is_dir():
        await pool.discard([worktree])
        return Removal(folder, True, "its folder had been deleted.")
    with locks.try_lock(folder) as held:
        if held is None:
            return Removal(folder, False, "another depute command is using it.")
        if folder not in members(worktree.location).get(run, {}):
            return Removal(folder, False, "another run has just taken it.")
        if run == warm.POOL:
            await pool.discard([worktree])
            return Removal(folder, True, "it was only kept set up for the next work.")
        only_checks = _ran_only_checks(worktree)
        if not only_checks and (unsaved := await _unsaved(worktree, saved)):
            return Removal(folder, False, f"{unsaved}. If you don't need that, delete the folder.")
        if run.endswith(opened.POOL_SUFFIX) and worktree.owner and (own := await _spare_own_files(worktree)):
            return Removal(folder, False, f"{own}. If you don't need that, delete the folder.")
        if is_driven(run):  # It was resumed meanwhile.
            return Removal(folder, False, f"a process is driving {run}.")
        await pool.discard([worktree])
    return Removal(folder, True, "only checks ran there." if only_checks else "its files are saved.")


def _ran_only_checks(worktree: Worktree) -> bool:
    return worktree.folder.name.startswith("check") and worktree.owner is None


async def _unsaved(worktree: Worktree, saved: set[str]) -> str | None:
    if all(path.name == ".git" for path in worktree.folder.iterdir()):
        return None
    if not worktree.exists:
        return "git no longer knows it, so its files can't be compared with what is saved"

    def is_saved(tree: str | None) -> bool:
        return tree is not None and (tree in saved or tree == as_given)

    try:
        as_given = await worktree.laid_out()
        if not is_saved(await worktree.capture(only_to_compare=True)):
            return "it has changes that are not saved"
        if worktree.refused:
            return f"git cannot save {readable(', '.join(worktree.refused))}"
        if not is_saved(await worktree.git.resolve("HEAD^{tree}")):
            return "it has commits that are on no branch"
        if not is_saved(await worktree.git("write-tree")) and await _staged_and_since_changed(worktree.git):
            return "it has staged changes that are not saved"
        if (worktree.folder / ".gitmodules").exists() and await _submodules_differ(worktree.git):
            return "a submodule has changes that are not saved"
        return await _perhaps_its_agents(worktree)
    except (GitError, OSError) as error:
        return f"its files can't be compared with what is saved: {error}"


async def _perhaps_its_agents(worktree: Worktree) -> str | None:
    """A reason to keep a worktree whose agent may have written ignored files. Only resuming its run saves those."""
    if worktree.owner and worktree.is_watched and (ignored := await ignored_files.unexplained(worktree)):
        return f"its agent has not finished, and may have written {listed(list(map(readable, ignored)))}"
    return None


async def _spare_own_files(worktree: Worktree) -> str | None:
    """A reason to keep an opened folder that has a person's ignored files.

    Its caches and installs are still removed.
    """
    try:
        files = await opened.UnsavedFiles.of(worktree)
        if not files.own:
            return None
        await in_thread(files.free, worktree.folder)
    except (GitError, OSError) as error:
        return f"its ignored files can't be looked through: {error}"
    freed = ". Only caches and what `setup` made were removed" if files.rebuildable else ""
    return f"git does not save {listed([readable(str(path)) for path in files.own])}, made or changed there{freed}"


def _sweep_spares(location: Location, is_driven: Callable[[str], bool]) -> list[Removal]:
    """Delete the spare copies that equal their originals, as most do that a killed run has left."""
    fates = []
    for folder in sorted(spare_copies.folder_of(location).glob("*/*/")):
        if not is_driven(folder.parent.name) and (names := spare_copies.drop_unneeded(location.root, folder)):
            what = f"it has the only copy of {listed(list(map(readable, names)))} from before {folder.parent.name}"
            fates.append(Removal(folder, False, f"{what}. If you don't need that, delete the folder."))
    return fates


async def _staged_and_since_changed(git: Git) -> bool:
    staged = await git.paths("diff", "--name-only", "--cached")
    return not set(staged).isdisjoint(await git.paths("diff", "--name-only"))


async def _submodules_differ(git: Git) -> bool:
    if await submodules.replaced(git):
        return True
    return bool(await git("submodule", "foreach", "--quiet", "--recursive", _UNSAVED_IN_SUBMODULE))
