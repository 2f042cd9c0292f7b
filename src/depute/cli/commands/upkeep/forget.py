"""`depute forget`: deleting the record of a run that has ended."""

import json
from typing import Annotated

import typer

from depute.cli.confirm import can_confirm, confirm
from depute.cli.options import AsJson, RunId
from depute.cli.terminal import echo
from depute.errors import UsageError
from depute.steering import forgetting
from depute.steering.run_ref import RunRef
from depute.text import one_line


def forget(
    run: RunId,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete an ended run's journal entries, documents and log. Its branch and saved attempts stay."""
    target = RunRef.named(run)
    forgetting.require_ended(target)
    title = one_line(target.journal.run(target.id).title, 60)
    question = f"Delete the record of {target.id} ({title}) for good? Its commits stay, but it can't be resumed."
    if not (yes or can_confirm()):
        raise UsageError(f"There is no terminal to ask in. To delete the record of {target.id}, add --yes.")
    if not (yes or confirm(question)):
        raise UsageError("Nothing was deleted.")
    forgetting.forget(target)
    echo(
        json.dumps({"id": target.id, "forgotten": True}) if as_json else f"{target.id} is forgotten. Its commits stay."
    )
