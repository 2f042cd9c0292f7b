"""The command that serves the dashboard."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from depute.cli.terminal import echo
from depute.web.server import Dashboard
from depute.workspace.location import locate


def ui(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, show_default=False, help="Left out, a free one.")
    ] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Don't open a browser.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the address as JSON.")] = False,
) -> None:
    """Watch and steer runs from a page on this machine."""

    with suppress(KeyboardInterrupt):
        dashboard = Dashboard(locate(Path.cwd()), port)
        echo(json.dumps({"url": dashboard.url}) if as_json else dashboard.url)
        echo("Whoever has this address can steer your runs. Ctrl-C ends the page, and the runs go on.", err=True)
        if sys.stdout.isatty() and not (no_open or as_json):
            dashboard.open_browser()
        dashboard.serve()
