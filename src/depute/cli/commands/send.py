"""`depute send`: a message for a work's agents, or a follow-up for a finished thread."""

from typing import Annotated

import typer

from depute.cli import completion, report
from depute.cli.foreground import drive
from depute.cli.options import AsJson, RunId, typed
from depute.cli.terminal import echo
from depute.errors import UsageError
from depute.jobs import start
from depute.steering import actions
from depute.steering.run_ref import RunRef


def send(
    run: RunId,
    text: Annotated[str, typer.Argument(help="What to say.", callback=typed)],
    task: Annotated[
        str | None,
        typer.Option(
            metavar="TASK-02",
            help="Of a work. Left out, all unfinished tasks.",
            callback=typed,
            autocompletion=completion.tasks,
        ),
    ] = None,
    thread: Annotated[str | None, typer.Option(metavar="T-3", help="Of any other run. Left out, the top one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Steer a work's builders while they run, or continue a finished thread with all that it knew."""
    target = RunRef.named(run)
    if target.kind != "work":
        if task:
            raise UsageError(f"{target.id} is not a work, so it has no tasks. Name a thread with --thread.")
        target.require_idle()
        driver = start.send(target.journal, target.id, target.location, thread, text)
        raise typer.Exit(drive(driver, target.location, as_json))
    if thread:
        raise UsageError(f"A message to a work goes to a task. Give --task, as `depute status {target.id}` names it.")
    echo(actions.send(target, text, task), err=as_json)
    if as_json:
        report.show(target, as_json)
