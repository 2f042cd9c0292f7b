"""`depute eval`: how one agent alone and the whole team do on a repository's own history."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import evaluation_report, given_checks
from depute.cli.options import AsJson, Budget, Checks, Setup, typed
from depute.cli.signals import stop_on_signals
from depute.cli.terminal import dim, echo
from depute.errors import DeputeError, UsageError
from depute.evaluation import history
from depute.evaluation.replay import BudgetSpent, Evaluation
from depute.text import one_line
from depute.workspace.git import Git
from depute.workspace.location import locate
from depute.workspace.sandbox import sandbox_choice


def evaluate(
    clone: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="A clone. Its files are only read.")
    ] = Path(),
    engine: Annotated[
        str | None, typer.Option(metavar="NAME", help="The engine of every role.", callback=typed)
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER:MODEL", help="The model of every role.", callback=typed)
    ] = None,
    commits: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the newest commits to replay.")] = 10,
    named: Annotated[
        list[str] | None, typer.Option("--commit", metavar="REV", help="Replay this one instead. Repeatable.")
    ] = None,
    checks: Checks = None,
    setup: Setup = None,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Replay a repository's commits with their tests hidden, by one agent alone and by depute."""

    location = locate(clone.resolve())
    location.require_repository()
    settings = given_checks.settings_with(location, checks or [], setup)
    if chosen := {name: value for name, value in (("engine", engine), ("model", model)) if value}:
        settings = settings.model_copy(update=chosen | {"roles": {}})
    if sandbox_choice.find(settings) is None:
        echo("There is no sandbox, so an agent's commands could read the answers in the clone.", err=True)
    candidates = history.candidates(Git(location.root), [typed(each) or "" for each in named or []])
    evaluation = Evaluation(location, settings, budget or settings.limits.cost_usd, _tell)

    async def carry_out() -> None:
        stop_on_signals()
        await evaluation.carry_out(candidates, len(named) if named else commits)

    stopped: DeputeError | None = None
    try:
        asyncio.run(carry_out())
    except UsageError:
        raise
    except DeputeError as error:
        stopped = error
    except asyncio.CancelledError:
        stopped = DeputeError("Stopped.")
    echo(
        json.dumps(evaluation_report.as_json(evaluation)) if as_json else "\n".join(evaluation_report.lines(evaluation))
    )
    if isinstance(stopped, BudgetSpent):
        echo(str(stopped), err=True)
        raise typer.Exit(3)
    if stopped:
        raise DeputeError(f"{stopped}\nThe same command goes on from here.")
    if not evaluation.finished:
        raise DeputeError(
            "No commit could be used. One is usable if its tests pass with its code and fail without. "
            "If the checks fail on old commits, give others with --check and --setup."
        )


def _tell(line: str) -> None:
    indent = line.removesuffix(line.lstrip(" "))
    echo(dim(indent + one_line(line, 300)), err=True)
