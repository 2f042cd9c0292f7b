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
from depute.workspace.worktrees.worktree import Worktree

HOOK_SECONDS = 1800

_IN_ENGLISH = {"LANGUAGE": "en"}

# Without the shell's marker, a gpg-agent that git starts is not killed, and keeps the passphrase for the next commit.
_SIGNING = _IN_ENGLISH | {MARK: ""}


async def commit_staged(worktree: Worktree, message: str) -> Completed:
    """Commit what is staged."""
    file = Path(worktree.git_dir, "DEPUTE_MESSAGE")
    file.write_text(mask(message), encoding="utf-8")
    arguments = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", f"--file={file}")
    if await _is_plain(worktree.git):
        made = await worktree.git.try_run(*arguments)
        return Completed(made.code, made.stdout + made.stderr, 0)
    command = git.command(*arguments, hooks=True)
    await worktree.prepare()
    before = await worktree.git("rev-parse", "HEAD")
    with worktree.shell() as shell:
        done = await shell.execute([*command, "--no-gpg-sign"], HOOK_SECONDS, _IN_ENGLISH)
        if not done.ok:
            return done
        if view := shell.sandbox and shell.sandbox.view:
            head = await shell.execute(git.command("rev-parse", "--verify", "HEAD"), HOOK_SECONDS)
    maker, made_as = (_with_objects_of(worktree.git, view), head.output.split()[-1]) if view else (worktree.git, "HEAD")
    if not made_as.isalnum():
        raise GitError(f"A commit hook left {worktree.folder} with no commit. Mend the hook.")
    if found := await leaks.in_commit(maker, made_as, before):
        await worktree.git("reset", "--quiet", "--soft", before, "--")
        return refused_for(found)
    if view:
        await _take_over(worktree.git, maker, made_as)
    if (await worktree.git.try_run("config", "--type=bool", "commit.gpgSign")).stdout.strip() != "true":
        return done
    with worktree.users_shell() as outside:
        amend = git.command("commit", "--quiet", "--amend", "--no-edit", "--allow-empty", "--cleanup=verbatim")
        return await outside.execute(amend, HOOK_SECONDS, {**_SIGNING, **worktree.git.env})


def refused_for(found: list[leaks.Leak]) -> Completed:
    return Completed(1, f"depute refused the commit, because a hook put a secret in {leaks.described(found)}.", 0)


async def refusal_of_nothing(worktree: Worktree) -> str:
    """Drop the worktree's changes, and return what the pre-commit hook says if it still fails."""
    await worktree.git("reset", "--quiet", "--hard")
    command = git.command("hook", "run", "--ignore-missing", "pre-commit", hooks=True)
    with worktree.shell() as shell:
        done = await shell.execute(command, HOOK_SECONDS, _IN_ENGLISH)
    return "" if done.ok else done.output


async def _is_plain(real: Git) -> bool:
    """Whether a commit runs neither a hook nor a signer, and so needs no `setup` and no sandbox."""
    if (await real.try_run("config", "--get-regexp", r"^(core\.hookspath|commit\.gpgsign|hook\.)", hooks=True)).stdout:
        return False
    hooks = real.folder / await real("rev-parse", "--git-common-dir") / "hooks"
    return all(hook.suffix == ".sample" for hook in hooks.glob("*"))


def _with_objects_of(real: Git, view: GitView) -> Git:
    objects = os.fsdecode(quoted(view.folder / "objects"))
    return Git(real.folder, {**real.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects})


async def _take_over(real: Git, both: Git, commit: str) -> None:
    """Make the view's commit the real worktree's. Only objects cross: the view's settings are never obeyed outside."""
    pack = await both.try_run("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{commit}\n^HEAD\n")
    await real("unpack-objects", "-q", stdin=pack.stdout)
    await real("reset", "--quiet", "--mixed", commit, "--")
