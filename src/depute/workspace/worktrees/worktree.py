"""One worktree: it is reset to a commit, set up, and captured as a tree after an agent has worked in it."""

import asyncio
import os
import shutil
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from depute.concurrency import Explain, explained, in_thread, say_nothing
from depute.config import Settings
from depute.errors import Paused
from depute.text import clip
from depute.workspace import locks, untracked
from depute.workspace.capture import anchored, capture, with_new_index
from depute.workspace.git import Git, GitError, literally
from depute.workspace.identity import state_home
from depute.workspace.leaks import Leak
from depute.workspace.location import Location
from depute.workspace.processes.environment import Environment
from depute.workspace.processes.shell import Completed, Shell
from depute.workspace.sandbox.git_view import GitView, filter_folders
from depute.workspace.secrets import secret_sources
from depute.workspace.worktree_links import Link, folder_of
from depute.workspace.worktree_state import WorktreeState
from depute.workspace.worktrees import submodules
from depute.workspace.worktrees.setup import Setup

LEAST_FREE_BYTES = 1 << 20
"""With less than this left on the disk, a command that failed may have failed for want of space."""


class Worktree:
    """A git worktree outside the user's checkout. Its state is kept in files beside its folder."""

    def __init__(self, folder: Path, location: Location, settings: Settings) -> None:
        """The folder is named for its use and its slot, as in `check-2`."""
        self.folder = folder
        self.setup_failure: Completed | None = None
        self.refused: list[str] = []
        """The paths that git would not take into the last capture."""
        self.leaks: list[Leak] = []
        """The secrets that were kept out of the last capture."""
        self.location = location
        self._checkout = location.root
        self.settings = settings
        self._slot = slot_of(folder)
        self._state_file = folder.with_suffix(".json")
        self._index = folder.with_suffix(".index")
        self._home = folder.with_suffix(".home")
        self._state = WorktreeState.load(self._state_file)
        self.explain: Explain = say_nothing
        self._setting_up = asyncio.Lock()
        self._descriptor: int | None = None
        self._shell: Shell | None = None
        """A shell to copy from.

        Its bounds are slow to work out, and stay valid until git's record of the worktree changes.
        """
        self._follow_repository()

    @property
    def exists(self) -> bool:
        return self._is_registered and self.folder.is_dir()

    @property
    def has_slot(self) -> bool:
        return self._state_file.exists()

    @property
    def owner(self) -> str | None:
        """The attempt or thread whose unfinished work this worktree holds, if any."""
        return self._state.owner if self.folder.is_dir() else None

    @property
    def is_set_up(self) -> bool:
        """Whether `setup` has succeeded here. It may have to run again for another commit."""
        return self._state.manifests is not None

    @property
    def setup_seconds(self) -> float:
        return self._state.setup_seconds

    @property
    def set_up_at(self) -> float:
        return self._state.set_up_at

    @property
    def home(self) -> Path:
        return self._home

    @property
    def extras(self) -> list[str]:
        """The paths that are here only for the checks' sake, and are never saved: copies, installs and reports."""
        return [*self._state.copied, *self._state.installed, *self._state.reports]

    @property
    def never_saved(self) -> list[str]:
        """The extras that stay out of git even if an agent edits them."""
        return [*self._state.copied, *self._state.reports]

    @property
    def set_up_inside(self) -> dict[str, str]:
        return self._state.set_up_inside

    @property
    def is_watched(self) -> bool:
        return self._state.is_watched

    @property
    def installed(self) -> list[str]:
        return self._state.installed

    @property
    def reports(self) -> list[str]:
        return self._state.reports

    @property
    def assigned_at(self) -> float:
        return self._state.assigned_at or self._state_file.stat().st_mtime

    @property
    def git_dir(self) -> Path:
        return Path(self._state.git_dir)

    @property
    def git(self) -> Git:
        # Named outright: if an agent deletes `.git`, git must not go looking for a repository further up.
        env = {"GIT_DIR": self._state.git_dir, "GIT_WORK_TREE": str(self.folder)}
        # The user's `core.fileMode = false` is about their checkout's disk. Here it would lose a new script's mode.
        return Git(self.folder, env | ({"GIT_CONFIG_PARAMETERS": "'core.fileMode=true'"} if _keeps_modes() else {}))

    @property
    def common_git_dir(self) -> Path:
        return self.git_dir.parent.parent

    def shell(self) -> Shell:
        self._shell = self._shell or self._new_shell(for_setup=False)
        return replace(self._shell, get_ready=self._set_up_if_due)

    def users_shell(self) -> Shell:
        """A shell outside the sandbox, with the user's variables, for their signing program."""
        return Shell(self.folder, Environment.of_the_user(self.settings))

    def assign(self, owner: str | None) -> None:
        self._state.owner, self._state.assigned_at = owner, time.time()
        self._save()

    def hand_to(self, pool: str, megabytes: float = 0) -> None:
        """Move the worktree to another pool. Its folder stays where it is, since what `setup` made names that path."""
        untracked.discard(self._state.copied, self.folder)
        self._state.pool, self._state.megabytes, self._state.owner = pool, megabytes, None
        self._save()

    def watch(self, set_up_inside: dict[str, str] | None = None) -> None:
        """Note that an agent is about to work here, and may leave files that a capture does not take."""
        if set_up_inside is not None or not self.is_watched:
            self._state.is_watched = True
            self._state.set_up_inside = self.set_up_inside if set_up_inside is None else set_up_inside
            self._save()

    def unwatch(self) -> None:
        self._state.is_watched = False
        self._save()

    def is_as_set_up(self, path: str) -> bool:
        """Whether `setup` made this file, and nothing has touched it since the worktree was prepared."""
        is_installed = any(map(Path(path).is_relative_to, self._state.installed)) and self._index.exists()
        return is_installed and (self.folder / path).lstat().st_ctime_ns < self._index.stat().st_ctime_ns

    def is_edited_copy(self, path: str) -> bool:
        """Whether this file was copied from the checkout, and has been changed since the worktree was prepared."""
        is_copy = any(map(Path(path).is_relative_to, self._state.copied)) and self._index.exists()
        return is_copy and (self.folder / path).lstat().st_ctime_ns > self._index.stat().st_ctime_ns

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Lock the worktree against `gc`.

        Pause if its folder was deleted or the disk filled, since results are then void.
        """
        async with locks.lock(self.folder) as self._descriptor:
            try:
                yield
                self._require_intact()
            except (GitError, OSError):
                self._require_intact()
                raise
            finally:
                self._descriptor = None

    async def create(self, commit: str) -> None:
        await self.remove(keep_slot=True)
        self._state.git_dir = await self._register(self.folder, commit)
        self._save()

    async def register_again(self, commit: str) -> None:
        """Give the files a new record in git. `git worktree prune` drops the old one if an agent deleted `.git`."""
        stand_in = self.folder.with_suffix(".registering")
        untracked.delete_folder(stand_in)
        self._state.git_dir = await self._register(stand_in, commit)
        untracked.discard([".git"], self.folder)
        (stand_in / ".git").rename(self.folder / ".git")
        (self.git_dir / "gitdir").write_bytes(os.fsencode(self.folder.resolve() / ".git") + b"\n")
        stand_in.rmdir()
        self._save()
        await self.git("read-tree", commit)

    async def remove(self, *, keep_slot: bool = False, trash: Path | None = None) -> None:
        """Delete the worktree, or with `trash` only move its files into that folder, which is quick."""
        record = self.git_dir if self._is_registered else None
        self._state = WorktreeState(pool=self._state.pool)
        if record:
            Link(record, self.folder).drop()
        for folder in (self.folder, self._home):
            with suppress(OSError):
                if trash and folder.exists():
                    trash.mkdir(exist_ok=True)
                    folder.rename(trash / f"{folder.name}.old")
            await in_thread(untracked.delete_folder, folder)
        self._index.unlink(missing_ok=True)
        if keep_slot:
            self._save()
        else:
            self._state_file.unlink(missing_ok=True)

    async def reset(self, commit: str, *, keep_builds: bool = False) -> None:
        """Leave exactly `commit`, plus what `setup` installed and, if asked, the folders in which cargo builds."""
        untracked.discard(self._state.copied, self.folder)
        await self.git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        tags = (
            [*self.folder.glob("target/CACHEDIR.TAG"), *self.folder.glob("*/target/CACHEDIR.TAG")]
            if keep_builds
            else []
        )
        builds = [str(tag.parent.relative_to(self.folder)) for tag in tags]
        await self._clean(keeps_setup=self.is_set_up, builds=builds)

    async def detach(self) -> None:
        """Detach HEAD from any branch that an agent switched to, because a checked-out branch can't be moved."""
        on_branch = self.exists and not Path(self._state.git_dir, "HEAD").read_text(errors="replace").strip().isalnum()
        if on_branch:
            await self.git.try_run("update-ref", "--no-deref", "HEAD", "HEAD")

    async def apply(self, commit: str) -> list[str]:
        """Stage the change that `commit` made. Returns the paths that conflict, which are left with markers."""
        if self._state.installed:  # What `setup` made here gives way to a file of the same name.
            changed = await self.git.paths("diff-tree", "-r", "--name-only", "--no-commit-id", commit)
            made = set(map(Path, self._state.installed))
            if clashes := [path for path in changed if made & {Path(path), *Path(path).parents}]:
                await self.git("clean", "-fxq", "--", *literally(clashes))
        picked = await self.git.try_run("cherry-pick", "--no-commit", commit)
        if picked.code == 0:
            return []
        conflicts = await self.git.conflicts()
        if not conflicts:
            raise GitError(f"Cannot apply {commit[:8]} in {self.folder}: {picked.complaint}")
        await self.git("add", "--update")
        await self.git("cherry-pick", "--quit")
        return conflicts

    async def prepare(self, *, set_up_again: bool = False, lazily: bool = False) -> None:
        """Make the files ready to run. `lazily` puts `setup` off until an agent's first command."""
        stale = bool(self.settings.workspace.setup) and (set_up_again or not await self._setup.is_current())
        if stale or (self._state.installed and not self.settings.workspace.setup):
            # Installers add and rarely remove, and a dependency that is no longer declared must not pass a check.
            await self._clean(keeps_setup=False)
        await self._copy_files()
        # What `setup` does inside a submodule must be known before an agent can do anything there.
        is_put_off = stale and lazily and not (self.folder / ".gitmodules").exists()
        if (is_put_off, None) != (self._state.is_setup_due, self._state.before_setup):
            self._state.is_setup_due, self._state.before_setup = is_put_off, None
            self._save()
        self.setup_failure = await self._check_out_submodules() or (
            await self._set_up() if stale and not is_put_off else None
        )
        # A private copy of the index: it is what `capture` starts from, whatever an agent does to the real one.
        shutil.copy2(self.git_dir / "index", self._index)

    async def capture(self, base: str = "HEAD", *, only_to_compare: bool = False) -> str:
        """The tree of the files as they are now, even if an agent has committed or switched branch.

        With `only_to_compare` nothing is stored, for the files may hold a secret that this process doesn't know.
        """
        self._require_folder()
        index = self._index if self._index.exists() else self.git_dir / "index"
        with self.git.storing_nothing() if only_to_compare else nullcontext(self.git) as git:
            captured = await capture(git, index, self.extras, base=base)
            self.refused, self.leaks = captured.refused, captured.leaks
            if (self.folder / ".gitmodules").exists():
                return await submodules.without_local_commits(git, captured.tree, await self.laid_out() or "HEAD")
        return captured.tree

    async def laid_out(self) -> str | None:
        """The tree that the worktree was last prepared with. It can be rebuilt from commits, so it needs no saving."""
        if not self._index.exists():
            return None
        # Use a copy, because the index's ctime records when the worktree was prepared.
        with with_new_index(self.git) as private:
            shutil.copy2(self._index, private.env["GIT_INDEX_FILE"])
            return await private("write-tree")

    def _new_shell(self, *, for_setup: bool) -> Shell:
        return Shell.within(self.folder, self._home, self.location, self.settings, self._slot, for_setup=for_setup)

    async def _register(self, folder: Path, commit: str) -> str:
        await Git(self._checkout)("worktree", "add", "-ff", "--detach", "--no-checkout", str(folder), commit)
        git_dir, self._shell = await Git(folder)("rev-parse", "--absolute-git-dir"), None
        # Git copies the user's sparse patterns, and checks need the whole tree.
        Path(git_dir, "info", "sparse-checkout").unlink(missing_ok=True)
        for keys in filter_folders(Path(git_dir).parent.parent):
            Path(git_dir, keys.name).symlink_to(f"../../{keys.name}")
        return git_dir

    @property
    def _is_registered(self) -> bool:
        """Whether git's record still names this folder. After a prune, another worktree may have the record's name."""
        return bool(self._state.git_dir) and folder_of(self.git_dir) == self.folder.resolve()

    def _follow_repository(self) -> None:
        """Mend the paths that lead into the repository, if that has moved since the worktree was last used."""
        common, was = self.location.git_dir, self.git_dir
        if common is None or not self._state.git_dir or was.parent == common / "worktrees":
            return
        record, folder = common / "worktrees" / was.name, self.folder.resolve()
        if folder in (folder_of(record), folder_of(record, was)):
            Link(record, folder).mend(Link(was, folder))
            GitView(common, record).follow(was.parent.parent)
        self._state.git_dir = str(record)
        self._save()

    def _require_folder(self) -> None:
        if self._descriptor is None or locks.still_there(self._descriptor, self.folder):
            return
        # A tool may have made the folder again, and saving that would record every other file as deleted.
        if self.has_slot:
            self.assign(None)
        raise Paused(f"The worktree {self.folder} was deleted while in use. Resuming restores it as it was last saved.")

    def _require_intact(self) -> None:
        self._require_folder()
        if shutil.disk_usage(self.folder).free < LEAST_FREE_BYTES:
            raise Paused(f"The disk that holds {self.folder} is full. Free some space, with `depute gc` for one.")

    async def _clean(self, *, keeps_setup: bool, builds: Sequence[str] = ()) -> None:
        if not keeps_setup and (self._state.installed or self._state.manifests):
            self._state.installed, self._state.sources, self._state.manifests = [], [], None
            self._save()
        await self.git(
            "clean", "-ffdxq", *(f"--exclude={anchored(path)}" for path in [*self._state.installed, *builds])
        )

    async def _copy_files(self) -> None:
        listed = await untracked.listed(self._checkout, self.settings)
        copied = await untracked.untracked(self.git, listed, self._checkout)
        reports = [check.junit for check in self.settings.checks.values() if check.junit]
        if (copied, reports) != (self._state.copied, self._state.reports):
            self._state.copied, self._state.reports = copied, reports
            self._save()
        if copied:  # The user may have changed the copied files, and their secrets, since the run began.
            await in_thread(secret_sources.learn, self.location, self.settings)
        untracked.copy(copied, self._checkout, self.folder)

    async def _check_out_submodules(self) -> Completed | None:
        """Check out the submodules.

        A failure counts as a failed `setup`, since the change may name an unknown commit.
        """
        if not (self.folder / ".gitmodules").exists():
            return None
        untracked.discard(await submodules.replaced(self.git), self.folder)
        # Not `--init`, which writes to the user's .git/config, and races other worktrees for its lock.
        command = ("-c", "submodule.active=.", "submodule", "update", "--recursive", "--force")
        updated = await self.git.try_run(*command)
        return Completed(updated.code, f"git submodule update: {updated.complaint}", 0) if updated.code else None

    @property
    def _setup(self) -> Setup:
        return Setup(self.git, self.settings.workspace, self._state, self._save)

    async def _set_up(self) -> Completed | None:
        async with explained(self.explain, f"setup in {self.folder.name}: {self.settings.workspace.setup}"):
            with self._new_shell(for_setup=True) as shell:
                return await self._setup.run(shell)

    async def _set_up_if_due(self) -> str:
        """Run the `setup` that was put off. Return what the agent should be told if it fails."""
        async with self._setting_up:
            if not (self._state.is_setup_due and self.settings.workspace.setup):
                return ""
            failed = await self._set_up()
            self._index.chmod(self._index.stat().st_mode)  # Its ctime tells what `setup` made from later edits.
        return (
            f"[The project's setup has just failed here ({failed.ending}):\n{clip(failed.output, 2000)}]\n"
            if failed
            else ""
        )

    def _save(self) -> None:
        self._state.save(self._state_file)


@cache
def _keeps_modes() -> bool:
    """Whether the disk that holds the worktrees knows which files are executable."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=state_home()) as probe:
        return not Path(probe.name).stat().st_mode & stat.S_IXUSR
    return True


def slot_of(path: Path) -> int:
    return int(path.stem.rpartition("-")[2])
