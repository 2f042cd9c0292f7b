"""Commands for a cluster."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from depute.cli.options import AsJson
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.cluster.copy_journal import move_in
from depute.errors import needing
from depute.text import count, one_line
from depute.workspace.location import locate


def worker(
    slots: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Tasks or rows at once.")] = 4,
    runs: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs to drive at once.")] = 20,
) -> None:
    """Carry out the cluster's runs, tasks and rows in this clone, until it is stopped."""

    with needing("cluster"):
        from depute.cluster.worker import serve

    async def serve_until_stopped() -> None:
        stop_on_signals()
        await serve(
            locate(Path.cwd()),
            slots,
            runs,
            lambda news: echo(f"{dim(time.strftime('%H:%M:%S'))} {one_line(news, 300)}", err=True),
        )

    with suppress(asyncio.CancelledError):
        asyncio.run(serve_until_stopped())
    echo("Stopped. Other workers take over what it was doing.", err=True)


def copy_journal(as_json: AsJson = False) -> None:
    """Copy this repository's own journal into the cluster's empty one, and push the commits that it names."""

    rows = asyncio.run(move_in(locate(Path.cwd())))
    copied = f"Copied {count(rows['runs'], 'run')}, with {count(rows['events'], 'event')}. The original is unchanged."
    echo(json.dumps({"runs": rows["runs"], "events": rows["events"]}) if as_json else copied)
