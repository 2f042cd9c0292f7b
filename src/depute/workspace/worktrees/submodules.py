"""What has been changed inside a worktree's submodules, which no commit of the outer repository can hold.

An agent may have written a submodule's settings, and those can name programs. So a submodule's own git only answers
questions about commits, and its files are read by the outer repository's git.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from depute.workspace import capture
from depute.workspace.git import Git
from depute.workspace.sandbox.git_view import quoted

_LINK = "160000"


@dataclass
class Survey:
    """The submodules' files, at any depth, by their paths from the top of the worktree."""

    tracked: dict[str, str] = field(default_factory=dict)
    """The mode and blob of each file in the commits that the submodules stand on."""
    changed: list[str] = field(default_factory=list)
    """The files that are new, edited or deleted since those commits."""
    folders: list[str] = field(default_factory=list)
    stores: list[Path] = field(default_factory=list)
    """The git directories that have the blobs."""


async def survey(git: Git, tree: str) -> Survey:
    """Compare the submodules in the worktree of `git` with the commits that `tree` names."""
    found = Survey()
    for path, commit in (await _submodules(git, tree, None)).items():
        await _survey(git, path, commit, found)
    return found


async def without_local_commits(git: Git, tree: str, before: str) -> str:
    """`tree` with no submodule at a commit that was made in the worktree, and that nobody else could fetch."""
    given, lines = await _links(git, before), []
    for path, commit in (await _submodules(git, tree, before)).items():
        if (commit is None or commit != given.get(path)) and (store := await store_of(git, path)):
            shared = await _last_shared(store, given.get(path)) or given.get(path)
            if shared != commit:
                lines.append(f"{_LINK} {shared}\t{path}\0" if shared else f"0 {'0' * len(tree)}\t{path}\0")
    if not lines:
        return tree
    with capture.with_new_index(git) as private:
        await private("read-tree", tree)
        await private("update-index", "-z", "--index-info", stdin="".join(lines))
        return await private("write-tree")


async def replaced(git: Git) -> list[str]:
    """The submodules in which an agent has put a repository of its own. Git must not obey that one's settings."""
    ours, found = Path(git.env["GIT_DIR"]).resolve(), []
    for path in (await survey(git, "HEAD")).folders:
        store = await store_of(git, path)
        if os.path.lexists(git.folder / path / ".git") and not (store and store.is_relative_to(ours)):
            found.append(path)
    return found


async def store_of(git: Git, path: str) -> Path | None:
    """The git directory of the repository at `path`, unless that lies outside the worktree and its record."""
    found = await git.try_run("rev-parse", "--resolve-git-dir", str(git.folder / path / ".git"))
    store = Path(found.stdout.removesuffix("\n")).resolve()
    inside = (git.folder.resolve(), Path(git.env["GIT_DIR"]).resolve())
    return store if found.code == 0 and any(map(store.is_relative_to, inside)) else None


async def has_commits(store: Path) -> bool:
    return await _own_git(store).resolve("HEAD") is not None


def borrowing(git: Git, stores: Iterable[Path]) -> Git:
    """The same git, able to read the objects of other repositories too."""
    folders = ":".join(os.fsdecode(quoted(store / "objects")) for store in stores)
    return Git(git.folder, {**git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": folders})


async def _survey(outer: Git, path: str, commit: str | None, found: Survey) -> None:
    folder = outer.folder / path
    if not folder.is_dir() or folder.is_symlink():
        return
    found.folders.append(path)
    stores = list(filter(None, [await store_of(outer, path)]))
    found.stores += stores
    inner = borrowing(Git(folder, {**outer.env, "GIT_WORK_TREE": str(folder)}), stores)
    if not (stores and commit and await inner.resolve(f"{commit}^{{commit}}")):
        commit = await _last_shared(stores[0], None) if stores else None
    with capture.with_new_index(inner) as private:
        await private("read-tree", commit or "--empty")
        entries = {name: entry.split() for entry, name in _split(await private.paths("ls-files", "--stage"))}
        edited = await private.paths("ls-files", "--modified")
        new = [name for name in await capture.new_files(private, []) if os.path.lexists(folder / name)]
    links: dict[str, str | None] = {name: blob for name, (mode, blob, _) in entries.items() if mode == _LINK}
    links |= {name: None for name in new if (folder / name / ".git").exists() and not (folder / name).is_symlink()}
    found.tracked |= {f"{path}/{name}": f"{mode} {blob}" for name, (mode, blob, _) in entries.items() if mode != _LINK}
    found.changed += [f"{path}/{name}" for name in [*edited, *new] if name not in links]
    for name, nested in links.items():
        await _survey(outer, f"{path}/{name}", nested, found)


async def _last_shared(store: Path, given: str | None) -> str | None:
    """The newest commit behind HEAD that others can fetch. Tags count as fetched only if nothing was committed here."""
    own = _own_git(store)
    has_committed = (await own.try_run("rev-list", "-1", "--walk-reflogs", "--grep-reflog=^commit", "HEAD")).stdout
    shared = ["--remotes", *([] if has_committed else ["--tags"]), *filter(None, [given])]
    options = ("--ignore-missing", "--first-parent", "--parents")
    local = (await own.try_run("rev-list", *options, "HEAD", "--not", *shared, "--")).stdout.splitlines()
    return next(iter(local[-1].split()[1:]), None) if local else await own.resolve("HEAD")


async def _submodules(git: Git, tree: str, before: str | None) -> dict[str, str | None]:
    """The commit of each submodule in `tree`. It is None for one that .gitmodules newly names but `tree` lacks."""
    found: dict[str, str | None] = {**await _links(git, tree)}
    if (git.folder / ".gitmodules").exists():
        lacking = await capture.declared_submodules(git, tree) - found.keys()
        for path in sorted(lacking - (await capture.declared_submodules(git, before) if before else set())):
            is_inside = (git.folder / path).resolve().parent.is_relative_to(git.folder.resolve())
            if is_inside and not await git.resolve(f"{tree}:{path}") and await store_of(git, path):
                found[os.path.normpath(path)] = None
    return found


async def _links(git: Git, tree: str) -> dict[str, str]:
    entries = _split(await git.paths("ls-tree", "-r", "-d", tree))
    return {path: entry.split()[2] for entry, path in entries if entry.startswith(_LINK)}


def _split(lines: list[str]) -> list[tuple[str, str]]:
    return [line.partition("\t")[::2] for line in lines]


def _own_git(store: Path) -> Git:
    # With no protocol, a missing object starts no fetch, which would run what the settings name.
    return Git(store, {"GIT_DIR": str(store), "GIT_WORK_TREE": str(store), "GIT_ALLOW_PROTOCOL": ""})
