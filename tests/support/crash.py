"""Making a driver kill itself, with SIGKILL, right after its nth journal write or its nth effect on the world."""

import os
import signal
from contextlib import contextmanager
from itertools import count

from depute.journal.database import Database
from depute.tools import files
from depute.workspace.git import Git
from depute.workspace.shell import Shell

_GIT_EFFECTS = {"update-ref", "commit-tree", "write-tree", "update-index", "worktree", "cherry-pick", "checkout"}


def after(kind, nth):
    passed = count(1)

    def point():
        if next(passed) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    {"write": _watch_writes, "effect": _watch_effects}[kind](point)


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
