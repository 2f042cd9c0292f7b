"""One worktree: reset to a commit, set up, and captured again whatever was done in it."""

import json
import os
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from wcmatch import glob

from depute.config import Settings
from depute.workspace import manifests
from depute.workspace.git import Git, GitError
from depute.workspace.location import Location
from depute.workspace.shell import Completed, Shell

SETUP_SECONDS = 1800

GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE

# Left by running the project's tools, and never wanted in a commit even where .gitignore forgets them.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "node_modules/", ".venv/")


@dataclass
class _State:
    """What must be known of a worktree after a crash. It is kept beside the folder, out of an agent's reach."""

    git_dir: str = ""
    owner: str | None = None
    manifests: str | None = None
    installed: list[str] = field(default_factory=list)
    """The untracked paths that `setup` made."""


class Worktree:
    def __init__(self, folder: Path, slot: int, location: Location, settings: Settings) -> None:
        self.folder = folder
        self.setup_failure: Completed | None = None
        self._location = location
        self._checkout = location.root
        self._settings = settings
        self._slot = slot
        self._state_file = folder.with_suffix(".json")
        self._index = folder.with_suffix(".index")
        self._state = _State(**json.loads(self._state_file.read_text())) if self._state_file.exists() else _State()

    @property
    def exists(self) -> bool:
        return bool(self._state.git_dir) and Path(self._state.git_dir).is_dir() and self.folder.is_dir()

    @property
    def owner(self) -> str | None:
        """Whose unfinished work it holds."""
        return self._state.owner if self.exists else None

    @property
    def git_dir(self) -> Path:
        return Path(self._state.git_dir)

    @property
    def git(self) -> Git:
        # Named outright: if an agent deletes `.git`, git must not go looking for a repository further up.
        return Git(self.folder, {"GIT_DIR": self._state.git_dir, "GIT_WORK_TREE": str(self.folder)})

    def shell(self) -> Shell:
        return Shell.within(self.folder, self._location, self._settings, self._slot)

    def assign(self, owner: str | None) -> None:
        self._state.owner = owner
        self._save()

    async def create(self, commit: str) -> None:
        await self.remove()
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        await Git(self._checkout)("worktree", "add", "-ff", "--detach", "--no-checkout", str(self.folder), commit)
        self._state = _State(await Git(self.folder)("rev-parse", "--absolute-git-dir"))
        # Git copies the user's sparse patterns, and checks need the whole tree.
        Path(self._state.git_dir, "info", "sparse-checkout").unlink(missing_ok=True)
        self._save()

    async def remove(self) -> None:
        self._state_file.unlink(missing_ok=True)
        self._index.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)
        if self._state.git_dir:
            shutil.rmtree(self._state.git_dir, ignore_errors=True)
        self._state = _State()

    async def reset(self, commit: str) -> None:
        """Leave exactly `commit`, plus what `setup` installed."""
        await self.git("checkout", "--quiet", "--force", "--detach", commit)
        await self._clean()

    async def detach(self) -> None:
        """Let go of any branch that an agent switched to: one that is checked out can't be moved. No file changes."""
        on_branch = self.exists and not Path(self._state.git_dir, "HEAD").read_text(errors="replace").strip().isalnum()
        if on_branch:
            await self.git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")

    async def apply(self, commit: str) -> list[str]:
        """Stage the change that `commit` made. Returns the paths that conflict, which are left with markers."""
        if self._state.installed:  # What `setup` made here gives way to a file of the same name.
            changed = await self.git.paths("diff-tree", "-r", "--name-only", "--no-commit-id", commit)
            made = set(map(Path, self._state.installed))
            if clashes := [path for path in changed if made & {Path(path), *Path(path).parents}]:
                await self.git("clean", "-fxq", "--", *(f":(literal){path}" for path in clashes))
        picked = await self.git.attempt("cherry-pick", "--no-commit", commit)
        if picked.code == 0:
            return []
        conflicts = await self.git.paths("diff", "--name-only", "--diff-filter=U")
        if not conflicts:
            raise GitError(f"Cannot apply {commit[:8]} in {self.folder}: {picked.stderr.strip()}")
        await self.git("add", "--update")
        await self.git("cherry-pick", "--quit")
        return conflicts

    async def prepare(self, *, set_up_again: bool = False) -> None:
        """Make the files that are checked out ready to run."""
        if (self.folder / ".gitmodules").exists():
            await Git(self.folder)("submodule", "update", "--init", "--recursive", "--force")
        await self._copy_files()
        self.setup_failure = await self._set_up(set_up_again)
        # A private copy of the index: it is what `capture` starts from, whatever an agent does to the real one.
        shutil.copy2(Path(self._state.git_dir, "index"), self._index)

    async def capture(self) -> str:
        """The tree of the files as they are now, even if an agent has committed or switched branch."""
        private = Git(self.folder, {**self.git.env, "GIT_INDEX_FILE": str(self._index)})
        reports = [check.junit for check in self._settings.checks.values() if check.junit]
        unwanted = [*_CACHES, *map(_anchored, [*reports, *self._state.installed, *await self._files_to_copy()])]
        # Tracked paths first: a file may have become a folder, or a folder a file or a link.
        await private("add", "--update")
        new = await _untracked(private, unwanted)
        await private("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(new))
        return await private("write-tree")

    async def _clean(self) -> None:
        if self._state.manifests is None:  # `setup` did not finish, and its leavings could fail the next one.
            self._state.installed = []
        kept = (f"--exclude={_anchored(path)}" for path in self._state.installed)
        await self.git("clean", "-ffdxq", *kept)

    async def _set_up(self, again: bool) -> Completed | None:
        command = self._settings.workspace.setup
        if command is None:
            return None
        listed = await self.git("ls-files", "--stage", *(f":(glob)**/{name}" for name in manifests.PATTERNS))
        wanted = f"{command}\n{listed}"
        if wanted == self._state.manifests and not again:
            return None
        self._state.manifests = None
        self._save()
        with self.shell() as shell:
            done = await shell.run(command, SETUP_SECONDS)
        # Only tracked files are evidence, so what `setup` rewrote (a lock file, say) is put back.
        await self.git("checkout-index", "--all", "--force", "--index")
        self._state.installed = await self.git.paths("ls-files", "--others", "--directory")
        self._state.manifests = wanted if done.ok else None
        self._save()
        return None if done.ok else done

    async def _files_to_copy(self) -> list[str]:
        """Only what git doesn't track, or a file that a task deleted would come back."""
        patterns = self._settings.workspace.copied
        if not patterns:
            return []
        tracked = set(map(Path, await Git(self._checkout).paths("ls-files")))
        folders = {folder for path in tracked for folder in path.parents}
        pending, found = list(map(Path, glob.glob(patterns, root_dir=self._checkout, flags=GLOB_FLAGS))), set()
        while pending:
            if (path := pending.pop()) in folders and (self._checkout / path).is_dir():
                pending += (path / child.name for child in (self._checkout / path).iterdir())
            elif path not in tracked:
                found.add(str(path))
        return sorted(found)

    async def _copy_files(self) -> None:
        for name in await self._files_to_copy():
            source, target = self._checkout / name, self.folder / name
            if os.path.lexists(target) or not target.resolve().is_relative_to(self.folder.resolve()):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)

    def _save(self) -> None:
        draft = self._state_file.with_suffix(".new")
        draft.write_text(json.dumps(asdict(self._state)))
        draft.replace(self._state_file)


async def _untracked(private: Git, unwanted: list[str]) -> list[str]:
    """The new files, with those inside a repository that a scaffolding tool has started in a subfolder."""
    found = await private.paths("ls-files", "--others", "--exclude-standard", *(f"--exclude={p}" for p in unwanted))
    nested = [path for path in found if path.endswith("/") and (private.folder / path / ".git").is_dir()]
    if not nested:
        return found
    # Git looks inside one only if the index has a path there. This path has no file, so it is dropped again.
    blob = await private("hash-object", "-w", "--stdin")
    stand_ins = [f"{folder}.depute-stand-in" for folder in nested]
    await private("update-index", "-z", "--index-info", stdin="".join(f"100644 {blob}\t{p}\0" for p in stand_ins))
    return [*await _untracked(private, unwanted), *stand_ins]


def _anchored(path: str) -> str:
    """An ignore pattern for this path and nothing else."""
    return "/" + "".join(f"\\{char}" if char in "\\*?[ " else char for char in os.path.normpath(path))
