"""The repositories that an evaluation works in. Each holds only the commits that were fetched into it."""

from pathlib import Path

import tomlkit

from depute.config import FILE_NAME, Settings
from depute.workspace import consent, trusted_settings, untracked
from depute.workspace.git import Git
from depute.workspace.location import Location

HISTORY = 1000
"""How many earlier commits an agent can read."""


def location_at(folder: Path) -> Location:
    return Location(folder, folder / ".git")


async def make(folder: Path, clone: Location, settings: Settings, commit: str | None = None) -> Location:
    """A repository with these settings and the clone's untracked files, checked out at `commit` if that is given.

    An existing one is left as it is, unless its making was cut short.
    """
    made, git = location_at(folder), Git(folder)
    is_whole = folder / ".git" / "depute-copied"
    if not is_whole.exists():
        untracked.delete_folder(folder)
        folder.mkdir(parents=True)
        await git("init", "--quiet", "--initial-branch=main")
        await git("config", "user.name", "depute")
        await git("config", "user.email", "depute@localhost")
        await git("config", "commit.gpgSign", "false")
        if commit:
            await fetch(made, clone.root, commit, depth=HISTORY)
            await git("reset", "--quiet", "--hard", commit)
        untracked.copy(await untracked.listed(clone.root, settings), clone.root, folder)
        await _configure(made, settings)
        is_whole.touch()
    consent.agree(made, trusted_settings.permissions(settings, clone.root))
    return made


async def fetch(into: Location, source: Path, commit: str, *, depth: int) -> None:
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", f"--depth={depth}")
    await Git(into.root)("-c", "protocol.version=2", "fetch", *options, "--", str(source), commit)


async def _configure(made: Location, settings: Settings) -> None:
    """Write depute.toml, in place of the one that the old commit may have, so that git sees no change."""
    present = [name for name in settings.references if (made.root / name).is_file()]
    values = settings.model_copy(update={"references": present}).model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude_none=True
    )
    (made.root / FILE_NAME).unlink(missing_ok=True)  # It may be a link.
    (made.root / FILE_NAME).write_text(tomlkit.dumps(values), encoding="utf-8")
    (made.root / ".git/info").mkdir(exist_ok=True)
    (made.root / ".git/info/exclude").write_text(f"/{FILE_NAME}\n")
    await Git(made.root).try_run("update-index", "--assume-unchanged", FILE_NAME)
