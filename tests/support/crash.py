"""Making a driver kill itself, with SIGKILL, at its nth journal write, effect on the world or step of a landing."""

import os
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from depute.journal.database import Database
from depute.pipeline.checking.checker import Checker
from depute.tools import files
from depute.workspace.branch import Branch
from depute.workspace.git import Git
from depute.workspace.shell import Shell

_GIT_EFFECTS = {"update-ref", "commit-tree", "write-tree", "update-index", "worktree", "cherry-pick", "checkout"}


def after(kind, nth):
    passed = count(1)

    def point():
        if next(passed) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    {"write": _watch_writes, "effect": _watch_effects, "landing": _watch_landings}[kind](point)


def _watch_writes(point):
    transaction = Database.transaction

    @contextmanager
    def watched(self):
        with transaction(self) as connection:
            yield connection
        point()

    Database.transaction = watched


def _watch_effects(point):
    attempt, execute, store = Git.attempt, Shell.execute, files._store

    async def watched_git(self, *args, **options):
        output = await attempt(self, *args, **options)
        if args[0] in _GIT_EFFECTS:
            point()
        return output

    async def watched_command(self, *args):
        done = await execute(self, *args)
        point()
        return done

    def watched_store(*args):
        store(*args)
        point()

    Git.attempt, Shell.execute, files._store = watched_git, watched_command, watched_store


def _watch_landings(point):
    """Before and after each run of a batch's checks, and each move of the branch."""

    def around(call):
        async def watched(*args):
            point()
            result = await call(*args)
            point()
            return result

        return watched

    Checker.examine_landing, Branch.advance = around(Checker.examine_landing), around(Branch.advance)


def around_forge_writes(seen):
    """`seen` is a file that lists where a kill has fallen. Each write gets one before it and one after."""
    import httpx2

    from depute.pipeline.issues.remote import Remote

    def point(name):
        if name not in Path(seen).read_text().splitlines():
            with Path(seen).open("a") as file:
                file.write(f"{name}\n")
            os.kill(os.getpid(), signal.SIGKILL)

    def around(call, describe):
        async def watched(*args, **options):
            if name := describe(*args):
                point(f"before {name}")
            result = await call(*args, **options)
            if name:
                point(f"after {name}")
            return result

        return watched

    def write_in(_, request):
        is_write = request.method != "GET" and "/repos/" in request.url.path
        # An edit's text depends on how far the work has come, so edits of one comment count as one.
        text = "" if request.method == "PATCH" else request.content[:45]
        return is_write and f"{request.method} {request.url.path} {text}"

    httpx2.AsyncClient.send = around(httpx2.AsyncClient.send, write_in)
    Remote.push = around(Remote.push, lambda *_: "push")
