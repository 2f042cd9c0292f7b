"""The table of commands. A command's module is imported only when that command runs, so that `status` is quick."""

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

import typer
import typer.main
from typer.core import TyperCommand

from depute.cli import plain_help


@dataclass(frozen=True)
class Listed:
    """A command as `depute --help` lists it."""

    name: str
    source: str
    """The module in `commands`, and the function or `Typer` in it."""
    summary: str


PANELS = {
    "Start here": [
        Listed("demo", "work:demo", "Try depute on a sample project, with no key."),
        Listed("init", "upkeep.init:init", "Write depute.toml with the checks that are detected here."),
        Listed("doctor", "upkeep.doctor:doctor", "Check that a work could run here."),
        Listed("work", "work:work", "Turn a requirement into verified commits on a new branch."),
        Listed("status", "status:status", "Show where a run stands, and what to type next."),
        Listed("diff", "merge:diff", "Print the change of a work or a task."),
        Listed("merge", "merge:merge", "Bring a work's branch into the current one."),
        Listed("ui", "ui:ui", "Watch and steer runs from a page on this machine."),
    ],
    "Answer a gate": [
        Listed("approve", "gates:approve", "Approve the open gate."),
        Listed("reject", "gates:reject", "Send the open gate back with a note."),
        Listed("answer", "gates:answer", "Answer an open question."),
    ],
    "Steer a run": [
        Listed("send", "send:send", "Steer a work's builders, or continue a finished thread."),
        Listed("cancel", "work:cancel", "Stop a run, and keep its work."),
        Listed("resume", "work:resume", "Carry a run on from where it stopped."),
        Listed("sync", "merge:sync", "Bring a work up to date with its base."),
    ],
    "After a failure": [
        Listed("retry", "recover:retry", "Give failed tasks fresh attempts, or land your own fix."),
        Listed("open", "recover:open_", "Get a worktree that holds a task's last attempt."),
        Listed("skip", "recover:skip", "Go on without a task."),
    ],
    "Change your mind": [
        Listed("revise", "revise:revise", "Change a work's requirement."),
        Listed("overturn", "revise:overturn", "Change a decision."),
    ],
    "Look closer": [
        Listed("log", "log:log", "Print a run's events."),
        Listed("threads", "status:threads", "Draw a run's threads, with their cost."),
        Listed("verify", "verify:verify", "Run the evidence that commits carry."),
        Listed("prove", "prove:prove", "Show whether a branch's tests hold its change."),
        Listed("eval", "evaluate:evaluate", "Measure depute against one agent, on your own history."),
    ],
    "Issues and pull requests": [
        Listed("pr", "issues:pr", "Make a work a pull request, and answer its review."),
        Listed("work-on", "issues:work_on", "Take an issue to a reviewed, green pull request."),
        Listed("orchestrate", "issues:orchestrate", "Work on many issues at once, under one budget."),
    ],
    "Run your own agents": [
        Listed("run", "jobs:run", "Give a job to an agent, in the current folder."),
        Listed("map", "jobs:map_", "Give an agent one job for each row of a file."),
        Listed("flow", "jobs:flow", "Run a script that calls agents."),
        Listed("agents", "agents:app", "List and show agent definitions."),
    ],
    "Look after a project": [
        Listed("trust", "upkeep.trust:trust", "Read what this repository asks for, and agree to it."),
        Listed("gc", "upkeep.gc:gc", "Remove the worktrees whose files are saved."),
        Listed("forget", "upkeep.forget:forget", "Delete the record of a run that has ended."),
    ],
    "Serve other programs and hosts": [
        Listed("mcp", "mcp:mcp", "Serve MCP to Claude Code, Codex or another client."),
        Listed("worker", "cluster:worker", "Carry out the cluster's runs in this clone."),
        Listed("copy-journal", "cluster:copy_journal", "Copy this repository's journal to the cluster."),
    ],
}
COMMANDS = {each.name: each for panel in PANELS.values() for each in panel}


def load(name: str) -> Any:
    """Import a command's module, and return the command with its parameters."""
    module, _, attribute = COMMANDS[name].source.partition(":")
    found = getattr(import_module(f"depute.cli.commands.{module}"), attribute)
    if isinstance(found, typer.Typer):
        return typer.main.get_group(found)
    single = typer.Typer(add_completion=False)
    single.command(name, cls=plain_help.Command)(found)
    return typer.main.get_command(single)


class _LazyCommands(plain_help.Group):
    """Lists placeholders for the commands, and loads the real one when it is named."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for panel, commands in PANELS.items():
            for each in commands:
                self.add_command(TyperCommand(each.name, help=each.summary, rich_help_panel=panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, placeholder, rest = super().resolve_command(ctx, args)
        return name, placeholder and load(str(name)), rest


app = typer.Typer(
    cls=_LazyCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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
