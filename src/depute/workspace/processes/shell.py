"""Runs commands from models and projects: in the sandbox, with no input, bounded output and no process left behind."""

import asyncio
import fcntl
import os
import re
import shutil
import signal
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from depute.config import Settings
from depute.masking import mask
from depute.text import clip
from depute.workspace.location import Location
from depute.workspace.processes.environment import Environment
from depute.workspace.processes.leftovers import kill_marked
from depute.workspace.processes.output import SHOWN_CHARACTERS, Outputs, Pipe
from depute.workspace.sandbox import caches, sandbox_choice
from depute.workspace.sandbox.bubblewrap import Sandbox
from depute.workspace.sandbox.git_view import GitView
from depute.workspace.sandbox.path_rules import Bounds, real
from depute.workspace.sandbox.private_home import PrivateHome
from depute.workspace.secrets import secret_sources

MARK = "DEPUTE_SHELL"
"""A daemon leaves its process group. Where there is no sandbox, it is known by this variable."""

NOTES = "DEPUTE_NOTES"
"""The variable that names the descriptor for `Completed.notes`, a channel apart from the command's output."""

_LOWEST_NOTES_DESCRIPTOR = 100  # Scripts use the low descriptors themselves.

_READ_ONLY = "\n[This ran in depute's sandbox. Only the user can open more paths, with `writable` under [workspace].]\n"
_HIDDEN = "\n[depute's sandbox hides {path}. Only the user can show it, with `readable` under [workspace].]\n"
_MISSING_PATH = re.compile(r"(?im)^(?=.*(?:no such file|not found|ENOENT|not exist)).*?(?<![\w.])(/[\w@+./-]*\w)")

# The watcher reads a pipe that only depute holds open. However depute dies, the read ends and the group is killed.
# `set -m` gives the watcher a group of its own, so that the command's group is empty once the command is over.
_WATCHED = '(set -m; {{ read -r -u {fd}; kill -KILL -- -$$; }} &) </dev/null >/dev/null 2>&1; exec "$@" {fd}<&-'


@dataclass(frozen=True)
class Completed:
    """How a command ended, and what it printed."""

    code: int | None
    """The exit code, or None if the command timed out."""
    output: str
    """The output, masked, and short enough for a model."""
    seconds: float
    whole_output: str = field(default="", repr=False, compare=False)
    """The masked output, up to `KEPT_BYTES` long. It is for parsing, and too long to store."""
    truncated: bool = False
    """Whether even `whole_output` lacks its middle."""
    notes: str = field(default="", repr=False, compare=False)
    """What the command wrote to the descriptor that `NOTES` names."""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def ending(self) -> str:
        return f"timed out after {self.seconds:.0f} s" if self.code is None else f"exit {self.code}"


async def _is_ready() -> str:
    return ""


