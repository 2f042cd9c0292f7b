"""`depute log`, which prints a run's events and is safe beside a running driver."""

import json
import time
from typing import Annotated

import typer

from depute.cli import completion
from depute.cli.options import AsJson, RunId
from depute.cli.stream import Stream, as_line, as_object
from depute.cli.terminal import echo
from depute.steering.run_ref import RunRef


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
