"""`depute init`: a depute.toml from what the project shows."""

import asyncio
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from depute import config, detection
from depute.cli.confirm import can_confirm, confirm
from depute.cli.options import AsJson
from depute.cli.terminal import echo
from depute.config import Settings
from depute.detection import settings_file
from depute.errors import DeputeError, UsageError
from depute.pipeline.checks.trial import Trial, prove
from depute.text import quote_if_unprintable, strip_controls
from depute.workspace import consent, trusted_settings
from depute.workspace.location import Location, locate


def init(
    agent: Annotated[
        bool, typer.Option("--agent", help="If what is detected fails, have an agent propose the setup and checks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write depute.toml with the checks and the setup that are detected here. What it already has is kept."""

    location = locate(Path.cwd())
    location.require_repository()
    path = location.root / config.FILE_NAME
    consent.require(location, trusted_settings.of_the_file(location.root))
    before, found = config.read_unchecked(location.root), detection.survey(location.root)
    after = found.added_to(before)
    if agent:
        after = _proposed_by_an_agent(location, after)
    outcome = "created" if not path.exists() else "kept" if after == before else "extended"
    settings_file.write(location.root, before, after)
    old, new = (trusted_settings.permissions(each, location.root) for each in (before, after))
    consent.add(location, [each for each in new if each not in old])
    if as_json:
        shown = after.model_dump(mode="json", by_alias=True, include={"checks", "workspace"})
        return echo(json.dumps({"path": str(path), "outcome": outcome, "toolchains": found.toolchains, **shown}))
    advice = (
        "Next, `depute doctor` tries these in a fresh worktree."
        if after.checks
        else "Add your [checks] to it, or try `depute init --agent`."
    )
    lines = [
        f"Found {', '.join(found.toolchains) or 'no tests or linters among the files that git tracks'}.",
        f"{outcome.capitalize()} {path}{', which has its own checks' if before.checks and not agent else ''}.",
        *_rows(after),
        advice,
    ]
    return echo(strip_controls("\n".join(lines)))


def _proposed_by_an_agent(location: Location, settings: Settings) -> Settings:
    """Settings whose checks are proven: these, or an agent's that the user has approved. Exits if there are none."""
    from depute.cli import foreground
    from depute.pipeline import preflight
    from depute.steering import proposed_checks

    trusted_settings.load(location)
    commit = asyncio.run(preflight.check_repository(location))

    async def trials() -> list[Trial]:
        return [each async for each in prove(location, settings, commit)] if settings.checks else []

    found = proposed_checks.Survey(settings, asyncio.run(trials()))
    if found.is_proven:
        echo("The checks already pass in a fresh worktree, so no agent is needed.", err=True)
        return settings
    driver = asyncio.run(proposed_checks.start_survey(location, commit, found))
    with redirect_stdout(sys.stderr):
        foreground.drive(driver, location, as_json=False)
    if not found.is_proven:
        raise DeputeError(strip_controls(f"No setup and checks were proven, so nothing was written.\n{found.faults}"))
    shown = ["These pass in a fresh worktree, and the tests fail when the source is broken:", *_rows(found.settings)]
    echo("\n".join(map(quote_if_unprintable, shown)), err=True)
    if not can_confirm():
        echo(f"There is no terminal to approve them in. To use them, put them in {config.FILE_NAME}.", err=True)
        raise typer.Exit(3)
    if not confirm(f"Write them to {config.FILE_NAME}?"):
        raise UsageError("Nothing was written.")
    return found.settings


def _rows(settings: Settings) -> Iterator[str]:
    rows = [(f"check {name}", check.run) for name, check in settings.checks.items()]
    rows += [("setup", settings.workspace.setup or ""), ("copy", ", ".join(settings.workspace.copied))]
    width = max(len(label) for label, _ in rows)
    return (f"  {label:<{width}}  {value}" for label, value in rows if value)
