"""The demo: a sample repository, and a scripted model that works on it. Everything but the model's replies is real."""

import asyncio
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depute import config
from depute.demo.script import FILES, REQUEST, script
from depute.errors import UsageError
from depute.journal.changes import changing
from depute.journal.store import Journal
from depute.pipeline import roles
from depute.runtime.startup import pinned
from depute.testing import ScriptedModel
from depute.workspace import consent, trusted_settings
from depute.workspace.git import Git
from depute.workspace.location import Location, locate
from depute.workspace.sandbox import sandbox_choice

__all__ = ["NOTICE", "REQUEST", "refuse_other_work", "serve_again", "setup", "staged"]

NOTICE = "This is a demo: the model's replies are scripted. The worktrees, checks, commits and journal are real."

MARKER = "demo"


@contextmanager
def staged(folder: Path | None) -> Iterator[Location]:
    """Create the sample repository in `folder` or a temporary folder, and run the scripted model while it is in use."""
    root = folder.resolve() if folder else Path(tempfile.mkdtemp(prefix="depute-demo-"))
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(f"{root} is not an empty folder. Name a new one for the demo.")
    root.mkdir(parents=True, exist_ok=True)
    locate(root)  # Raises a clear error if git is missing.
    with _model() as model:
        for file in (FILES / "start").glob("*.txt"):
            shutil.copyfile(file, root / file.stem)
        checks = f"[checks]\ntests = {json.dumps(f'{_python()} -m unittest')}\n"
        (root / config.FILE_NAME).write_text(f'engine = "api"\n\n{checks}\n{model.settings()}')
        (root / ".gitignore").write_text("__pycache__/\n")
        asyncio.run(_commit_all(Git(root)))
        location = locate(root)
        location.journal_folder.mkdir(mode=0o700)
        (location.journal_folder / MARKER).touch()
        consent.agree(location, trusted_settings.permissions(config.read_unchecked(root), root))
        yield location


def setup(location: Location) -> pinned.RunConfig:
    """Build the configuration of the demo's run, with the sandbox off if this machine has none.

    The user is not asked to agree to that, because the demo runs only depute's own commands. The setting is not written
    to depute.toml, where it would apply to a real model too.
    """
    settings = trusted_settings.load(location)
    if sandbox_choice.why_none(settings):
        settings = settings.model_copy(update={"sandbox": "off"})
    return roles.run_config(location, settings)


def serve_again(journal: Journal, run: str, location: Location) -> bool:
    """Start a new scripted model for a resumed demo run, and return whether this is such a run.

    The model runs until the process ends.
    """
    marker = location.journal_folder / MARKER
    if not marker.exists():
        return False
    setup = journal.pin(run, pinned.PIN)
    provider = setup["settings"]["providers"].get("scripted")
    if provider is None:  # The user has replaced the scripted model with their own.
        return False
    provider["base_url"] = f"{_model().__enter__().url}/v1"
    with changing(journal, run) as change:
        change.set_pin(pinned.PIN, setup)
    return True


def refuse_other_work(location: Location) -> None:
    """Raise `UsageError` in the demo's repository while it uses the scripted model, which knows only one request."""
    if (location.journal_folder / MARKER).exists() and "scripted" in config.read_unchecked(location.root).providers:
        raise UsageError(
            "This is the demo's project, and its scripted model knows only the demo's request. "
            f"Go to a repository of your own, or take the model, provider and roles out of {config.FILE_NAME}."
        )


def _model() -> ScriptedModel:
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
    return ScriptedModel(script(_python()), latency=0.6 if sys.stderr.isatty() else 0)


def _python() -> str:
    return "python3" if shutil.which("python3") else shlex.quote(sys.executable)


async def _commit_all(git: Git) -> None:
    await git("init", "--quiet", "--initial-branch=main")
    # The demo must work for a user with no git identity, and must not use their signing key or hooks.
    own = {"user.name": "depute demo", "user.email": "demo@example.invalid", "commit.gpgSign": "false"}
    for name, value in (own | {"core.hooksPath": str(git.folder / ".git" / "hooks")}).items():
        await git("config", name, value)
    await git("add", "--all")
    await git("commit", "--quiet", "--message=Keep a list of expenses")
