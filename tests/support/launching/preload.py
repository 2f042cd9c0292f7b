"""Imported by the fork server, once, on behalf of every command that the tests run.

Imports are only half of a command's start. Libraries leave schemas, templates and patterns until their first use, so
the server also carries one work through, and its forks find those built.
"""

import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import typer.main

import depute.cli
from depute.journal.events import _TYPES
from depute.testing import ScriptedModel, turns

from support.project import CHECKS, GIT_CONFIG, Project
from support.roles import BUILT, bash, findings, task, team, write


def import_everything():
    for library in ("pytest", "pydantic_ai.models.anthropic"):
        importlib.import_module(library)
    for module in pkgutil.walk_packages(depute.__path__, "depute."):
        if module.name != "depute.__main__":
            importlib.import_module(module.name)


def rehearse(folder):
    """With no sandbox, because whether there is one is remembered, and each command must find that out for itself."""
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DEPUTE_TRUST": "1"}
    script = team(task(1), builder=turns([bash("true"), write("part-1.txt")], BUILT), reviewer=turns(findings()))
    with ScriptedModel({}) as model:
        project = Project(folder, env, model)
        project.prepare(script, settings=f'engine = "api"\nsandbox = "off"\n{CHECKS}')
        sys.argv = ["depute", "work", "Add the parts.", "--auto"]
        with chdir(project.root), patch.dict(os.environ, env):
            depute.cli.main()


gc.disable()  # Importing makes no garbage.
import_everything()
for event in _TYPES.values():
    event.model_rebuild()
typer.main.get_command = cache(typer.main.get_command)  # Or each fork builds the parser anew.

# If depute is broken, the tests will say how. If it hangs, they must not.
signal.alarm(120)
with (
    tempfile.TemporaryDirectory() as folder,
    redirect_stdout(io.StringIO()),
    redirect_stderr(io.StringIO()),
    suppress(Exception, SystemExit),
):
    rehearse(Path(folder))
signal.alarm(0)

# No fork may inherit a connection to that work's journal.
gc.unfreeze()
gc.collect()
gc.freeze()
gc.enable()
