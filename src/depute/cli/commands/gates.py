"""Commands that answer a gate and then carry the run on."""

from collections.abc import Callable
from typing import Annotated

import typer

from depute.cli import completion
from depute.cli.foreground import carry_on
from depute.cli.options import AsJson, NoRun, RunId, typed
from depute.cli.terminal import echo
from depute.journal.records import Answer, Gate
from depute.runtime import gates
from depute.steering import actions
from depute.steering.run_ref import RunRef

WhichGate = Annotated[
    str | None,
    typer.Option("--gate", metavar="G-2", help="Which gate, if several are open.", autocompletion=completion.gates),
]


def approve(run: RunId, gate: WhichGate = None, no_run: NoRun = False, as_json: AsJson = False) -> None:
    """Approve the open gate, with your edits to its documents. At a question, take the recommendation."""

    _reply(run, gate, gates.approval, no_run, as_json)


def reject(
    run: RunId,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What should change.", callback=typed)],
    gate: WhichGate = None,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Send the open gate back with a note."""

    _reply(run, gate, lambda _: gates.rejection(note), no_run, as_json)


def answer(
    run: RunId,
    choice: Annotated[str, typer.Argument(help="An option's number, or your own words.", callback=typed)],
    note: Annotated[str, typer.Option(metavar="TEXT", help="A hint to go with it.", callback=typed)] = "",
    gate: WhichGate = None,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Answer an open question."""

    _reply(run, gate, lambda asked: gates.choice(asked, choice, note), no_run, as_json)


def _reply(run: str, wanted: str | None, compose: Callable[[Gate], Answer], no_run: bool, as_json: bool) -> None:

    target = RunRef.named(run)
    driver = actions.answer(target, wanted, compose, no_run=no_run)
    if driver is None:
        rest = f" The process that drives {target.id} will take it from here." if target.is_driven else ""
        echo(f"Recorded.{rest}", err=True)
    carry_on(target, driver, as_json)
