"""Commands for a change of mind."""

from typing import Annotated

import typer

from depute.cli import completion
from depute.cli.foreground import carry_on
from depute.cli.options import AsJson, Auto, NoRun, Reload, RunId, typed
from depute.steering import actions
from depute.steering.actions import RevisionRequest
from depute.steering.run_ref import RunRef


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
    _carry_out(run, lambda requester: requester.revise(words.strip(), auto), reload, no_run, as_json)


def overturn(
    run: RunId,
    decision: Annotated[
        str,
        typer.Argument(metavar="DECISION", help="Such as D-01.", callback=typed, autocompletion=completion.decisions),
    ],
    choice: Annotated[str, typer.Argument(help="An option's number, or your own words.", callback=typed)],
    auto: Auto = False,
    reload: Reload = False,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Change a decision, and rebuild only what rests on it."""
    _carry_out(run, lambda requester: requester.overturn(decision, choice, auto), reload, no_run, as_json)


def _carry_out(run: str, change: RevisionRequest, reload: bool, no_run: bool, as_json: bool) -> None:

    target = RunRef.named(run)
    carry_on(target, actions.revise(target, change, reload=reload, no_run=no_run), as_json)
