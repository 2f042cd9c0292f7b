"""Driving a run in the foreground."""

import asyncio
import gc
import sys
from contextlib import redirect_stdout

import typer

from depute.cli import report
from depute.cli.confirm import can_ask
from depute.cli.display import Display
from depute.cli.gate_prompt import Prompt
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import echo
from depute.concurrency import stop
from depute.errors import needing
from depute.journal.lease import Busy
from depute.runtime.driver import Driver
from depute.steering import dispatch
from depute.steering.run_ref import RunRef
from depute.workspace import consent
from depute.workspace.location import Location


def drive(driver: Driver, location: Location, as_json: bool) -> int:
    """Carry the run as far as it goes, report on it, and return the exit status."""
    target = RunRef(location, driver.journal, driver.run)
    if is_remote := driver.resources.goes_to_cluster:
        with needing("cluster"):
            from depute.cluster.submission import Submission

        driver = Submission.of(driver)
        echo(f"{driver.run} goes to the cluster's queue, where a `depute worker` takes it.", err=True)
    consent.asker.set(None)  # The display has the terminal from here on, so consent can't be asked for.
    # Exempt the imported modules from garbage collection, which would otherwise stall every task to walk them.
    gc.freeze()
    try:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # A script may print.
            asyncio.run(_attend(driver, target))
    except asyncio.CancelledError:
        echo("\nIt goes on in the cluster." if is_remote else "\nStopped. Nothing is lost.", err=True)
    except Busy as busy:
        echo(str(busy), err=True)
    status = target.status
    echo("\n".join(["", *report.lines(status, location)]), err=as_json)
    if as_json:
        report.show(target, as_json)
    return status.exit_code


def carry_on(target: RunRef, driver: Driver | None, as_json: bool) -> None:
    """Drive the run on after a person's action, or with no driver just show its status."""
    if driver:
        raise typer.Exit(drive(driver, target.location, as_json))
    if not target.is_driven:
        dispatch.refresh(target)
    report.show(target, as_json)


async def _attend(driver: Driver, target: RunRef) -> None:
    stop_on_signals()
    display = Display(target)
    prompt = Prompt(target, display) if can_ask() else None
    attendants = [asyncio.create_task(display.keep_current()), *([prompt.serving] if prompt else [])]
    try:
        while True:
            ending = await driver.drive(prompt.offer if prompt else lambda _: None)
            if not (prompt and ending.gates and await prompt.one_is_answered(ending.gates)):
                break
            if target.journal.run(target.id).state != "waiting":
                break  # Another process has resumed the run, or cancelled it.
    finally:
        await stop(*attendants)
        await driver.resources.close()
