"""Saves the user's uncommitted work before agents work in their checkout, and tells the user how to restore it."""

import shlex
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from depute.atomic_write import make_private
from depute.concurrency import in_thread
from depute.errors import Paused
from depute.journal.changes import Change
from depute.journal.events import Noted
from depute.runtime.run import Run
from depute.text import listed
from depute.workspace.git import GitError, readable
from depute.workspace.location import Location, locate
from depute.workspace.processes.shell import Shell
from depute.workspace.worktrees import spare_copies, uncommitted


@asynccontextmanager
async def guarding(run: Run, shell: Shell) -> AsyncIterator[Shell]:
    """Back up the checkout, and yield the shell in which agents may then work there.

    This is done on every drive, and is not a stored step, because the user may have edited files in between.
    """
    location = locate(shell.folder)
    copies = spare_copies.folder_of(location) / run.id
    await _drop_unneeded_copies(
        run, location.root, copies
    )  # A driver that was killed has not removed its unneeded copies.
    try:
        try:
            spares = await _save(run, location, shell, copies)
        except (GitError, OSError) as error:
            raise Paused(
                f"No agent was started, because your uncommitted work could not be saved first: {error}. "
                "Mend that, or commit or stash the work."
            ) from None
        yield replace(shell, before_replacing=spares.add_if_lacking)
    finally:
        await _drop_unneeded_copies(run, location.root, copies)


async def _save(run: Run, location: Location, shell: Shell, copies: Path) -> spare_copies.Spares:
    root, folder = location.root, shell.folder.resolve()
    saved = await uncommitted.save(root, run.id) if location.git_dir else uncommitted.Saved(left_out=["."])
    if saved.ref:
        earlier = "" if saved.ref.endswith("/1") else " Earlier states have lower numbers, from 1."
        how = f"`{saved.restoring}` puts all files back as they were then, or give a path in place of `:/`."
        await _tell(run, "uncommitted", f"Your uncommitted work is saved. {how}{earlier}")
    # Make the folder ignored now: a cluster never creates it, and a plain folder may later become a repository.
    make_private(location.journal_folder)

    own = [".depute/works", ".depute/runs", run.journal.run(run.id).summary.results]
    needless = {root / path for path in [*own, *saved.untracked] if path}

    def is_at_risk(path: Path) -> bool:
        return path not in needless and shell.bounds.access(path) == "write"

    tops = [folder if folder.is_relative_to(root / path) else root / path for path in saved.left_out]
    number = max((int(each.name) for each in _numbered(copies)), default=0) + 1
    made = spare_copies.Spares(root, tops, is_at_risk, copies / str(number))
    await in_thread(made.make)
    linked = f"Too large to copy, so kept if deleted or replaced but not if written in place: {_named(made.linked)}."
    await _tell(run, "linked", linked if made.linked else "")
    missed = f"Too much to save, so an agent's command could destroy files in: {_named(made.missed)}."
    await _tell(run, "missed", missed if made.missed else "")
    return made


async def _drop_unneeded_copies(run: Run, root: Path, copies: Path) -> None:
    for folder in _numbered(copies):
        names = await in_thread(spare_copies.drop_unneeded, root, folder)
        command = readable(shlex.join(["cp", "-Rp", f"{folder}/.", str(root)]))
        text = f"Files that git does not hold were changed or deleted: {_named(names)}. `{command}` puts them back."
        await _tell(run, f"spares {folder.name}", text if names else "")


def _numbered(copies: Path) -> list[Path]:
    return sorted(folder for folder in copies.glob("*/") if folder.name.isdecimal())


def _named(paths: Iterable[str]) -> str:
    return listed(list(map(readable, paths)))


async def _tell(run: Run, topic: str, text: str) -> None:
    """Keep a note in the run's status until its topic gets another, and show it in the progress if it is new."""

    def note(change: Change) -> None:
        change.set_note(topic, text)
        if text:
            change.add_event(Noted(text=text))

    if run.journal.run(run.id).summary.notes_by_topic.get(topic, "") != text:
        await run.write(note)
