"""Finds the user's environment variables that are withheld from commands, but that the project seems to need."""

import os
import re

from depute.config import FILE_NAME, Settings
from depute.text import listed
from depute.workspace.git import Git
from depute.workspace.processes.environment import Environment

# Every shell has these, and many projects mention them.
_OF_ANY_SHELL = """
    PWD OLDPWD SHLVL HOSTNAME HOST EDITOR VISUAL PAGER LESS MAIL COLUMNS LINES COLORTERM TERM_PROGRAM TMUX LS_COLORS
    MANPATH DEPUTE_TRUST
"""
_PROSE = ("*.md", "*.rst", "*.txt")


async def advice(git: Git, commit: str, settings: Settings) -> str:
    """A sentence for a command that fails before any change. Empty if no variable is a likely cause."""
    if not (names := await _mentioned(git, commit, settings)):
        return ""
    example = f'env = {{ {names[0]} = "${{{names[0]}}}" }}'
    return (
        f"The project's files mention {listed(names, 10)}, which you have set and depute withholds from commands. "
        f"To pass one on, write {example} under [workspace]."
    )


async def _mentioned(git: Git, commit: str, settings: Settings) -> list[str]:
    given = {*Environment.of(settings).variables, *settings.workspace.env, *_OF_ANY_SHELL.split()}
    withheld = {name for name in os.environ if name not in given and re.fullmatch(r"[A-Za-z]\w{2,}", name)}
    if not withheld:
        return []
    left_out = [f":(exclude){pattern}" for pattern in (FILE_NAME, *_PROSE)]
    search = ("grep", "-hoIwF", "--no-line-number", "--no-column", "-f", "-", commit, "--", *left_out)
    found = (await git.try_run(*search, stdin="\n".join(withheld))).stdout.split()
    commands = " ".join([settings.workspace.setup or "", *(check.run for check in settings.checks.values())])
    return sorted(withheld & {*found, *re.findall(r"\w+", commands)})