@dataclass(eq=False)
class Shell:
    """Runs commands in one folder. What they leave running is ended when the shell closes."""

    folder: Path
    environment: Environment
    bounds: Bounds = field(default_factory=Bounds)
    sandbox: Sandbox | None = None
    outputs: Outputs | None = None
    programs_folder: Path | None = None
    """Where agent programs keep their conversations, if they run in the sandbox."""
    before_replacing: Callable[[Path], None] = lambda _: None
    """Called before Write or Edit replaces a file in this folder, so that a person's file can be backed up."""
    get_ready: Callable[[], Awaitable[str]] = _is_ready
    """Awaited before an agent's command, to run a `setup` that was put off. Returns anything to tell the agent."""

    def __post_init__(self) -> None:
        self._held = ExitStack()
        self._mark = ""
        self._entry: list[str] = []

    @classmethod
    def within(
        cls, folder: Path, home: Path, location: Location, settings: Settings, slot: int, *, for_setup: bool = False
    ) -> Self:
        """A shell for one of the project's folders. In the sandbox, its own home and temporary folder are in `home`."""
        secret_sources.learn(location, settings)
        environment = Environment.of(settings).for_setup(settings) if for_setup else Environment.of(settings)
        environment = environment.in_slot(slot, settings.workspace.env)
        outputs, view = Outputs(location.output_folder), GitView.of(folder, location)
        bounds = Bounds.of(folder, location, settings.workspace, environment.variables)
        if location.git_dir and not view and folder.resolve().is_relative_to(location.root.resolve()):
            bounds = bounds.committing_in(location.git_dir)
        if sandbox := sandbox_choice.find(settings, view):
            private = PrivateHome(home, location, settings, environment.variables)
            bounds = private.around(bounds, folder, for_setup=for_setup)
            environment = environment.with_defaults(caches.redirections(folder, environment.variables))
        bounds = bounds.granting("read", [outputs.folder])
        return cls(folder, environment, bounds, sandbox, outputs, location.state_folder("programs"))

    def show(self, folders: Iterable[Path]) -> None:
        """Let commands read these folders, wherever they are."""
        self.bounds = self.bounds.showing(folders)

    def another(self) -> Self:
        """A shell with the same folder and bounds, but with its own processes."""
        return replace(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._mark, self._entry = "", []
        self._held.close()

    async def run(self, command: str, timeout: float, *, notes: bool = False) -> Completed:
        """Run a bash command. The folder's `.venv` is activated, or a bare `pytest` might test another checkout."""
        venv, path = self.folder / ".venv", self.environment.variables.get("PATH", os.defpath)
        activated = ["env", f"VIRTUAL_ENV={venv}", f"PATH={venv / 'bin'}{os.pathsep}{path}"]
        argv = [*(activated if (venv / "pyvenv.cfg").is_file() else []), "bash", "-c", command]
        return await self.execute(argv, timeout, notes=notes)

    async def execute(
        self, argv: Sequence[str], timeout: float, env: Mapping[str, str] | None = None, *, notes: bool = False
    ) -> Completed:
        started = time.monotonic()
        self._open()
        if self.sandbox:
            argv = [*self._entry, *self.sandbox.around(argv, self.folder, self.bounds)]
        with ExitStack() as stack:
            output = stack.enter_context(Pipe())
            streams = {"stdin": asyncio.subprocess.DEVNULL, "stdout": output.inlet, "stderr": output.inlet}
            variables = {**self.environment.variables, MARK: self._mark, **(env or {})}
            noted, passed = stack.enter_context(Pipe()) if notes else None, []
            if noted:
                passed.append(fcntl.fcntl(noted.inlet, fcntl.F_DUPFD_CLOEXEC, _LOWEST_NOTES_DESCRIPTOR))
                stack.callback(os.close, passed[0])
                variables[NOTES] = str(passed[0])
            process = await start_watched(argv, self.folder, variables, stack, passed, **streams)
            try:
                code = await asyncio.wait_for(process.wait(), timeout)
            except (TimeoutError, asyncio.CancelledError) as stop:
                _signal(process.pid, signal.SIGKILL)
                await process.wait()
                if isinstance(stop, asyncio.CancelledError):
                    raise
                code = None
            text = output.take()
            truncated, told = output.has_overflowed, noted.take() if noted else ""
            if self.sandbox and code:
                text += self._advice(text)
            if _signal(process.pid, 0):
                self._held.enter_context(stack.pop_all())
        seconds, masked = round(time.monotonic() - started, 3), mask(text)
        return Completed(code, self._shortened(masked, SHOWN_CHARACTERS), seconds, masked, truncated, told)

    def presentable(self, output: str, limit: int = SHOWN_CHARACTERS) -> str:
        """The output, masked, and short enough for a model."""
        return self._shortened(mask(output), limit)

    def _shortened(self, masked: str, limit: int) -> str:
        return self.outputs.shorten(masked, limit) if self.outputs else clip(masked, limit)

    def _advice(self, failure: str) -> str:
        """A line to add to a failed command's output if the sandbox is the likely cause."""
        if "read-only file system" in failure.lower():
            return _READ_ONLY
        missing = map(Path, _MISSING_PATH.findall(failure[-SHOWN_CHARACTERS:]))
        hidden = (path for path in missing if self.bounds.access(real(path)) == "none" and os.path.exists(path))  # noqa: PTH110
        return next((_HIDDEN.format(path=path) for path in hidden), "")

    def _open(self) -> None:
        if self._mark:
            return
        mark = uuid.uuid4().hex
        if self.sandbox:
            self._entry = self._held.enter_context(self.sandbox.namespaces())
        else:
            self._held.callback(kill_marked, MARK, mark, time.time())
        self._mark = mark


async def start_watched(
    argv: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stack: ExitStack,
    descriptors: Sequence[int] = (),
    **streams: Any,
) -> asyncio.subprocess.Process:
    """Start a process whose whole group is killed when `stack` closes, or when depute dies."""
    watched, lifeline = os.pipe()
    stack.callback(os.close, lifeline)
    try:
        process = await asyncio.create_subprocess_exec(
            # This bash runs outside the sandbox, so it comes from depute's own PATH, and -p makes it ignore BASH_ENV.
            *(shutil.which("bash") or "bash", "-pc", _WATCHED.format(fd=watched), "depute", *argv),
            cwd=folder,
            env=env,
            pass_fds=[watched, *descriptors],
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
