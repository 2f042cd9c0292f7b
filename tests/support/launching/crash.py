"""Making a driver kill itself, with SIGKILL, at its nth journal write, effect on the world or step of a landing."""

import asyncio
import os
import re
import signal
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from depute.journal.database import Database
from depute.pipeline.checks.checker import Checker
from depute.pipeline.state import events
from depute.pipeline.tasks.merge_queue import MergeQueue
from depute.pipeline.work import Work
from depute.tools import files
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git
from depute.workspace.processes.shell import Shell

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
    try_run, execute, store = Git.try_run, Shell.execute, files.save

    async def watched_git(self, *args, **options):
        output = await try_run(self, *args, **options)
        if args[0] in _GIT_EFFECTS:
            point()
        return output

    async def watched_command(self, *args, **options):
        done = await execute(self, *args, **options)
        point()
        return done

    def watched_store(*args):
        store(*args)
        point()

    Git.try_run, Shell.execute, files.save = watched_git, watched_command, watched_store


def _watch_landings(point):
    """Before and after each run of a batch's checks, and each move of the branch."""

    def around(call):
        async def watched(*args):
            point()
            result = await call(*args)
            point()
            return result

        return watched

    Checker.run_before_landing, Branch.advance = around(Checker.run_before_landing), around(Branch.advance)


def on_joining_the_queue():
    """When a task's verifier has passed it, and it has no commit yet."""

    async def submit(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    MergeQueue.submit = submit


def halfway_through_a_batch(size):
    """The first `size` tasks land together. The kill falls when the branch holds all, and the journal only TASK-01."""
    submit, record, ready = MergeQueue.submit, Work.record, asyncio.Barrier(size)

    async def held_submit(self, attempt, *args):
        await ready.wait()
        landing = await submit(self, attempt, *args)
        if attempt.task.id != "TASK-01":
            await asyncio.Event().wait()
        return landing

    async def watched_record(self, event, *args):
        await record(self, event, *args)
        if isinstance(event, events.TaskLanded):
            os.kill(os.getpid(), signal.SIGKILL)

    MergeQueue.submit, Work.record = held_submit, watched_record


def around_forge_writes(seen):
    """`seen` is a file that lists where a kill has fallen. Each write gets one before it and one after."""
    import httpx2

    from depute.forges.remote import Remote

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
        answered = re.findall(rb"depute:reply (.*?) -->", request.content) if text else ""
        return is_write and f"{request.method} {request.url.path} {text} {answered}"

    httpx2.AsyncClient.send = around(httpx2.AsyncClient.send, write_in)
    Remote.push = around(Remote.push, lambda *_: "push")
