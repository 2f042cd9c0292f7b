"""`depute trust`: agreeing to what a repository asks for, and taking that back."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from depute import config
from depute.cli.confirm import can_confirm
from depute.cli.consent_prompt import TerminalAsker, listing
from depute.cli.options import AsJson
from depute.cli.terminal import echo
from depute.errors import UsageError
from depute.steering.permissions import asked_by
from depute.workspace import consent
from depute.workspace.consent import Permission
from depute.workspace.location import Location, locate
from depute.workspace.sandbox import sandbox_choice


def trust(
    show: Annotated[bool, typer.Option("--show", help="Only show it, and agree to nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Agree without the question, as in a script.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take back your consent for this repository.")] = False,
    revoke_no_sandbox: Annotated[
        bool, typer.Option("--revoke-no-sandbox", help="Take back your yes to commands without a sandbox.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what this repository asks to run, send or open outside the sandbox, and agree to it."""

    if show + yes + (revoke or revoke_no_sandbox) > 1:
        raise UsageError("--show, --yes and revoking don't go together. Give one of them.")
    location, wanted = locate(Path.cwd()), []
    if revoke or revoke_no_sandbox:
        lines = _revoke(location, revoke, revoke_no_sandbox)
    else:
        wanted = asked_by(location)
        asks = can_confirm() and not (show or yes)
        lines = _review(location, wanted, agrees=not show, asks=asks)
        lines += _sandbox(location, asks=asks)
    echo("\n".join(lines), err=as_json)
    if as_json:
        new = consent.missing(location, wanted)
        listed = [asdict(each) | {"agreed": each not in new} for each in wanted]
        echo(json.dumps({"permissions": listed, "accepts_no_sandbox": consent.accepts_no_sandbox()}))


def _revoke(location: Location, repository: bool, no_sandbox: bool) -> list[str]:
    lines = []
    if repository:
        consent.revoke(location)
        lines.append("Nothing is agreed to in this repository now. Runs that have begun keep what they have pinned.")
    if no_sandbox:
        consent.revoke_no_sandbox()
        lines.append("Where there is no sandbox, depute will ask again.")
    return lines


def _review(location: Location, wanted: list[Permission], *, agrees: bool, asks: bool) -> list[str]:
    """Record the consent if it is given, and return what to tell the user."""
    new = consent.missing(location, wanted)
    if asks and new:
        if not TerminalAsker().permissions(location, wanted):
            raise UsageError("Nothing new was agreed to.")
        return ["Agreed."]
    lines = [listing(location, wanted) if wanted else "This repository asks for nothing that needs your consent."]
    if agrees:
        consent.agree(location, wanted)
    if new:
        lines.append("Agreed." if agrees else "`depute trust` agrees to the new ones.")
    if new and not agrees and consent.is_given_by_variable():
        lines.append(f"While {consent.VARIABLE}=1 is set, they are used all the same.")
    return lines


def _sandbox(location: Location, *, asks: bool) -> list[str]:
    """If there is no sandbox, say whether the user has accepted that. Only a person at a terminal can accept it."""

    settings = config.read_unchecked(location.root)
    if settings.sandbox != "auto" or not (reason := sandbox_choice.why_none(settings)):
        return []
    if consent.accepts_no_sandbox() or (asks and TerminalAsker().no_sandbox(reason)):
        return ["There is no sandbox, and you have said yes to commands without one."]
    return [sandbox_choice.refusal(reason)]
