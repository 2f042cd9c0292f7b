"""Runs the user's commit hooks in a worktree as they would run in the user's checkout: all of them, and on a branch."""

import os
import shutil
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from depute.errors import Paused
from depute.workspace import git
from depute.workspace.git import Git
from depute.workspace.processes.shell import Completed, Shell
from depute.workspace.sandbox import toolchains
from depute.workspace.sandbox.git_view import GitView
from depute.workspace.worktrees.worktree import Worktree

SECONDS = 1800

_NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg")


@dataclass(frozen=True)
class HookedGit:
    """Git with its hooks on, in a worktree's private view of the repository, so that no real ref can move."""

    shell: Shell
    view: GitView
    settings: tuple[str, ...]

    async def __call__(self, *args: str, hooks: bool = True) -> Completed:
        env = {"LANGUAGE": "en"}
        if not self.shell.sandbox:  # The sandbox mounts the view in the place of `.git`.
            self.view.bring_up_to_date()
            env |= {"GIT_DIR": str(self.view.index.parent), "GIT_WORK_TREE": str(self.shell.folder)}
        return await self.shell.execute(
            git.command(*(self.settings if hooks else ()), *args, hooks=hooks), SECONDS, env
        )


@asynccontextmanager
async def with_hooks(worktree: Worktree, branch: str) -> AsyncIterator[HookedGit]:
    """A git whose HEAD is on `branch`. Raises `Paused` if one of the user's hooks would be skipped."""
    checkout, view = worktree.location.root, GitView(worktree.common_git_dir, worktree.git_dir)
    theirs = await _folder(checkout)
    is_among_the_files = theirs.is_relative_to(checkout) and not theirs.is_relative_to(view.common)
    here = worktree.folder / theirs.relative_to(checkout) if is_among_the_files else theirs
    wanted = [name for name in _NAMES if os.access(theirs / name, os.X_OK)]
    if is_among_the_files and theirs != checkout:
        # husky's generated folder, `_`, calls the scripts in the folder above it.
        await _bring_untracked(checkout, theirs.parent if theirs.name == "_" else theirs, worktree.folder)
    with ExitStack() as stack:
        if is_among_the_files:
            wanted = [name for name in wanted if os.path.lexists(here / name)]  # The change may delete a hook.
            for name in wanted if here.resolve().is_relative_to(worktree.folder.resolve()) else []:
                stack.enter_context(_executable(here / name))
        shell = stack.enter_context(worktree.shell())
        # Only the user's own hooks open paths. Those in the worktree may be a builder's.
        needed = [path for name in wanted for path in toolchains.of_program(theirs / name)]
        shell.show(needed if is_among_the_files else [theirs, *needed])
        hooked = HookedGit(shell, view, ("-c", f"core.hooksPath={here}") if is_among_the_files else ())
        for name in wanted:
            if not (await shell.execute(["test", "-x", str(here / name)], 60)).ok:
                raise Paused(
                    f"Your hook {theirs / name} can't be run in depute's worktree, and commits must not skip it. "
                    "Put what it links to in `readable` under [workspace], and resume with --reload."
                )
        await hooked("update-ref", f"refs/heads/{branch}", "HEAD", hooks=False)
        await hooked("symbolic-ref", "HEAD", f"refs/heads/{branch}", hooks=False)
        yield hooked


async def _folder(checkout: Path) -> Path:
    found = await Git(checkout).try_run("rev-parse", "--git-path", "hooks", hooks=True)
    return Path(os.path.normpath(checkout / found.stdout.removesuffix("\n")))


async def _bring_untracked(checkout: Path, folder: Path, worktree: Path) -> None:
    """Copy the hooks that no commit has, such as those that an installer made in the checkout."""
    for path in (
        await Git(checkout).paths("ls-files", "--others", "--", *git.literally([folder])) if folder != checkout else []
    ):
        source, target = checkout / path, worktree / path
        if source.is_file() and not os.path.lexists(target) and target.resolve().is_relative_to(worktree.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target)


@contextmanager
def _executable(hook: Path) -> Iterator[None]:
    """Make a hook executable for a while. Under `core.fileMode = false` it is often committed without that mode."""
    if hook.is_symlink() or os.access(hook, os.X_OK):
        yield
        return
    mode = hook.stat().st_mode
    hook.chmod(mode | stat.S_IXUSR)
    try:
        yield
    finally:
        if not hook.is_symlink():
            hook.chmod(mode)
