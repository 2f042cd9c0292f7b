"""Commands that come from models and projects: closed input, bounded output, a time-out, and no survivors."""

import asyncio
import os
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from depute.config import Settings
from depute.workspace.environment import Environment
from depute.workspace.location import Location

OUTPUT_BYTES = 30_000
"""How much of a command's output is kept: half from its start and half from its end."""

# The watcher reads a pipe that only depute holds open. However depute dies, the read ends and the group is killed.
# `set -m` gives the watcher a group of its own, so that the command's group is empty once the command is over.
_WATCHED = '(set -m; {{ read -r -u {fd}; kill -KILL -- -$$; }} &) </dev/null >/dev/null 2>&1; exec "$@" {fd}<&-'


@dataclass(frozen=True)
class Completed:
    code: int | None
    """None when it timed out."""
    output: str
    seconds: float

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def ending(self) -> str:
        return f"timed out after {self.seconds:.0f} s" if self.code is None else f"exit {self.code}"


class Shell:
    """Runs commands in one folder. What they leave running is ended when the shell closes."""

    def __init__(self, folder: Path, environment: Environment) -> None:
        self.folder = folder
        self.environment = environment
        self._groups: list[ExitStack] = []

    @classmethod
    def within(cls, folder: Path, location: Location, settings: Settings, slot: int) -> Self:
        """A shell for one of the project's folders."""
        return cls(folder, Environment.of(settings).in_slot(slot, settings.workspace.env))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._groups:
            self._groups.pop().close()

    async def run(self, command: str, timeout: float) -> Completed:
        return await self.execute(["bash", "-c", command], timeout)

    async def execute(self, argv: Sequence[str], timeout: float, env: Mapping[str, str] | None = None) -> Completed:
        started = time.monotonic()
        with ExitStack() as stack:
            output = stack.enter_context(_Output())
            streams = {"stdin": asyncio.subprocess.DEVNULL, "stdout": output.inlet, "stderr": output.inlet}
            variables = {**self.environment.variables, **(env or {})}
            process = await start_watched(argv, self.folder, variables, stack, **streams)
            try:
                code = await asyncio.wait_for(process.wait(), timeout)
            except (TimeoutError, asyncio.CancelledError) as stop:
                _signal(process.pid, signal.SIGKILL)
                await process.wait()
                if isinstance(stop, asyncio.CancelledError):
                    raise
                code = None
            text = self.environment.mask(output.text())
            if _signal(process.pid, 0):
                self._groups.append(stack.pop_all())
        return Completed(code, text, round(time.monotonic() - started, 3))


async def start_watched(
    argv: Sequence[str], folder: Path, env: Mapping[str, str], stack: ExitStack, **streams: Any
) -> asyncio.subprocess.Process:
    """Start a process whose whole group is killed when `stack` closes, or when depute dies."""
    watched, lifeline = os.pipe()
    stack.callback(os.close, lifeline)
    try:
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", _WATCHED.format(fd=watched), "depute", *argv),
            cwd=folder,
            env=env,
            pass_fds=[watched],
            start_new_session=True,
            **streams,
        )
    finally:
        os.close(watched)
    stack.callback(_signal, process.pid, signal.SIGKILL)
    return process


def _signal(group: int, number: int) -> bool:
    """Signal a process group, and tell whether anything was left in it."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


class _Output:
    """A pipe that is read for as long as it is open, so that a server left in the background never blocks on it."""

    def __enter__(self) -> Self:
        self._outlet, self.inlet = os.pipe()
        self._head = self._tail = b""
        self._size = 0
        os.set_blocking(self._outlet, False)
        asyncio.get_running_loop().add_reader(self._outlet, self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._outlet)
        os.close(self._outlet)
        os.close(self.inlet)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self._outlet, 1 << 20)
            self._size += len(chunk)
            room = OUTPUT_BYTES // 2 - len(self._head)
            self._head += chunk[:room]
            self._tail = (self._tail + chunk[room:])[-OUTPUT_BYTES // 2 :]

    def text(self) -> str:
        self._read()
        missing = self._size - len(self._head) - len(self._tail)
        gap = f"\n[… {missing:,} bytes left out …]\n".encode() if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace").replace("\0", "")
