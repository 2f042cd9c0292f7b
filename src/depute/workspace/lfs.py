"""Uploads Git LFS files. LFS does that in the pre-push hook, and depute pushes with hooks off."""

from depute.workspace.git import Git
from depute.workspace.git_process import Output


async def is_used(git: Git, *commits: str) -> bool:
    """Whether any of these commits, or with none the checkout, keeps files in LFS."""
    return await git.succeeds("grep", "-qE", "^[^#]*filter=lfs", *commits, "--", ":(top,glob)**/.gitattributes")


async def upload(git: Git, remote: str, commit: str, ref: str, known: str = "") -> Output | None:
    """Upload the files that pushing `commit` to `ref` needs. The remote has those of `known`. Returns any failure."""
    if not await is_used(git, commit):
        return None
    update = f"{commit} {commit} {ref} {known or '0' * len(commit)}\n"
    done = await git.try_run("lfs", "pre-push", remote, remote, stdin=update)
    return done if done.code else None
