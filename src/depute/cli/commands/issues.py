"""Commands that take their work from a forge."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from depute.cli.foreground import drive
from depute.cli.options import AsJson, Auto, Budget, NoChecks, Quick, typed
from depute.errors import UsageError
from depute.forges import connection
from depute.journal.lease import Busy
from depute.pipeline import preflight
from depute.pipeline.issues import intake, start_batch
from depute.runtime.driver import Driver
from depute.workspace import trusted_settings
from depute.workspace.location import locate

Merge = Annotated[bool, typer.Option("--merge", help="Merge the pull request once it is reviewed and green.")]


def work_on(
    issue: Annotated[str, typer.Argument(help="An issue's number or URL.", callback=typed)],
    merge: Merge = False,
    remediate: Annotated[
        bool, typer.Option("--remediate", help="ISSUE is a pull request: mend its CI, findings and conflicts.")
    ] = False,
    auto: Auto = False,
    quick: Quick = False,
    no_checks: NoChecks = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Take an issue to a reviewed, green pull request. Given again, it carries on."""

    location = locate(Path.cwd())
    options = intake.Options(auto=auto, quick=quick, merge=merge, no_checks=no_checks)

    async def take() -> Driver:
        await preflight.check_repository(location)
        async with connection.connect(location.root, trusted_settings.load(location).forge) as forge:
            number = forge.address.number(issue)
            await connection.preflight(forge)
            try:
                return await intake.take(location, forge, number, options, budget, remediate=remediate)
            except Busy as busy:
                raise UsageError(str(busy)) from None

    raise typer.Exit(drive(asyncio.run(take()), location, as_json))


def orchestrate(
    issues: Annotated[list[str] | None, typer.Argument(metavar="[ISSUE]...", help="Numbers or URLs.")] = None,
    label: Annotated[str | None, typer.Option(help="Take the open issues with this label.", callback=typed)] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep taking issues as they are labelled.")] = False,
    merge: Merge = False,
    auto: Auto = False,
    quick: Quick = False,
    no_checks: NoChecks = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Work on many issues at once, in the order that their dependencies and files allow, under one budget."""

    location = locate(Path.cwd())
    options = intake.Options(auto=auto, quick=quick, merge=merge, no_checks=no_checks)
    references = [typed(each) or "" for each in issues or []]
    driver = asyncio.run(start_batch.start_batch(location, references, label, watch, options, budget))
    raise typer.Exit(drive(driver, location, as_json))
