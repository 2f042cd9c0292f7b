"""The table of commands."""

from typing import Annotated

import typer

from depute.cli import (
    agents,
    answering,
    cluster,
    collecting,
    delegating,
    doctor,
    init,
    issues,
    mcp,
    proving,
    reading,
    revising,
    stepping_in,
    trust,
    ui,
    verifying,
    working,
)

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)

_PANELS = {
    "Look after a project": (init.init, trust.trust, collecting.gc),
    "Do work": (working.demo, doctor.doctor, working.work, working.resume, working.cancel, working.merge),
    "From a forge": (issues.work_on, issues.orchestrate),
    "Delegate": (delegating.run, delegating.send, delegating.map_, delegating.flow),
    "On a cluster": (cluster.worker, cluster.copy_journal),
    "Answer a gate": (answering.approve, answering.reject, answering.answer),
    "Change your mind": (revising.revise, revising.overturn),
    "After a failure": (stepping_in.retry, stepping_in.open_, stepping_in.skip),
    "Look": (reading.status, reading.log, reading.threads, verifying.verify, proving.prove),
    "Serve": (ui.ui, mcp.mcp),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_").replace("_", "-"), rich_help_panel=panel)(command)
app.add_typer(agents.app, name="agents", rich_help_panel="Look")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"depute {version('depute')}")
        raise typer.Exit


@app.callback()
def _depute(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Hand a requirement to a team of isolated AI agents, and get back verified git commits."""
