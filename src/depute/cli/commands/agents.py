"""`depute agents`: the definitions that are found."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from depute.agents import rosters
from depute.agents.catalog import Catalog
from depute.cli import plain_help
from depute.cli.options import AsJson
from depute.cli.terminal import dim, echo, styled
from depute.errors import UsageError
from depute.pipeline import roles
from depute.runtime.startup.pinned import BUILT_IN_ROLES, kept_versions
from depute.text import one_line, strip_controls
from depute.workspace.location import locate

app = typer.Typer(cls=plain_help.Group, no_args_is_help=True, help="List and show agent definitions.")


@app.command("list", cls=plain_help.Command)
def list_(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Left out, the usual folders.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the agents, with their versions and problems."""

    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.")
    root = locate(Path.cwd()).root
    catalog = Catalog.in_folders([folder.resolve()], root) if folder else Catalog.of(root)
    agents = sorted(catalog.agents.values(), key=lambda agent: agent.name)
    if as_json:
        listed = [agent.model_dump(include={"name", "description", "version", "path"}) for agent in agents]
        echo(json.dumps({"agents": listed, "problems": [asdict(problem) for problem in catalog.problems]}))
        return
    width = max((len(agent.name) for agent in agents), default=0)
    for agent in agents:
        echo(f"{styled(agent.name.ljust(width), 'bold')}  {dim(agent.version)}  {one_line(agent.description, 70)}")
    if not agents:
        echo(f"No agents in {folder or '.depute/agents/, .claude/agents/ or ~/.claude/agents/'}.")
    for problem in catalog.problems:
        echo(styled(one_line(f"{problem.path}: {problem.message}"), "yellow"))


@app.command(cls=plain_help.Command)
def show(name: Annotated[str, typer.Argument(help="A name, or NAME@VERSION.")], as_json: AsJson = False) -> None:
    """Show an agent or a built-in role as depute understands it."""

    location = locate(Path.cwd())
    catalog = Catalog.of(location.root)
    own = catalog.agents.get(name)
    if name in BUILT_IN_ROLES and (own is None or Path(own.path).parent == location.root / ".depute" / "agents"):
        catalog.agents[name] = roles.role(name, location.root)
    agent = rosters.resolve(name, catalog, lambda each: kept_versions(location, each))
    versions = [each.version for each in kept_versions(location, agent.name)]
    if as_json:
        echo(json.dumps(agent.model_dump(mode="json") | {"versions": versions}))
        return
    facts = agent.model_dump(exclude={"prompt", "problems"}) | {"versions run": versions}
    for key, value in facts.items():
        if value:
            shown = ", ".join(value) if isinstance(value, list | tuple | dict) else str(value)
            echo(f"{dim(key.replace('_', ' ').ljust(13))}{one_line(shown)}")
    for problem in agent.problems:
        echo(styled(f"{'problem':13}{one_line(problem)}", "yellow"))
    echo(f"\n{strip_controls(agent.prompt)}")
