"""Commands that use the runtime without the pipeline."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer

from depute.cli.foreground import drive
from depute.cli.options import AsJson, Budget, Header, Separator, typed
from depute.cli.terminal import echo
from depute.errors import UsageError
from depute.jobs import map_input, start
from depute.jobs.spec import AgentJob, FlowJob, JobSpec, MapJob
from depute.text import count, one_line
from depute.workspace.location import locate

AgentName = Annotated[str, typer.Argument(help="An agent's name, or NAME@VERSION.", callback=typed)]
Auto = Annotated[bool, typer.Option("--auto", help="Take recommended choices. Confirmations still wait.")]


def run(
    agent: AgentName,
    text: Annotated[str, typer.Argument(help="The job.", callback=typed)],
    auto: Auto = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Give a job to an agent, in the current folder."""

    _start(AgentJob(agent=agent, text=text), auto, budget, as_json)


def map_(
    agent: AgentName,
    file: Annotated[Path, typer.Argument(help="CSV, JSON Lines, or text with one item a line.")],
    task: Annotated[
        str, typer.Option(metavar="TEMPLATE", help="The job, with {COLUMN} or {row} in it.", callback=typed)
    ],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new .csv or .jsonl file for the results.")] = None,
    header: Header = None,
    separator: Separator = None,
    auto: Auto = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Give an agent one job for each row of a file."""

    if out and out.suffix.lower() not in (".csv", ".jsonl"):
        raise UsageError(f"--out takes a .csv or .jsonl file, not {out}.")
    if out and out.exists():
        raise UsageError(f"{out} already exists. Name a new file for --out, or remove it.")
    nearest = out and next(folder for folder in out.resolve().parents if folder.exists())
    if nearest and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UsageError(f"--out needs a folder that can be written to, and {nearest} is not one.")
    suffix = ".csv" if file.suffix.lower() in (".csv", ".tsv") else ".jsonl"
    rows = map_input.read(file, task, map_input.Layout(header, separator))
    job = MapJob(agent=agent, rows=rows, out=out and out.resolve(), suffix=suffix)
    echo(one_line(f"{file} has {count(len(job.rows), 'row')}. The first job: {job.rows[0].prompt}", 200), err=True)
    _start(job, auto, budget, as_json)


def flow(
    file: Annotated[Path, typer.Argument(help="A Python file with `async def main(flow)`.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="For main.")] = None,
    auto: Auto = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Run a script that calls agents. It can wait for a person, and resumes after a crash or an edit."""

    pairs = [(typed(argument) or "").partition("=") for argument in arguments or []]
    if malformed := [name for name, equals, _ in pairs if not equals]:
        raise UsageError(f'Give "{malformed[0]}" as NAME=VALUE.')
    _start(FlowJob(file=file.resolve(), arguments={name: value for name, _, value in pairs}), auto, budget, as_json)


def _start(job: AgentJob | MapJob | FlowJob, auto: bool, budget: float | None, as_json: bool) -> None:

    location = locate(Path.cwd())
    driver = asyncio.run(start.start_job(location, JobSpec(job=job, folder=Path.cwd(), auto=auto), budget))
    raise typer.Exit(drive(driver, location, as_json))
