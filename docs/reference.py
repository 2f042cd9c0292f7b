"""Writes reference.md from the commands as the code defines them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from depute.cli.app import PANELS, load

PAGE = Path(__file__).with_name("reference.md")

HEAD = """\
# Command reference

`make reference` writes this page from the code. `ID` names a run, such as `WORK-01`. Every command takes `--help`, and
`depute --version` prints the version. [Commands](commands.md) has the exit codes and the JSON."""

SHARED_BY = 3
"""An option that this many commands take alike is described once, at the top."""


def page() -> str:
    panels = {
        panel: [leaf for each in listed for leaf in leaves(load(each.name), f"depute {each.name}")]
        for panel, listed in PANELS.items()
    }
    uses = Counter(item(each) for commands in panels.values() for _, command in commands for each in options(command))
    shared = [line for line, number in uses.items() if number >= SHARED_BY]
    parts = [HEAD, "## Options that several commands take", "\n".join(shared)]
    for panel, commands in panels.items():
        parts += [f"## {panel}", *(section(name, command, shared) for name, command in commands)]
    return "\n\n".join(parts) + "\n"


def leaves(command, path: str) -> Iterator[tuple]:
    if not hasattr(command, "commands"):
        yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaves(inner, f"{path} {name}")


def section(name: str, command, shared: list[str]) -> str:
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    common = [f"[{spelling(each)}]" for each in options(command) if item(each) in shared]
    usage = " ".join([name, *map(spelling, arguments), *common])
    own = [
        item(each) for each in [*arguments, *options(command)] if item(each) not in shared and spelling(each) != "ID"
    ]
    return "\n\n".join(filter(None, [f"### `{usage}`", " ".join(command.help.split()), "\n".join(own)]))


def options(command) -> list:
    return [each for each in command.params if each.param_type_name == "option" and not each.hidden]


def spelling(parameter) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join([*parameter.opts, *parameter.secondary_opts]) + value


def item(parameter) -> str:
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return f"- `{spelling(parameter)}`: {parameter.help or ''}{default}"


if __name__ == "__main__":
    PAGE.write_text(page())
