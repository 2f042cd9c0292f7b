"""`depute prove`: whether a branch's tests hold its change."""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from depute import config, detection
from depute.cli import proof_report
from depute.cli.options import AsJson, typed
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.config import Settings
from depute.errors import DeputeError, UsageError, refusing
from depute.pipeline.proof import commit_range
from depute.workspace import trusted_settings
from depute.workspace.git import Git
from depute.workspace.location import Location, locate
from depute.workspace.sandbox import sandbox_choice

_Range = Annotated[
    str | None,
    typer.Argument(
        metavar="[RANGE]", help="Such as main..HEAD. Left out, this branch against its base.", callback=typed
    ),
]
_Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="COMMAND", help="Runs the tests, in place of the project's checks. Repeatable."),
]
_Setup = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Readies a fresh worktree, in place of `setup`.", callback=typed)
]
_Kind = Annotated[Literal["behaviour", "refactor", "tests", "prose"], typer.Option(help="What the change is.")]


def prove(
    revisions: _Range = None,
    checks: _Checks = None,
    setup: _Setup = None,
    kind: _Kind = "behaviour",
    as_json: AsJson = False,
) -> None:
    """Show whether a branch's tests fail without its change, and which breaks they miss. It needs no key or model."""

    location = locate(Path.cwd())
    if location.git_dir is None:
        raise UsageError(f"{location.root} is not in a git repository, so there is no change to prove.")
    git = Git(location.root)

    async def run() -> commit_range.RangeProof:
        stop_on_signals()
        change = await commit_range.change_in(git, revisions, os.environ.get("GITHUB_BASE_REF", ""))
        settings = _settings(location, [typed(each) or "" for each in checks or []], setup)
        sandbox_choice.find(settings)
        if change.commit == await git.resolve("HEAD") and await git("status", "--porcelain"):
            echo("Only commits are proven. Your uncommitted changes are left out.", err=True)
        return await commit_range.prove_range(location, settings, change, kind, lambda line: echo(dim(line), err=True))

    try:
        with refusing():
            found = asyncio.run(run())
    except asyncio.CancelledError:
        raise DeputeError("\nStopped.") from None
    echo(json.dumps(proof_report.as_json(found)) if as_json else "\n".join(proof_report.lines(found)))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        echo("\n".join(proof_report.annotations(found)), err=as_json)
    raise typer.Exit(0 if found.passes else 1)


def _settings(location: Location, commands: list[str], setup: str | None) -> Settings:

    if not all(each.strip() for each in commands):
        raise UsageError("--check is empty. Give the command that runs the tests.")
    settings = trusted_settings.load(location)
    if commands:
        settings = settings.model_copy(
            update={"checks": {f"test {n}": config.Check(run=run) for n, run in enumerate(commands, 1)}}
        )
    settings = detection.complete(settings, location.root)
    if not settings.checks:
        raise UsageError(
            f"No checks were found. Give the command that runs the tests with --check, or in {config.FILE_NAME}."
        )
    if setup is None:
        return settings
    return settings.model_copy(
        update={"workspace": settings.workspace.model_copy(update={"setup": setup.strip() or None})}
    )
