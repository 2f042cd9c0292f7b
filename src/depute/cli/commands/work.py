"""Commands that start, carry on and end a work."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from depute import text
from depute.cli import completion, report, rows
from depute.cli.foreground import drive
from depute.cli.options import (
    AsJson,
    Attach,
    Auto,
    Budget,
    Header,
    Merge,
    NoChecks,
    Quick,
    Reload,
    RunId,
    Separator,
    Watch,
    typed,
)
from depute.cli.terminal import echo
from depute.demo import NOTICE, REQUEST, refuse_other_work, setup, staged
from depute.errors import UsageError
from depute.jobs.map_input import Layout
from depute.journal.changes import changing
from depute.journal.records import ENDED
from depute.pipeline import preflight, start
from depute.pipeline.issues import follow_ups
from depute.pipeline.state import attachments
from depute.pipeline.state.request import WorkOptions
from depute.runtime import outages
from depute.runtime.cancel import cancel_run, cancel_thread
from depute.runtime.driver import Driver
from depute.steering import actions, dispatch
from depute.steering.run_ref import RunRef
from depute.text import count, one_line
from depute.workspace.branches import bases
from depute.workspace.git import Git
from depute.workspace.location import locate


def work(
    request: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="What you want.", callback=typed)] = None,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", help="Read the request from a UTF-8 file, or - for stdin.")
    ] = None,
    auto: Auto = False,
    quick: Quick = False,
    verify: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Must pass in the end, and with --quick each time. Repeatable."),
    ] = None,
    each: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make one task of each row. Use {COLUMN} in TEXT and --verify.")
    ] = None,
    header: Header = None,
    separator: Separator = None,
    attach: Attach = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Start from this branch or commit, not HEAD.", callback=typed)
    ] = None,
    uncommitted: Annotated[
        bool, typer.Option("--uncommitted", help="Start from your files as they are. They are not touched.")
    ] = False,
    pr: Annotated[bool, typer.Option("--pr", help="Make it a pull request, and wait for its CI.")] = False,
    merge: Merge = False,
    watch: Watch = False,
    new: Annotated[bool, typer.Option("--new", help="Start a project in this empty folder.")] = False,
    no_checks: NoChecks = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Turn a requirement into verified commits on a new branch."""

    if request is not None and file is not None:
        raise UsageError("The request is given twice. Give it as text or with -f, not both.")
    if file is not None:
        request = text.decode(sys.stdin.buffer.read(), "Standard input") if str(file) == "-" else text.read(file)
    if new and (quick or each or no_checks):
        raise UsageError(
            "--new has the planner propose the checks, so it goes with none of --quick, --each and --no-checks."
        )
    if (merge or watch) and not pr:
        raise UsageError("--merge and --watch are for a pull request. Add --pr.")
    given = {
        "--new": new,
        "--uncommitted": uncommitted,
        "--base" if base is not None else "--pr": base is not None or pr,
    }
    if len(clashing := [flag for flag, is_given in given.items() if is_given]) > 1:
        raise UsageError(f"{clashing[0]} does not go with {clashing[1]}. Leave one out.")

    commands = [typed(command) or "" for command in verify or []]
    options = WorkOptions(
        text=(request or "").strip(),
        auto=auto,
        quick=quick,
        new=new,
        no_checks=no_checks,
        verify=commands,
        attachments=attachments.read(attach or []),
    )
    if each:
        options.rows, options.verify = rows.read(each, options.text, commands, Layout(header, separator))
        options.quick = True
        echo(
            one_line(f"{each} has {count(len(options.rows), 'row')}. The first task: {options.rows[0].text}", 200),
            err=True,
        )
    refuse_other_work(location := locate(Path.cwd()))

    async def start_here() -> Driver:
        await preflight.check_repository(location)
        git = Git(location.root)
        chosen = await (
            bases.of_uncommitted(git) if uncommitted else bases.named(git, "HEAD" if base is None else base)
        )
        if pr:
            wanted = follow_ups.PullOptions(merge=merge, watch=watch)
            options.pull = await follow_ups.destination(location, options.text, chosen, wanted)
        return await start.start_work(location, options, budget, base=chosen)

    driver = asyncio.run(start.start_new_project(Path.cwd(), options, budget) if new else start_here())
    raise typer.Exit(drive(driver, driver.location, as_json))


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new or empty folder. Left out, a temporary one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the real pipeline on a sample project, with a scripted model. No key and no network are needed."""

    with staged(folder) as location:
        echo(f"{NOTICE}\nThe sample project is in {location.root}\nThe request: {REQUEST}\n", err=True)
        driver = asyncio.run(start.start_work(location, WorkOptions(text=REQUEST, auto=True), config=setup(location)))
        raise typer.Exit(drive(driver, location, as_json))


def resume(
    run: RunId,
    reload: Reload = False,
    budget: Budget = None,
    as_json: AsJson = False,
) -> None:
    """Carry a run on from where it stopped."""

    target = RunRef.named(run)
    if target.is_driven and not (reload or budget):
        with changing(target.journal, target.id) as change:
            is_lifted = outages.lift(change)
        if is_lifted:
            echo(f"{target.id} was waiting for a provider, and now tries it again.", err=True)
            report.show(target, as_json)
            raise typer.Exit(0)
    target.require_idle(or_queued=True)
    if (driver := actions.resume(target, reload=reload)) is None:
        dispatch.refresh(target)
        report.show(target, as_json)
        raise typer.Exit(target.status.exit_code)
    if budget is not None:
        with changing(target.journal, target.id) as change:
            change.set_run(budget=budget)
    raise typer.Exit(drive(driver, target.location, as_json))


def cancel(
    run: RunId,
    thread: Annotated[
        str | None,
        typer.Option(metavar="T-3", help="End only this thread and its subtree.", autocompletion=completion.threads),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop a run. Its work is kept, and `resume` takes it up again."""

    target = RunRef.named(run)
    if thread:
        echo(f"Cancelled {', '.join(cancel_thread(target.journal, target.id, thread))}.", err=True)
    elif (state := target.journal.run(target.id).state) in ENDED:
        echo(f"{target.id} is already {state}, so nothing was cancelled.", err=True)
    else:
        cancel_run(target.journal, target.id)
    dispatch.refresh(target)
    report.show(target, as_json)
