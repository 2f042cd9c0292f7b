"""Commands that take a work towards the user's own branch: read it, bring it up to date, and merge it."""

import asyncio
import subprocess
from typing import Annotated

import typer

from depute.cli import completion, report
from depute.cli.foreground import carry_on
from depute.cli.options import AsJson, Auto, RunId, typed
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.errors import DeputeError
from depute.steering import actions, changes, dispatch, merging
from depute.steering.run_ref import RunRef


def diff(
    run: RunId,
    task: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK]", help="Left out, the whole work.", callback=typed, autocompletion=completion.tasks
        ),
    ] = None,
    stat: Annotated[bool, typer.Option("--stat", help="List the files, and not their lines.")] = False,
) -> None:
    """Print the change of a work or a task. Of a task that has not landed, it is the last attempt."""
    target = RunRef.named(run)
    target.require_work()
    dispatch.catch_up(target)
    change = asyncio.run(changes.of(target, task))
    if change.remark:
        echo(change.remark, err=True)
    if change.arguments:  # git itself prints it, with the user's pager and colours.
        command = ["git", change.arguments[0], *(["--stat"] if stat else []), *change.arguments[1:]]
        raise typer.Exit(1 if subprocess.run(command, cwd=target.location.root).returncode > 0 else 0)


def sync(
    run: RunId,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Left out, the branch that the work started from.", callback=typed)
    ] = None,
    auto: Auto = False,
    as_json: AsJson = False,
) -> None:
    """Merge the moved base into a work, have a builder resolve any conflict, and check the result."""
    target = RunRef.named(run)
    if (driver := actions.sync(target, base, auto=auto)) is None:
        echo(f"{target.id} is level with its base already.", err=True)
    carry_on(target, driver, as_json)


def merge(
    run: RunId,
    squash: Annotated[bool, typer.Option("--squash", help="Make it one commit, which keeps the evidence.")] = False,
    as_json: AsJson = False,
) -> None:
    """Bring a work's branch into the current one, whole or not at all, unless the merged files fail a check."""
    target = RunRef.named(run)
    target.require_work()
    target.require_idle()
    dispatch.catch_up(target)

    def announce(name: str, files: str) -> None:
        echo(dim(f'Running "{name}" on {files}.'), err=True)

    async def merge_it() -> str:
        stop_on_signals()
        return await merging.merge_work(target, announce, squash=squash)

    try:
        echo(asyncio.run(merge_it()), err=as_json)
    except asyncio.CancelledError:
        raise DeputeError(f"\nStopped. Nothing was changed, unless `git log` shows {target.id} merged whole.") from None
    if as_json:
        report.show(target, as_json)
