"""Removes the state folders of repositories that are gone, except what may be the only copy of an agent's files.

A repository that can't be found may only have moved, or be on an unmounted disk, so nothing that it needs is removed.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from depute.jobs import sandbox_home
from depute.workspace import identity, locks
from depute.workspace.untracked import delete_folder
from depute.workspace.worktree_links import folder_of
from depute.workspace.worktree_state import WorktreeState
from depute.workspace.worktrees.gc import Removal
from depute.workspace.worktrees.pool import folders_in

_REBUILDABLE = ("caches", "output")


def sweep() -> list[Removal]:
    """Clear the state of every repository that can't be found, and return what became of each folder."""
    home = identity.state_home()
    names = identity.recorded() | {path.name for path in home.glob("*/*/") if identity.NAME.fullmatch(path.name)}
    if not names:
        return []
    with identity.locked():
        return [fate for name in sorted(names) if not _is_found(name) for fate in clear(name)]


def _is_found(name: str) -> bool:
    """Whether the repository still exists. One with no recorded identity is traced through its worktrees."""
    if identity.last_seen(name):
        return identity.holder(name) is not None
    records = {folder: _state_of(folder).git_dir for folder in _worktrees(name)}
    return any(record and folder_of(Path(record)) == folder.resolve() for folder, record in records.items())


def clear(name: str) -> list[Removal]:
    """Clear the state of the repository with this identity."""
    gone = (
        f"its repository is no longer at {place}"
        if (place := _last_place(name))
        else "no repository is known to use it"
    )
    with ExitStack() as stack:
        present = [folder for folder in _worktrees(name) if folder.is_dir()]
        if any(stack.enter_context(locks.try_lock(folder)) is None for folder in present):
            return []  # A process is using the folder, perhaps one that sees other mounts than this one does.
        fates = [*_clear_worktrees(name, gone), *_clear_homes(name, gone)]
    has_kept_files = not all(fate.removed for fate in fates)
    for kind in _REBUILDABLE if has_kept_files else (*_REBUILDABLE, "programs", "consent"):
        if (folder := _folder(kind, name)).is_dir():
            fates.append(_remove(folder, gone))
    if not has_kept_files:
        for kind in ("worktrees", "homes"):
            with suppress(OSError):
                _folder(kind, name).rmdir()
        identity.forget(name)
    return fates


def _clear_worktrees(name: str, gone: str) -> Iterator[Removal]:
    for folder in _worktrees(name):
        state = _state_of(folder)
        is_idle = folder.name.startswith("check") or (bool(state.git_dir) and state.owner is None)
        if folder.is_dir() and not is_idle:
            yield _keep(folder, f"{gone}, and it may hold files that are saved nowhere else")
            continue
        if folder.is_dir():
            yield _remove(folder, gone)
        delete_folder(folder.with_suffix(".home"))
        for suffix in (".index", ".json"):
            folder.with_suffix(suffix).unlink(missing_ok=True)
    for pool in _folder("worktrees", name).glob("*/"):
        if not folders_in(pool):
            delete_folder(pool)


def _clear_homes(name: str, gone: str) -> Iterator[Removal]:
    for folder in sorted(_folder("homes", name).glob("*/")):
        yield (
            _keep(folder, f"{gone}, and agents saved files here")
            if sandbox_home.saved_in(folder)
            else _remove(folder, gone)
        )


def _last_place(name: str) -> Path | None:
    if place := identity.last_seen(name):
        return place.top
    records = (Path(record) for folder in _worktrees(name) if (record := _state_of(folder).git_dir))
    return next((record.parent.parent for record in records), None)


def _keep(folder: Path, reason: str) -> Removal:
    advice = "If the repository has moved, run `depute gc` in it. If you don't need the files, delete the folder."
    return Removal(folder, False, f"{reason}. {advice}", is_ours=False)


def _remove(folder: Path, gone: str) -> Removal:
    delete_folder(folder)
    return Removal(folder, True, f"{gone}.", is_ours=False)


def _worktrees(name: str) -> list[Path]:
    return sorted(folder for pool in _folder("worktrees", name).glob("*/") for folder in folders_in(pool))


def _state_of(worktree: Path) -> WorktreeState:
    return WorktreeState.load(worktree.with_suffix(".json"))


def _folder(kind: str, name: str) -> Path:
    return identity.state_home() / kind / name
