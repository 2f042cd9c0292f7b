"""Writes reference.md from the commands as the code defines them."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import typer.main

from depute.cli.app import app

PAGE = Path(__file__).with_name("reference.md")

HEAD = """\
# Command reference

`make reference` writes this page from the code. Every command takes `--help`.
[Commands](commands.md) has the exit codes and the JSON."""


def page() -> str:
    parts = [HEAD]
    for panel, commands in groupby(leaves(typer.main.get_command(app), "depute"), key=lambda each: each[0]):
        parts += [f"## {panel}", *(section(name, command) for _, name, command in commands)]
    return "\n\n".join(parts) + "\n"


def leaves(group, path: str, panel: str = "") -> Iterator[tuple]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, f"{path} {name}", command.rich_help_panel)
        elif not command.hidden:
            yield panel or command.rich_help_panel, f"{path} {name}", command


def section(name: str, command) -> str:
    shown = [each for each in command.params if "--json" not in each.opts and not each.hidden]
    arguments = [normalize_id(each) for each in shown if each.param_type_name == "argument"]
    usage = " ".join([name, *arguments, *["[--json]"] * any("--json" in each.opts for each in command.params)])
    rows = [f"| `{normalize_id(each)}` | {described(each)} |" for each in shown]
    table = "\n".join(["| Takes | Means |", "|---|---|", *rows]) if rows else ""
    return "\n\n".join(filter(None, [f"### `{usage}`", " ".join(command.help.split()), table]))


def normalize_id(parameter) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join(parameter.opts) + value


def described(parameter) -> str:
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return f"{parameter.help or ''}{default}".replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page())
