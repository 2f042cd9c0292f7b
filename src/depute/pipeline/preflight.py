"""Checks that a work can be carried out, before anything is created or any token is spent."""

import os
import re
import shutil
from pathlib import Path

from depute.config import FILE_NAME, Settings
from depute.detection import editable
from depute.errors import UsageError
from depute.pipeline.documents.paths import works_folder
from depute.pipeline.state import request
from depute.pipeline.state.request import WorkOptions
from depute.pipeline.state.role_results import LONGEST_COMMAND
from depute.text import count, listed, one_line
from depute.workspace import lfs, untracked
from depute.workspace.branches.bases import Base
from depute.workspace.git import Git, require_version
from depute.workspace.location import Location
from depute.workspace.worktrees import ignored_files

NO_CHECKS = (
    f"No checks were found, so nothing could show that a work is right. Add one to {FILE_NAME}, as in "
    '[checks] test = "make test", or try `depute init --agent`. To work without any, give --no-checks.'
)
ONLY_OWN_COMMANDS = f"{FILE_NAME} has no [checks], so only each task's own commands will be run."


def check_request(text: str, verify: list[str]) -> None:
    if not one_line(text).strip():
        raise UsageError('The request is empty. Say what you want: depute work "Add a --json flag to export".')
    if len(text) > request.LONGEST:
        raise UsageError(f"The request has {len(text):,} characters, and the limit is {request.LONGEST:,}. Split it.")
    if not all(0 < len(command.strip()) <= LONGEST_COMMAND for command in verify):
        raise UsageError(f"--verify takes a command of 1 to {LONGEST_COMMAND:,} characters.")


async def check_repository(location: Location) -> str:
    """Refuse a repository that depute can't commit to. Return the commit that a work would start from."""
    git = Git(location.root)
    location.require_repository()
    require_version()
    base = await git.resolve("HEAD^{commit}")
    if base is None:
        raise UsageError("The repository has no commit yet. Commit your files, or `git commit --allow-empty -m Start`.")
    for identity in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        if not await git.succeeds("-c", "user.useConfigOnly=true", "var", identity):
            raise UsageError(
                'git has no identity to commit with. Run `git config --global user.name "Your Name"` '
                "and `git config --global user.email you@example.com`."
            )
    if await git.resolve("refs/heads/depute"):
        raise UsageError('A branch named "depute" is in the way of depute/WORK-01. Rename it with `git branch -m`.')
    for folder in (works_folder(location.root).parent, works_folder(location.root)):
        if os.path.lexists(folder) and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder, and a work's documents go there. Move it away.")
    if not shutil.which("bash"):
        raise UsageError("bash is not on PATH, and checks run in it. Install bash.")
    return base


async def check_project(location: Location, settings: Settings) -> None:
    """Refuse a project whose worktrees would be incomplete or whose checks would mean nothing. No check is run."""
    for command in filter(None, [settings.workspace.setup, *(check.run for check in settings.checks.values())]):
        # Such a command would fail on the base too, and be mistaken for a check that was already red.
        if "\N{NO-BREAK SPACE}" in re.sub(r"'[^']*'|\"[^\"]*\"", "", command):
            raise UsageError(f"`{command}` in {FILE_NAME} has a no-break space, as pasted text may. Type it again.")
    git = Git(location.root)
    if await lfs.is_used(git) and not await git.succeeds("lfs", "version"):
        raise UsageError(
            "This repository uses Git LFS, and git-lfs is not installed, so worktrees would lack its files. "
            "Install git-lfs, and run `git lfs install`."
        )
    if found := await editable.misdirected(location, settings):
        raise UsageError(
            f'The check "{found.check}" would import {found.module} from {found.origin}, as after an editable install, '
            f"and never test a task's code. In {FILE_NAME}, give each worktree its own environment with `setup` in "
            "[workspace], or set PYTHONPATH in the check. With no [checks] there, `depute init` does that."
        )


async def warnings(location: Location, settings: Settings, base: Base | None = None) -> list[str]:
    found, git = [], Git(location.root)
    if base and base.untracked:
        found.append(
            f"The work's first commit holds your uncommitted changes, and the new {listed(base.untracked, 10)}."
        )
    elif base is None or base.commit == await git.resolve("HEAD"):
        changes = await git.paths("status", "--porcelain", "--no-renames")
        if unseen := [each for each in changes if each[3:] != FILE_NAME and not each[3:].startswith(".depute/")]:
            found.append(
                f"The work starts from HEAD, and does not see your {count(len(unseen), 'uncommitted change')}. "
                "--uncommitted starts from those."
            )
    if not settings.checks:
        found.append(ONLY_OWN_COMMANDS)
    return found


async def on_unseen_files(location: Location, settings: Settings, options: WorkOptions, base: str) -> list[str]:
    """A warning if the request names files of this machine that no worktree will have."""
    quoted = re.findall(r"[`\"']([^`\"'\n]{1,300})[`\"']", options.text)
    words = [word.rstrip(".,:;!?") for word in re.findall(r"[^\s`\"'()<>\[\]]{1,300}", options.text)]
    names = [name.removeprefix("@") for name in dict.fromkeys([*quoted, *words]) if re.search(r"\w\.\w|/", name)]
    root, attached, unseen = location.root.resolve(), {each.name for each in options.attachments}, []
    for name in names[:500]:
        places = (
            Path(os.path.normpath(folder / re.sub(r"^~(?=/)", lambda _: str(Path.home()), name)))
            for folder in (Path.cwd(), root)
        )
        path = next(filter(os.path.isfile, places), None)
        if path is None or path.name in attached or os.access(path, os.X_OK):  # A program is run, not read.
            continue
        inside = str(path.relative_to(root)) if path.is_relative_to(root) else None
        is_committed = inside and await Git(root).succeeds("cat-file", "-e", f"{base}:{inside}")
        if not (is_committed or (inside and ignored_files.is_within(inside, untracked.named(root, settings)))):
            unseen.append(name)
    advice = "Commit what belongs to the project, and give anything else with --attach."
    return [f"The request names {listed(unseen, 5)}, which no agent can see. {advice}"] if unseen else []
