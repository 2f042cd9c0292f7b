"""Wraps a command in bubblewrap, so that it can reach only what its `Bounds` allow.

Each command gets its own mounts. The commands of one shell share a process namespace, so one can use a server that an
earlier one started.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from depute.atomic_write import save
from depute.workspace import known_paths
from depute.workspace.sandbox.git_view import GitView
from depute.workspace.sandbox.path_rules import Bounds, Rule, StandIn, real

# Root keeps its capabilities unless both are given.
_UNPRIVILEGED = ("--unshare-user", "--cap-drop", "ALL")

# /proc is writable for programs that make sandboxes of their own. The kernel's settings in it are not.
_SYSTEM = """
    --ro-bind / / --dev /dev --bind /proc /proc
    --ro-bind /proc/sys /proc/sys --ro-bind-try /proc/sysrq-trigger /proc/sysrq-trigger
"""

# The first process of the namespaces. It ends when its input closes, however depute ends, and the kernel then ends
# all the others. Until then bash reaps their orphans, and no signal from inside can stop it.
_HOLDER = "--unshare-user --unshare-pid --unshare-ipc --as-pid-1 --dev-bind / / --proc /proc --info-fd 1"
_HOLD = "trap '' HUP INT QUIT TERM; echo >&2; read -r"


@dataclass(frozen=True)
class Sandbox:
    """Builds the bubblewrap command lines for one folder's commands."""

    bwrap: str
    network: bool
    view: GitView | None = None

    def around(self, argv: Sequence[str], folder: Path, bounds: Bounds) -> list[str]:
        """The command line that runs `argv` with its mounts. Prefix it with the words that `namespaces` yields."""
        git = []
        if self.view:
            self.view.bring_up_to_date()
            bounds = bounds.granting("write", [self.view.folder])
            git = ["--ro-bind", str(self.view.pointer), str(folder.resolve() / ".git")]
        bounds = bounds.showing(known_paths.database_sockets())
        _make_stand_ins(bounds)
        mounts = [*_SYSTEM.split(), *_mounts(bounds), *git]
        return [self.bwrap, *_UNPRIVILEGED, *mounts, "--chdir", str(folder.resolve()), "--", *argv]

    @contextmanager
    def namespaces(self) -> Iterator[list[str]]:
        """Create a process namespace, and a network one if the network is off. Yield the command that enters them."""
        own_network = [] if self.network else ["--unshare-net"]
        holder = [self.bwrap, *_HOLDER.split(), *own_network, shutil.which("bash") or "bash", "-c", _HOLD]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            holder, stdin=pipe, stdout=pipe, stderr=pipe, text=True, cwd="/", env={}, start_new_session=True
        ) as held:
            assert held.stdout and held.stderr
            if (said := held.stderr.readline()) != "\n":
                raise OSError(said.strip() or "bubblewrap ended without a word")
            pid = next(filter(None, (re.search(r'"child-pid": *(\d+)', line) for line in held.stdout)))[1]
            kinds = ["--user", "--mount", "--pid", "--ipc", *([] if self.network else ["--net"])]
            yield [shutil.which("nsenter") or "nsenter", f"--target={pid}", *kinds, "--preserve-credentials"]


@cache
def fault(sandbox: Sandbox) -> str | None:
    """What bubblewrap says if it does not start. Containers and security modules often forbid what it needs."""
    try:
        with sandbox.namespaces() as entry:
            argv = [*entry, *sandbox.around(["/bin/sh", "-c", "true"], Path("/"), Bounds())]
            tried = subprocess.run(argv, input="", capture_output=True, text=True, timeout=60)
        said = (tried.stderr.strip() or f"exit {tried.returncode}") if tried.returncode else None
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    return said


def _make_stand_ins(bounds: Bounds) -> None:
    """Create the stand-in files and folders.

    This is done before every command, since the last may have deleted them.
    """
    for rule in bounds.rules.values():
        if isinstance(rule, StandIn) and not rule.source.exists():
            folder = rule.source if rule.content is None else rule.source.parent
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            if rule.content is not None:
                save(rule.source, rule.content, shared=True)
    for link, target in bounds.links.items():
        top, rule = _mount_of(link.parent, bounds)
        if isinstance(rule, StandIn):
            _link(rule.source, link.relative_to(top), target)


def _mount_of(path: Path, bounds: Bounds) -> tuple[str, Rule]:
    """The rule whose mount holds a path. What is hidden within a hidden folder gets no mount of its own."""
    top, rule = bounds.nearest(path)
    while rule == "none" and top != "/" and bounds.access(Path(top).parent) == "none":
        top, rule = bounds.nearest(Path(top).parent)
    return top, rule


def _link(folder: Path, name: Path, target: str) -> None:
    """Create a link inside `folder`, unless a link that a command left there would lead the write outside it."""
    link = folder / name
    if link.is_symlink() and str(link.readlink()) == target:
        return
    if not real(link.parent).is_relative_to(real(folder)):
        return
    with suppress(OSError):  # Another command has just made it, or has put a folder there.
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def _mounts(bounds: Bounds) -> Iterator[str]:
    """The mount options, from the top folder down, so that the rule nearest to a path wins."""
    emptied = []
    for path, rule in sorted(bounds.rules.items(), key=lambda each: each[0]):
        name, above = str(path), bounds.access(path.parent)
        if isinstance(rule, StandIn):
            if above == "none" or os.path.lexists(path):
                yield from ("--bind" if rule.content is None else "--ro-bind", str(rule.source), name)
        elif (rule == above and path != path.parent) or not os.path.lexists(path):
            continue
        elif rule == "write":
            yield from ("--dev-bind-try" if path.is_relative_to("/dev") else "--bind-try", name, name)
        elif rule == "read":
            yield from ("--ro-bind-try", name, name)
        elif path.is_dir():
            yield from ("--tmpfs", name)
            emptied += ["--remount-ro", name]
        else:
            yield from ("--dev-bind", "/dev/null", name)
    for link, target in bounds.links.items():
        if _mount_of(link.parent, bounds)[1] == "none":
            yield from ("--symlink", target, str(link))
    yield from emptied
