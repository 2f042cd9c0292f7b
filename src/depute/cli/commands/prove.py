"""`depute prove`: whether a branch's tests hold its change."""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from depute.cli import given_checks, proof_report
from depute.cli.options import AsJson, Checks, Setup, typed
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.errors import DeputeError, UsageError, refusing
from depute.pipeline.proof import commit_range
from depute.workspace.git import Git
from depute.workspace.location import locate
from depute.workspace.sandbox import sandbox_choice

_Range = Annotated[
    str | None,
    typer.Argument(
        metavar="[RANGE]", help="Such as main..HEAD. Left out, this branch against its base.", callback=typed
    ),
]
_Kind = Annotated[Literal["behaviour", "refactor", "tests", "prose"], typer.Option(help="What the change is.")]


def prove(
    revisions: _Range = None,
    checks: Checks = None,
    setup: Setup = None,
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
        settings = given_checks.settings_with(location, checks or [], setup)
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
