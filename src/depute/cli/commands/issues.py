"""Commands that take their work from a forge."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from depute.cli.foreground import drive
from depute.cli.options import AsJson, Attach, Auto, Budget, Merge, NoChecks, Quick, RunId, Watch, typed
from depute.errors import UsageError
from depute.forges import connection
from depute.journal.lease import Busy
from depute.pipeline import preflight
from depute.pipeline.issues import follow_ups, intake, start_batch
from depute.pipeline.state import attachments
from depute.runtime.driver import Driver
from depute.steering import actions
from depute.steering.run_ref import RunRef
from depute.workspace import trusted_settings
from depute.workspace.location import locate


def pr(run: RunId, merge: Merge = False, watch: Watch = False, auto: Auto = False, as_json: AsJson = False) -> None:
    """Make a work a pull request, and wait for its CI. Given again, it answers the review."""
    target = RunRef.named(run)
    driver = actions.open_pull(target, follow_ups.PullOptions(merge=merge, watch=watch, auto=auto))
    raise typer.Exit(drive(driver, target.location, as_json))


def work_on(
    issue: Annotated[str, typer.Argument(help="An issue's number or URL.", callback=typed)],
    merge: Merge = False,
    watch: Watch = False,
    attach: Attach = None,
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
    options = intake.Options(auto=auto, quick=quick, merge=merge, no_checks=no_checks, watch=watch)
    attached = attachments.read(attach or [])

    async def take() -> Driver:
        await preflight.check_repository(location)
        async with connection.connect(location.root, trusted_settings.load(location).forge) as forge:
            number = forge.address.number(issue)
            await connection.preflight(forge)
            try:
                return await intake.take(
                    location, forge, number, options, budget, remediate=remediate, attached=attached
                )
            except Busy as busy:
                raise UsageError(str(busy)) from None

    raise typer.Exit(drive(asyncio.run(take()), location, as_json))


def orchestrate(
    issues: Annotated[list[str] | None, typer.Argument(metavar="[ISSUE]...", help="Numbers or URLs.")] = None,
    label: Annotated[str | None, typer.Option(help="Take the open issues with this label.", callback=typed)] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep taking labelled issues, and answering their reviews.")
    ] = False,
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
