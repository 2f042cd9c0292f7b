"""Giving a thread a worktree of its own (`isolation: worktree`), and saving what it changes there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from depute.errors import Paused
from depute.journal.events import Noted
from depute.journal.scope import Scope
from depute.runtime.run import Run
from depute.runtime.threads import written_files
from depute.text import clip, listed
from depute.workspace import leaks
from depute.workspace.branches import left_out
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git, readable
from depute.workspace.processes.shell import Shell
from depute.workspace.worktrees.worktree import Worktree


@dataclass
class Place:
    """The folder in which a thread works. `in_worktree` fills this in."""

    shell: Shell
    saved: str = ""
    """A sentence that says where the thread's changes were saved."""
    is_fresh: bool = False
    """Whether the folder has just been made, from the thread's last saved files if it has any."""


@asynccontextmanager
async def in_worktree(run: Run, thread: str, place: Place) -> AsyncIterator[None]:
    """Move `place` into the thread's own worktree. What is changed there is saved as one commit, however it ends."""
    branch = Branch.of(run.location, run.id, run.assert_lease_retrying)
    base = await run.cached("base", str, partial(_head, run, place.shell.folder), thread)
    carried = await branch.git.resolve(branch.saved_ref(left_out.name_for(thread)))
    async with run.pool.borrow("agent", base, owner=thread) as worktree:
        place.is_fresh = worktree.owner is None
        if place.is_fresh:
            if saved := await branch.git.resolve(branch.saved_ref(thread)):
                await worktree.apply(saved)
            await worktree.prepare()
            if failed := worktree.setup_failure:
                raise Paused(f"The setup command failed ({failed.ending}):\n{clip(failed.output, 2000)}")
            await left_out.lay_out(worktree, carried)
            worktree.assign(thread)
        worktree.watch()
        try:
            with worktree.shell() as place.shell:
                yield
        finally:
            place.saved = await _save(run, thread, branch, worktree, base, carried)
        worktree.assign(None)


async def _save(run: Run, thread: str, branch: Branch, worktree: Worktree, base: str, carried: str | None) -> str:
    """Save the thread's changes under refs/depute/, and return a sentence that says where they are."""

    def intended() -> left_out.IntendedFiles:
        told = written_files.told(run.journal, run.id, thread)
        return left_out.IntendedFiles(written_files.by_threads(run.journal, run.id, [thread], told), carried=carried)

    snapshot, rest = await left_out.save(branch, thread, worktree, base, intended)
    if rest.report:  # The thread's parent is told too, but may not pass it on to the user.
        with Scope.fixed("left out", thread, rest.report).entered():
            await run.record(Noted(text=f"{thread}: {rest.report}"))
    said = [rest.report]
    if snapshot.patch:
        said.insert(0, f"Its changes are saved apart: `git cherry-pick {branch.saved_ref(thread)}` takes them.")
    if worktree.leaks:
        said.append(f"They have a note in place of a secret, in {leaks.described(worktree.leaks)}.")
    if worktree.refused:
        said.append(f"git cannot add {listed(list(map(readable, worktree.refused)))}, so that was not saved.")
    return " ".join(filter(None, said))


async def _head(run: Run, folder: Path) -> str:
    if commit := run.options.base or await Git(folder).resolve("HEAD^{commit}"):
        return commit
    raise Paused("An agent with `isolation: worktree` needs a commit to start from. Commit your files.")
