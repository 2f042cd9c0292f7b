"""Commits as the user would, with their hooks and their signature.

Hooks run the project's code, so they run in the sandbox. The user's keys are hidden there, so the commit is signed
outside.
"""

import os
from pathlib import Path

from depute.masking import mask
from depute.workspace import git, leaks
from depute.workspace.git import Git, GitError
from depute.workspace.processes.shell import MARK, Completed
from depute.workspace.sandbox.git_view import GitView, quoted
from depute.workspace.worktrees import hooks
from depute.workspace.worktrees.worktree import Worktree

LEAKED = -1000
"""The exit code that stands for a commit into which a hook has put a secret."""

# Without the shell's marker, a gpg-agent that git starts is not killed, and keeps the passphrase for the next commit.
_SIGNING = {"LANGUAGE": "en", MARK: ""}


async def commit_staged(worktree: Worktree, message: str, branch: str) -> Completed:
    """Commit what is staged. Hooks see HEAD on `branch`, which is not moved."""
    file = Path(worktree.git_dir, "DEPUTE_MESSAGE")
    file.write_text(mask(message), encoding="utf-8")
    sign_off = ["--signoff"] if worktree.settings.commits.sign_off else []
    arguments = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", f"--file={file}", *sign_off)
    if await _is_plain(worktree.git):
        made = await worktree.git.try_run(*arguments)
        return Completed(made.code, made.stdout + made.stderr, 0)
    await worktree.prepare()
    before = await worktree.git("rev-parse", "HEAD")
    async with hooks.with_hooks(worktree, branch) as hooked:
        done = await hooked(*arguments, "--no-gpg-sign")
        if not done.ok:
            return done
        made_as = (await hooked("rev-parse", "--verify", "HEAD", hooks=False)).output.split()[-1]
    if not made_as.isalnum():
        raise GitError(f"A commit hook left {worktree.folder} with no commit. Mend the hook.")
    maker = _with_objects_of(worktree.git, hooked.view)
    if found := await leaks.in_commit(maker, made_as, before):
        return refused_for(found)
    await _take_over(worktree.git, maker, made_as)
    if (await worktree.git.try_run("config", "--type=bool", "commit.gpgSign")).stdout.strip() != "true":
        return done
    with worktree.users_shell() as outside:
        amend = git.command("commit", "--quiet", "--amend", "--no-edit", "--allow-empty", "--cleanup=verbatim")
        return await outside.execute(amend, hooks.SECONDS, {**_SIGNING, **worktree.git.env})


def refused_for(found: list[leaks.Leak]) -> Completed:
    return Completed(LEAKED, f"depute refused the commit, because a hook put a secret in {leaks.described(found)}.", 0)


async def refusal_of_change(worktree: Worktree, branch: str) -> str | None:
    """What the pre-commit hook says if it refuses what is staged. None if it does not."""
    async with hooks.with_hooks(worktree, branch) as hooked:
        done = await hooked("hook", "run", "--ignore-missing", "pre-commit")
    return None if done.ok else done.output


async def _is_plain(real: Git) -> bool:
    """Whether a commit runs neither a hook nor a signer, and so needs no `setup` and no sandbox."""
    if (await real.try_run("config", "--get-regexp", r"^(core\.hookspath|commit\.gpgsign|hook\.)", hooks=True)).stdout:
        return False
    folder = real.folder / await real("rev-parse", "--git-common-dir") / "hooks"
    return all(hook.suffix == ".sample" for hook in folder.glob("*"))


def _with_objects_of(real: Git, view: GitView) -> Git:
    objects = os.fsdecode(quoted(view.folder / "objects"))
    return Git(real.folder, {**real.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects})


async def _take_over(real: Git, both: Git, commit: str) -> None:
    """Make the view's commit the real worktree's. Only objects cross: the view's settings are never obeyed outside."""
    pack = await both.try_run("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{commit}\n^HEAD\n")
    await real("unpack-objects", "-q", stdin=pack.stdout)
    await real("reset", "--quiet", "--mixed", commit, "--")
