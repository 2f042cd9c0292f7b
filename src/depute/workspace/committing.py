"""A commit as the user would make it, with their hooks and their signature."""

from pathlib import Path

from depute.workspace import git
from depute.workspace.shell import Completed
from depute.workspace.worktree import Worktree

HOOK_SECONDS = 1800


async def commit(worktree: Worktree, message: str) -> Completed:
    """Commit what is staged."""
    file = Path(worktree.git_dir, "DEPUTE_MESSAGE")
    file.write_text(message, encoding="utf-8")
    command = git.command("commit", "--quiet", "--cleanup=whitespace", f"--file={file}", hooks=True)
    with worktree.shell() as shell:
        return await shell.execute(command, HOOK_SECONDS, {"LANGUAGE": "en"})
