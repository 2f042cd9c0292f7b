"""`depute verify`: running again the evidence that commits carry."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import evidence_report
from depute.cli.confirm import can_confirm, confirm
from depute.cli.options import AsJson, typed
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import echo
from depute.config import Settings
from depute.errors import DeputeError, Paused, UsageError
from depute.pipeline.evidence import export, read
from depute.pipeline.evidence.read import Evidence
from depute.pipeline.evidence.rerun import rerun, settings_for
from depute.workspace import trusted_settings
from depute.workspace.location import Location, locate

_Revision = Annotated[
    str, typer.Argument(metavar="[REV]", help="A commit, a range such as main..HEAD, or a work's id.", callback=typed)
]
_Work = Annotated[str | None, typer.Option(metavar="ID", help="Only this work's criteria.", callback=typed)]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Run the commands without asking.")]
_Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report, with one case a criterion.")]


def verify(
    revision: _Revision = "HEAD", work: _Work = None, yes: _Yes = False, as_json: AsJson = False, junit: _Junit = None
) -> None:
    """Run the commands that commits record for each criterion. It needs no journal, key or model."""

    if junit and (junit.is_dir() or not junit.parent.is_dir()):
        raise UsageError(f"--junit can't write {junit}. Name a file in a folder that exists.")
    location = locate(Path.cwd())
    evidence = asyncio.run(read.read(location, revision, work))
    settings = settings_for(evidence, trusted_settings.load(location))
    if evidence.checks:
        echo(evidence_report.commands(evidence, settings), err=True)
        if not (yes or (can_confirm() and confirm("Run them?"))):
            echo("\n".join([*evidence.problems, "Nothing was run. If you trust these commands, add --yes."]), err=True)
            if as_json:
                echo(json.dumps(export.as_json(evidence)))
            raise typer.Exit(3)
        try:
            evidence = asyncio.run(_rerun(location, settings, evidence))
        except asyncio.CancelledError:
            raise DeputeError("\nStopped.") from None
    echo(json.dumps(export.as_json(evidence)) if as_json else evidence_report.table(evidence))
    if junit:
        junit.write_bytes(export.as_junit(evidence))
    if not any(claim.commands or claim.shares for claim in evidence.claims):
        raise UsageError("There is no evidence to run: no criterion has a command.")
    raise typer.Exit(evidence.exit_code)


async def _rerun(location: Location, settings: Settings, evidence: Evidence) -> Evidence:

    stop_on_signals()
    try:
        done = await rerun(
            location, settings, evidence, lambda result: echo(evidence_report.progress(result), err=True)
        )
    except Paused as obstacle:
        raise DeputeError(str(obstacle)) from None
    echo("", err=True)
    return done
