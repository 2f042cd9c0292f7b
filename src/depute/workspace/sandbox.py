"""bubblewrap around a command, so that it keeps to its folder's bounds.

Each command gets mounts of its own and shares the machine's process ids, so the next one can see and end its servers.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from depute.workspace import places
from depute.workspace.bounds import Bounds
from depute.workspace.git_view import GitView

# Root keeps its capabilities unless both are given.
_UNPRIVILEGED = ("--unshare-user", "--cap-drop", "ALL")

# /proc is writable for programs that make sandboxes of their own. The kernel's settings in it are not.
_SYSTEM = """
    --ro-bind / / --dev /dev --bind /proc /proc
    --ro-bind /proc/sys /proc/sys --ro-bind-try /proc/sysrq-trigger /proc/sysrq-trigger
"""


@dataclass(frozen=True)
class Sandbox:
    bwrap: str
    network: bool
    view: GitView | None = None

    def prepare(self, env: Mapping[str, str]) -> None:
        """Make what the mounts need."""
        for path in places.missing_caches(env):
            with suppress(OSError):  # The tool would not have been able to either.
                path.mkdir(parents=True)

    def around(self, argv: Sequence[str], folder: Path, bounds: Bounds) -> list[str]:
        """`argv` in the sandbox, with the network that it is started in."""
        git = []
        if self.view:
            self.view.bring_up_to_date()
            bounds = bounds.granting("write", [self.view.folder])
            git = ["--ro-bind", str(self.view.pointer), str(folder.resolve() / ".git")]
        mounts = [*_SYSTEM.split(), *_mounts(bounds), *git]
        return [self.bwrap, *_UNPRIVILEGED, *mounts, "--chdir", str(folder.resolve()), "--", *argv]

    @contextmanager
    def own_network(self) -> Iterator[list[str]]:
        """A network with only a loopback. Yields the words that start a command in it, so that several can share it."""
        holder = [self.bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "sh", "-c", "echo $$; read _"]
        pipe = subprocess.PIPE
        # It ends when its input closes, however depute ends.
        with subprocess.Popen(holder, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as held:
            assert held.stdout and held.stderr
            if not (pid := held.stdout.readline().strip()):
                raise OSError(held.stderr.read().strip())
            yield [shutil.which("nsenter") or "nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]


@cache
def fault(sandbox: Sandbox) -> str | None:
    """What bubblewrap says if it does not start. Containers and security modules often forbid what it needs."""
    try:
        with ExitStack() as stack:
            entry = [] if sandbox.network else stack.enter_context(sandbox.own_network())
            argv = [*entry, *sandbox.around(["/bin/sh", "-c", "true"], Path("/"), Bounds())]
            tried = subprocess.run(argv, input="", capture_output=True, text=True, timeout=60)
        said = (tried.stderr.strip() or f"exit {tried.returncode}") if tried.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    return said


def _mounts(bounds: Bounds) -> Iterator[str]:
    """From the top down, so that the nearest rule covers the others."""
    emptied = []
    for path, access in sorted(rule for rule in bounds.rules.items() if os.path.lexists(rule[0])):
        name, is_device = str(path), path.is_relative_to("/dev")
        if access == bounds.access(path.parent) and path != path.parent:
            continue
        if access == "write":
            yield from ("--dev-bind-try" if is_device else "--bind-try", name, name)
        elif access == "read":
            yield from ("--ro-bind-try", name, name)
        elif path.is_dir():
            yield from ("--tmpfs", name)
            emptied += ["--remount-ro", name]
        else:
            yield from ("--dev-bind", "/dev/null", name)
    yield from emptied
