"""The tools that agents work with, under Claude Code's names and arguments."""

from collections.abc import Sequence
from pathlib import Path

from depute.config import Limits
from depute.tools.bash import Bash
from depute.tools.files import Edit, Read, Write
from depute.tools.search import Glob, Grep
from depute.tools.tool import Tool, ToolError, TypedTool
from depute.workspace.processes.shell import Shell

__all__ = ["Tool", "ToolError", "TypedTool", "standard_tools"]


def standard_tools(
    shell: Shell,
    limits: Limits,
    readable: Sequence[Path] = (),
) -> dict[str, Tool]:
    """The tools that work on one folder, by name. Read also reaches the `readable` folders, and kept output."""
    folder, bounds = shell.folder.resolve(), shell.bounds
    also = [*readable, *([shell.outputs.folder] if shell.outputs else [])]
    tools: list[Tool] = [
        Read(folder, bounds, also),
        *(kind(folder, bounds, shell.before_replacing) for kind in (Write, Edit)),
        *(kind(folder, bounds) for kind in (Glob, Grep)),
        Bash(shell, limits.command_seconds),
    ]
    return {tool.name: tool for tool in tools}
