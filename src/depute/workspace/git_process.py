"""One running git command, which can always be timed out and cancelled."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

GRACE_SECONDS = 10
"""How long a command that writes may go on after it is cancelled, so that no clean-up meets it half done."""

_TIMED_OUT = 124


@dataclass(frozen=True)
class Output:
    """The exit code and the output of a git command."""

    code: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        return self.stderr.strip() or (signal.strsignal(-self.code) if self.code < 0 else "") or f"exit {self.code}"


class GitProcess:
    """Starts a command at once. Collect its output with `wait` or `wait_sync`."""

    def __init__(self, argv: Sequence[str], folder: Path, env: Mapping[str, str], stdin: str) -> None:
        self._input = os.fsencode(stdin)
        pipe = subprocess.PIPE
        # In its own session git outlives a kill of depute, and so never leaves a lock behind.
        self._process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )

    async def wait(self, seconds: float, *, only_reads: bool, most_bytes: int | None = None) -> Output:
        """The command's output. With `most_bytes`, the command is ended once it has written that much."""
        reading = asyncio.ensure_future(asyncio.to_thread(self._read, most_bytes))
        try:
            await asyncio.wait([reading], timeout=seconds)
        except asyncio.CancelledError:
            await asyncio.wait([reading], timeout=0 if only_reads else GRACE_SECONDS)
            await self._end(reading)
            raise
        if reading.done():
            return reading.result()
        await self._end(reading)
        return _timed_out(seconds)

    def wait_sync(self, seconds: float) -> Output:
        try:
            return self._output(*self._process.communicate(self._input, seconds))
        except subprocess.TimeoutExpired:
            return _timed_out(seconds)
        finally:
            self._signal(signal.SIGTERM)

    async def _end(self, reading: asyncio.Future[Output]) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):  # At the first, git removes its locks.
            if not reading.done():
                self._signal(number)
                await asyncio.wait([reading], timeout=2)

    def _signal(self, number: signal.Signals) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def _read(self, most_bytes: int | None) -> Output:
        if most_bytes is None:
            return self._output(*self._process.communicate(self._input))
        assert self._process.stdout and not self._input
        with self._process:
            start = self._process.stdout.read(most_bytes)
            if len(start) < most_bytes:
                rest, errors = self._process.communicate()
                return self._output(start + rest, errors)
            self._signal(signal.SIGKILL)
        return Output(0, os.fsdecode(start), "")

    def _output(self, stdout: bytes, stderr: bytes) -> Output:
        return Output(self._process.returncode, os.fsdecode(stdout), stderr.decode(errors="replace"))


def _timed_out(seconds: float) -> Output:
    return Output(_TIMED_OUT, "", f"it had not ended after {seconds:.0f} s, and was stopped")
