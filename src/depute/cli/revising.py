"""Commands for a change of mind."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from depute.cli.options import AsJson, Auto, NoRun, Reload, RunId, typed
from depute.errors import UsageError

if TYPE_CHECKING:
    from depute.pipeline.revising.asking import Asking
    from depute.pipeline.revising.revision import Ask


def revise(
    run: RunId,
    words: Annotated[
        str, typer.Argument(metavar="[TEXT]", help="What should change. Or edit Requirement.md.", callback=typed)
    ] = "",
    auto: Auto = False,
    reload: Reload = False,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Change a work's requirement, and rebuild only what that touches."""
    _carry_out(run, lambda asking: asking.revise(words.strip(), auto), reload, no_run, as_json)


def overturn(
    run: RunId,
    decision: Annotated[str, typer.Argument(metavar="DECISION", help="Such as D-01.", callback=typed)],
    choice: Annotated[str, typer.Argument(help="An option's number, or your own words.", callback=typed)],
    auto: Auto = False,
    reload: Reload = False,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Change a decision, and rebuild only what rests on it."""
    _carry_out(run, lambda asking: asking.overturn(decision, choice, auto), reload, no_run, as_json)


def _carry_out(
    run: str, compose: Callable[["Asking"], Awaitable["Ask"]], reload: bool, no_run: bool, as_json: bool
) -> None:
    import asyncio

    from depute.cli import procedures
    from depute.cli.driving import carry_on
    from depute.cli.target import Target
    from depute.pipeline import works

    target = Target.named(run)
    if not target.is_work:
        raise UsageError(f"{target.id} is not a work, and has no requirement. `depute send` gives it a follow-up.")
    target.require_idle()
    asking = works.asking(target.journal, target.id, target.location)

    async def composed() -> "Ask":
        return await compose(asking)

    ask = asyncio.run(composed())
    # The preflight comes first, so that a missing key leaves the work as it was.
    driver = procedures.driver(target, reload=reload) if reload or not no_run else None
    if driver:
        driver.staff.probe(["specifier"] * ask.needs_specifier + ["planner"] * ask.needs_planner)
    asking.record(ask)
    carry_on(target, None if no_run else driver, as_json)
