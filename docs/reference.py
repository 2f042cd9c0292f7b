"""Writes reference.md from the commands as the code defines them."""

from collections.abc import Iterator
from pathlib import Path

from depute.cli.app import PANELS, load

PAGE = Path(__file__).with_name("reference.md")

HEAD = """\
# Command reference

`make reference` writes this page from the code. Every command takes `--help`, and `depute --version` prints
the version.
[Commands](commands.md) has the exit codes and the JSON."""


def page() -> str:
    parts = [HEAD]
    for panel, listed in PANELS.items():
        commands = (leaf for each in listed for leaf in leaves(load(each.name), f"depute {each.name}"))
        parts += [f"## {panel}", *(section(name, command) for name, command in commands)]
    return "\n\n".join(parts) + "\n"


def leaves(command, path: str) -> Iterator[tuple]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaves(inner, f"{path} {name}")


def section(name: str, command) -> str:
    shown = [each for each in command.params if "--json" not in each.opts and not each.hidden]
    arguments = [spelling(each) for each in shown if each.param_type_name == "argument"]
    usage = " ".join([name, *arguments, *["[--json]"] * any("--json" in each.opts for each in command.params)])
    rows = [f"| `{spelling(each)}` | {described(each)} |" for each in shown]
    table = "\n".join(["| Takes | Means |", "|---|---|", *rows]) if rows else ""
    return "\n\n".join(filter(None, [f"### `{usage}`", " ".join(command.help.split()), table]))


def spelling(parameter) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join(parameter.opts) + value


def described(parameter) -> str:
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return f"{parameter.help or ''}{default}".replace("|", "\\|")


if __name__ == "__main__":
    PAGE.write_text(page())
