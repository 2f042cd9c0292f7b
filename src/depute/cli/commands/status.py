"""Commands that only read, and are safe beside a running driver."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import completion, report
from depute.cli.options import AsJson, RunId, typed
from depute.cli.stream import Stream, as_line, as_object
from depute.cli.terminal import dim, echo
from depute.journal.store import Journal
from depute.runtime.reporting.status import timed_json
from depute.steering.formatting import spend
from depute.steering.run_ref import RunRef
from depute.workspace.location import locate


def status(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Left out, all runs.", callback=typed, autocompletion=completion.runs),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show where a run stands, and what to type next."""

    if run is not None:
        target = RunRef.named(run)
        report.show(target, as_json)
        return
    location = locate(Path.cwd())
    journal = Journal.existing(location.journal)
    statuses = [RunRef(location, journal, each.id).status for each in journal.runs()] if journal else []
    report.show_all(statuses, as_json)
    if location.cluster and not statuses:
        from depute.runtime.startup.cluster_preflight import left_behind  # Slow to import, and seldom needed.

        echo(left_behind(location), err=True)


def log(
    run: RunId,
    thread: Annotated[
        str | None, typer.Option(metavar="T-3", help="One thread's whole stream.", autocompletion=completion.threads)
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing until the run stops.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a run's events."""

    target = RunRef.named(run)
    stream = Stream(target, thread and target.journal.thread(target.id, thread).id)
    while True:
        going = follow and target.is_driven
        for record in stream.new():
            echo(json.dumps(as_object(record)) if as_json else as_line(record, whole=thread is not None))
        if not going:
            return
        time.sleep(0.2)


def threads(run: RunId, as_json: AsJson = False) -> None:
    """Draw a run's threads as a tree, with their tokens and cost."""

    target = RunRef.named(run)
    records = target.journal.threads(target.id)
    if as_json:
        listed = [{name: value for name, value in timed_json(record).items() if name != "key"} for record in records]
        echo(json.dumps({"id": target.id, "threads": listed}))
    else:
        status = target.status
        echo("\n".join([f"{report.heading(status)}  {dim(spend(status.usage))}", *report.thread_tree(records)]))
