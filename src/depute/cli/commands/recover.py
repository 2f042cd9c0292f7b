"""Commands for a task that did not land."""

import asyncio
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from depute.cli import completion
from depute.cli.foreground import carry_on
from depute.cli.options import AsJson, NoRun, Reload, RunId, typed
from depute.cli.terminal import echo
from depute.errors import UsageError
from depute.pipeline import stored_work
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.steering import actions, dispatch
from depute.steering.run_ref import RunRef
from depute.text import strip_controls

TaskId = Annotated[
    str,
    typer.Argument(metavar="TASK", help="The task, such as TASK-02.", callback=typed, autocompletion=completion.tasks),
]


def retry(
    run: RunId,
    task: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK]", help="Left out, every failed task.", callback=typed, autocompletion=completion.tasks
        ),
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="A hint for the builder.", callback=typed)] = "",
    folder: Annotated[
        Path | None, typer.Option("--from", metavar="PATH", help="A checkout with your own fix. No builder runs.")
    ] = None,
    reload: Reload = False,
    no_run: NoRun = False,
    as_json: AsJson = False,
) -> None:
    """Give failed tasks fresh attempts, or check, verify and land your own fix."""

    def step_in(work: TaskRecovery) -> None:
        if folder is None:
            work.retry(task, note.strip())
        elif task is None:
            raise UsageError(f"--from is for one task. Name it, as in `depute retry {run} TASK-01 --from PATH`.")
        else:
            asyncio.run(work.submit(task, folder, note.strip()))

    _carry_on(run, step_in, reload, no_run, as_json)


def open_(run: RunId, task: TaskId, as_json: AsJson = False) -> None:
    """Print the path of a ready worktree that holds a task's last attempt."""

    target = RunRef.named(run)
    target.require_work()
    dispatch.catch_up(target)
    opened = asyncio.run(stored_work.task_recovery(target.journal, target.id, target.location).open(task))
    echo(json.dumps({"path": str(opened.folder), "notes": opened.remarks}) if as_json else str(opened.folder))
    hand_in = f"When it is mended: depute retry {target.id} {task.upper()} --from {shlex.quote(str(opened.folder))}"
    echo(strip_controls("\n".join([*opened.remarks, hand_in])), err=True)


def skip(run: RunId, task: TaskId, no_run: NoRun = False, as_json: AsJson = False) -> None:
    """Go on without a task. Its criteria stay unmet."""

    def step_in(work: TaskRecovery) -> None:
        unmet = [f"  {criterion.id}: {criterion.text}" for criterion in work.skip(task)]
        echo("\n".join(["Skipped. These criteria stay unmet:", *unmet]) if unmet else "Skipped.", err=True)

    _carry_on(run, step_in, False, no_run, as_json)


def _carry_on(run: str, step_in: Callable[[TaskRecovery], None], reload: bool, no_run: bool, as_json: bool) -> None:

    target = RunRef.named(run)
    driver = actions.step_in(target, step_in, reload=reload, no_run=no_run)
    if target.is_driven:
        echo(f"Recorded. The process that drives {target.id} will take it from here.", err=True)
    carry_on(target, driver, as_json)
