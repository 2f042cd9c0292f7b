"""Runs git. Every git command is built here, and run here too, except a commit whose hooks must run in a `Shell`."""

import asyncio
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from depute.errors import DeputeError, UsageError
from depute.workspace.git_process import GitProcess, Output

# Git sets these for hooks and aliases. If depute inherited them, every call would act on the user's checkout.
REDIRECTING_VARIABLES = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"})

# Hooks belong to commits and merges, not to depute's own bookkeeping.
_QUIET = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "rerere.enabled=false")
_ALWAYS = ("gc.auto=0", "maintenance.auto=false", "core.quotePath=false", "color.ui=false")

NOBODY = ("-c", "user.name=depute", "-c", "user.email=depute@localhost")
"""The author of commits that never land. In CI, git may have no identity."""

OLDEST = (2, 36)
"""The oldest git that works. It brought `git hook run`."""

SECONDS = 1800
_READING = ("grep", "log", "diff", "diff-tree", "ls-files", "ls-tree", "ls-remote", "cat-file", "rev-list", "status")
"""Commands that can be ended at once."""

REMOTE_PAUSES = (0, 1, 3, 10)
_RACE = re.compile("cannot lock ref|failed to update ref|already exists")
_HOPELESS = re.compile("does not appear to be|refusing to fetch")


class GitError(DeputeError):
    """A git command failed."""


@dataclass(frozen=True)
class Git:
    """Git in one folder, with extra environment variables. Call it with a command's arguments."""

    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)

    async def __call__(self, *args: str, stdin: str = "") -> str:
        """The output of a command that must succeed, without its last newline."""
        output = await self.try_run(*args, stdin=stdin)
        if output.code:
            raise GitError(f"`git {' '.join(args)}` failed in {self.folder}: {output.complaint}")
        return output.stdout.removesuffix("\n")

    async def paths(self, command: str, *args: str) -> list[str]:
        return [path for path in (await self(command, "-z", *args)).split("\0") if path]

    async def succeeds(self, *args: str) -> bool:
        return (await self.try_run(*args)).code == 0

    async def resolve(self, revision: str) -> str | None:
        return (await self.try_run("rev-parse", "--quiet", "--verify", revision)).stdout.strip() or None

    async def is_ancestor(self, commit: str, of: str) -> bool:
        """Whether `commit` is an ancestor of `of`, or is the same commit."""
        return await self.succeeds("merge-base", "--is-ancestor", commit, of)

    async def conflicts(self) -> list[str]:
        """The paths that a merge or a cherry-pick has left unresolved."""
        return await self.paths("diff", "--name-only", "--diff-filter=U")

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that git ignores."""
        return [
            path
            for path in self.run_sync("check-ignore", "-z", "--stdin", stdin="\0".join(paths)).stdout.split("\0")
            if path
        ]

    async def run_remote(self, *args: str) -> Output:
        """A command that talks to a remote. It is tried again if that is down, or if another push got in its way."""
        for pause in REMOTE_PAUSES:
            await asyncio.sleep(pause)
            done = await self.try_run(*args)
            said = done.stderr + done.stdout
            if not (done.code and (_RACE.search(said) or (done.code == 128 and not _HOPELESS.search(said)))):
                break
        return done

    async def try_run(
        self, *args: str, stdin: str = "", hooks: bool = False, seconds: float = SECONDS, most_bytes: int | None = None
    ) -> Output:
        """Run a command for at most `seconds`. With `most_bytes`, only the start of its output is produced."""
        process = self._start(command(*args, hooks=hooks), stdin)
        return await process.wait(seconds, only_reads=args[0] in _READING, most_bytes=most_bytes)

    def run_sync(self, *args: str, stdin: str = "", hooks: bool = False) -> Output:
        """`try_run` for code that is not async. It blocks the event loop, so use it only for quick commands."""
        return self._start(command(*args, hooks=hooks), stdin).wait_sync(SECONDS)

    @contextmanager
    def storing_nothing(self) -> Iterator["Git"]:
        """A git that reads the repository's objects, and writes its own to a folder that is then deleted."""
        objects = self.folder / self.run_sync("rev-parse", "--git-path", "objects").stdout.removesuffix("\n")
        with tempfile.TemporaryDirectory(prefix="depute-") as scratch:
            Path(scratch, "info").mkdir()
            Path(scratch, "info", "alternates").write_bytes(os.fsencode(f"{objects}\n"))
            yield Git(self.folder, {**self.env, "GIT_OBJECT_DIRECTORY": scratch})

    def _start(self, argv: list[str], stdin: str) -> GitProcess:
        env = {name: value for name, value in os.environ.items() if name not in REDIRECTING_VARIABLES}
        env |= {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.env}
        return GitProcess(argv, self.folder, env, stdin)


def command(*args: str, hooks: bool = False) -> list[str]:
    settings = _ALWAYS if hooks else _ALWAYS + _QUIET
    return ["git", *(part for setting in settings for part in ("-c", setting)), *args]


def literally(paths: Iterable[str | Path]) -> list[str]:
    """Pathspecs in which no character is a wildcard."""
    return [f":(literal){path}" for path in paths]


def discover(folder: Path) -> tuple[Path, Path] | None:
    """The top of the checkout that holds `folder`, and its common git directory."""
    try:
        output = Git(folder).run_sync("rev-parse", "--show-toplevel", "--git-common-dir")
    except FileNotFoundError:
        raise UsageError("git is not on PATH. Install git.") from None
    if output.code == 0:
        root, git_dir = output.stdout.removesuffix("\n").split("\n")
        return Path(root), (folder / git_dir).resolve()
    if "not a git repository" in output.stderr:
        return None
    raise UsageError(f"git cannot use {folder}: {output.stderr.strip()}")


def require_version() -> None:
    said = Git(Path("/")).run_sync("version").stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST:
        raise UsageError(f"depute needs git {OLDEST[0]}.{OLDEST[1]} or later, and this is {said}. Install a newer git.")


def readable(output: str) -> str:
    """Git's output as valid Unicode, with any bytes that are not UTF-8 replaced."""
    return os.fsencode(output).decode(errors="replace")
