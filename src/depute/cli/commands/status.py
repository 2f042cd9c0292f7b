"""`depute status` and `depute threads`, which only read. Scripts poll them, so they import nothing slow."""

import json
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import completion, report
from depute.cli.options import AsJson, RunId, typed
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
    statuses = RunRef.statuses(location, journal, journal.runs()) if journal else []
    report.show_all(statuses, as_json)
    if location.cluster and not statuses:
        from depute.runtime.startup.cluster_preflight import left_behind  # Slow to import, and seldom needed.

        echo(left_behind(location), err=True)


def threads(run: RunId, as_json: AsJson = False) -> None:
    """Draw a run's threads as a tree, with their tokens and cost."""

    target = RunRef.named(run)
    status = target.status
    records = [status.as_seen(record) for record in target.journal.threads(target.id)]
    if as_json:
        listed = [{name: value for name, value in timed_json(record).items() if name != "key"} for record in records]
        echo(json.dumps({"id": target.id, "threads": listed}))
    else:
        echo("\n".join([f"{report.heading(status)}  {dim(spend(status.usage))}", *report.thread_tree(records)]))
