"""Finds the commit that a work starts from: HEAD, a revision that the user names, or their uncommitted changes."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from depute.errors import UsageError
from depute.text import one_line
from depute.workspace.git import Git, readable
from depute.workspace.secrets import secret_files
from depute.workspace.worktrees import uncommitted


@dataclass(frozen=True)
class Base:
    """A commit to start from."""

    commit: str
    branch: str = ""
    """The branch that it is the tip of, if it was named by one."""
    is_uncommitted: bool = False
    untracked: list[str] = field(default_factory=list)
    """The untracked files that a commit of uncommitted changes holds."""


async def named(git: Git, revision: str) -> Base:
    commit = None if revision.startswith("-") else await git.resolve(f"{revision}^{{commit}}")
    if commit is None:
        raise UsageError(f'"{one_line(revision, 200)}" is no branch, tag or commit here. Fetch it, or check its name.')
    ref = (await git.try_run("rev-parse", "--symbolic-full-name", revision)).stdout.strip()
    branch = re.fullmatch(r"refs/(?:heads|remotes)/(.+)", ref)
    return Base(commit, readable(branch[1]) if branch else "")


async def of_uncommitted(git: Git) -> Base:
    """A commit on HEAD of the files as they are. The checkout, its index and its branch stay as they were."""
    head = await named(git, "HEAD")
    if await git.conflicts():
        raise UsageError("Some files here have unresolved conflicts, so a work can't start from them. Resolve those.")
    _, files, saved = await uncommitted.trees(git.folder, without=_may_hold_secrets)
    if files == await git("rev-parse", "HEAD^{tree}"):
        return head
    commit = await git("commit-tree", "--no-gpg-sign", "-p", head.commit, "-m", "Start from uncommitted changes", files)
    return replace(head, commit=commit, is_uncommitted=True, untracked=list(map(readable, saved.untracked)))


def _may_hold_secrets(path: Path) -> bool:
    """Whether an untracked file looks like one that its owner has forgotten to ignore. Agents must not be given it."""
    is_env = re.fullmatch(r"\.env(?:rc|\.(?!example|sample|template).*)?|.*\.(?:env|pem|key)", path.name)
    return bool(is_env or any(secret_files.secrets_under(path, whatever_their_names=False)))
