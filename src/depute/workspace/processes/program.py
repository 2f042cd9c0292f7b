"""A long-running program that depute talks to over its standard streams. Nothing that it starts outlives it."""

import asyncio
import json
import os
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from depute.masking import mask
from depute.workspace.processes.leftovers import PROCESS_ERRORS, kill_marked
from depute.workspace.processes.shell import start_watched

LONGEST_LINE = 256 * 1024 * 1024

# Agent programs give their commands process groups of their own, so a family is known by this variable.
MARK = "DEPUTE_PROGRAM"


@dataclass(frozen=True)
class Program:
    """A running program's process and streams."""

    process: asyncio.subprocess.Process
    input: asyncio.StreamWriter
    output: asyncio.StreamReader
    _errors: IO[bytes]

    def complaints(self) -> str:
        """The end of the program's standard error, masked."""
        size = os.fstat(self._errors.fileno()).st_size
        end = os.pread(self._errors.fileno(), 10_000, max(size - 10_000, 0)).decode(errors="replace")
        return mask(end)[-600:].strip()


@asynccontextmanager
async def running(argv: Sequence[str], folder: Path, env: Mapping[str, str], records: Path) -> AsyncIterator[Program]:
    """Run a program, and kill all that it started at the end. If depute dies, `clear_leftovers(records)` does that."""
    family = _Family(records / uuid.uuid4().hex, time.time(), {})
    with ExitStack() as stack:
        errors = stack.enter_context(tempfile.TemporaryFile())
        family.save()
        stack.callback(family.end)
        pipe = asyncio.subprocess.PIPE
        process = await start_watched(
            argv,
            folder,
            {**env, MARK: family.record.name},
            stack,
            stdin=pipe,
            stdout=pipe,
            stderr=errors,
            limit=LONGEST_LINE,
        )
        assert process.stdin and process.stdout
        census = asyncio.create_task(family.follow(process.pid))
        try:
            yield Program(process, process.stdin, process.stdout, errors)
        finally:
            census.cancel()
            family.count(process.pid)
            stack.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 5)


def clear_leftovers(records: Path) -> None:
    """Kill the processes that the programs of a killed driver left running."""
    for record in records.glob("*"):
        with suppress(ValueError):  # The driver was killed while it wrote the record, before anything was started.
            _Family(record, *json.loads(record.read_text())).end()
        record.unlink(missing_ok=True)


@dataclass
class _Family:
    """A program's process and its descendants, recorded in a file so that a later driver can kill them."""

    record: Path
    started: float
    members: dict[str, float]
    """The start time of each process id. It tells a process from a later one with the same id."""

    async def follow(self, pid: int) -> None:
        while True:
            self.count(pid)
            await asyncio.sleep(1)

    def count(self, pid: int) -> None:
        with suppress(*PROCESS_ERRORS):
            top = psutil.Process(pid)
            if abs(self.members.setdefault(str(pid), top.create_time()) - top.create_time()) < 2:
                now = {str(each.pid): each.create_time() for each in top.children(recursive=True)}
                if not now.keys() <= self.members.keys():
                    self.members |= now
                    self.save()

    def save(self) -> None:
        self.record.parent.mkdir(parents=True, exist_ok=True)
        self.record.write_text(json.dumps([self.started, self.members]))

    def end(self) -> None:
        kill_marked(MARK, self.record.name, self.started, self.members)
        self.record.unlink(missing_ok=True)
