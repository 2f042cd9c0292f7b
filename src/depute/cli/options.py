"""Arguments and options that several commands share."""

import math
import os
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import completion
from depute.errors import UsageError
from depute.text import decode


def typed(value: str | None) -> str | None:
    """Check that an argument is text. A shell can pass on bytes that are not."""
    return None if value is None else decode(os.fsencode(value), "An argument")


def _separator(value: str | None) -> str | None:
    value = "\t" if value in ("tab", r"\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise UsageError("--separator takes one character, such as ; or the word tab.")
    return value


def _dollars(value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and value > 0):
        raise typer.BadParameter("give a number of dollars above 0.")
    return value


RunId = Annotated[
    str, typer.Argument(metavar="ID", help="The run, such as WORK-01.", callback=typed, autocompletion=completion.runs)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON. Progress goes to standard error.")]
Auto = Annotated[bool, typer.Option("--auto", help="Pass the gates and take recommended choices.")]
Quick = Annotated[bool, typer.Option("--quick", help="Make it one task, with no specifier or planner.")]
NoChecks = Annotated[bool, typer.Option("--no-checks", help="Go on without the project's checks.")]
Reload = Annotated[bool, typer.Option("--reload", help="Adopt changed settings, agents and references.")]
NoRun = Annotated[bool, typer.Option("--no-run", help="Only record it, and leave the rest to `resume`.")]
Budget = Annotated[
    float | None,
    typer.Option(metavar="USD", callback=_dollars, help="The most that the run may cost before it asks."),
]
Attach = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A text or a picture for the agents to see. Repeatable.")
]
Merge = Annotated[bool, typer.Option("--merge", help="Merge the pull request once the forge's rules are met.")]
Watch = Annotated[bool, typer.Option("--watch", help="Keep answering the review until the pull request ends.")]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether a table's first row names its columns.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What parts a table's columns, or `tab`.", callback=_separator)
]
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="COMMAND", help="Runs the tests, in place of the project's checks. Repeatable."),
]
Setup = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="Readies a fresh worktree, in place of `setup`.", callback=typed)
]
