"""The table of commands."""

from typing import Annotated

import typer

from depute.cli.commands import (
    agents,
    cluster,
    doctor,
    gates,
    gc,
    init,
    issues,
    jobs,
    mcp,
    prove,
    recover,
    revise,
    status,
    trust,
    ui,
    verify,
    work,
)

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)

_PANELS = {
    "Look after a project": (init.init, trust.trust, gc.gc),
    "Do work": (work.demo, doctor.doctor, work.work, work.resume, work.cancel, work.merge),
    "From a forge": (issues.work_on, issues.orchestrate),
    "Delegate": (jobs.run, jobs.send, jobs.map_, jobs.flow),
    "On a cluster": (cluster.worker, cluster.copy_journal),
    "Answer a gate": (gates.approve, gates.reject, gates.answer),
    "Change your mind": (revise.revise, revise.overturn),
    "After a failure": (recover.retry, recover.open_, recover.skip),
    "Look": (status.status, status.log, status.threads, verify.verify, prove.prove),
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
