"""Trying the setup and the checks in a fresh worktree, and then again with the source broken."""

import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from depute.config import Check, Settings
from depute.text import clip, count
from depute.workspace.git import Git, readable
from depute.workspace.location import Location
from depute.workspace.processes import withheld
from depute.workspace.processes.shell import Completed
from depute.workspace.worktrees.pool import Pool
from depute.workspace.worktrees.worktree import Worktree

SHOWN_OUTPUT = 1000

_LANGUAGES = ("py", "js jsx mjs cjs ts tsx mts", "rs", "go", "c cc cpp", "java kt", "rb", "php", "cs", "swift", "sh")
_LANGUAGE_OF = {f".{suffix}": suffixes for suffixes in _LANGUAGES for suffix in suffixes.split()}

# A check that trips over one of these says nothing about the code under test.
_NOT_SOURCE = re.compile(
    r"(^|[/_.-])(tests?|specs?|conftest|testdata|fixtures|docs?|examples?|benchmarks|scripts|vendor)([/_.-]|$)"
    r"|(^|/)(\.|(setup|noxfile|manage)\.py$|build\.rs$)|\.(config|d)\.\w+$"
)
# These read files without running them, so they notice a broken one even when the tests never would.
_LINTER = re.compile(r"lint|format|fmt|type-?check|\b(types|ruff|flake8|mypy|pyright|black|tsc|prettier|clippy)\b")
_BREAKAGE = b")]} broken by depute doctor\nexit 1\n"


@dataclass(frozen=True)
class Trial:
    """One line of `depute doctor`'s report."""

    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str


async def prove(location: Location, settings: Settings, commit: str) -> AsyncIterator[Trial]:
    """Try the setup and each check. Only a failed setup would stop a work, so anything else is at worst a warning."""
    pool = Pool(location, f"doctor-{os.getpid()}", settings)
    try:
        yield (setup := await _prove_setup(pool, commit, settings))
        green = {}
        if setup.state != "failed":
            for name, check in settings.checks.items():
                done, trial = await _prove_check(pool, commit, name, check)
                yield trial
                if done.ok:
                    green[name] = check
        is_red = setup.state == "failed" or len(green) < len(settings.checks)
        if is_red and (advice := await withheld.advice(Git(location.root), commit, settings)):
            yield Trial("variables", "warning", advice)
        if green:
            sources = _sources(await Git(location.root).paths("ls-tree", "-r", "--full-tree", "--name-only", commit))
            for trial in await _prove_noticing(pool, commit, green, sources):
                yield trial
    finally:
        await pool.remove(even_owned=True)


async def _prove_setup(pool: Pool, commit: str, settings: Settings) -> Trial:
    async with pool.borrow("check", commit) as worktree:
        await worktree.prepare()
    if failed := worktree.setup_failure:
        return Trial("setup", "failed", f"it fails in a fresh worktree ({failed.ending}):\n{_shown(failed)}")
    command = settings.workspace.setup
    return Trial("setup", "ok", f"`{command}` works in a fresh worktree" if command else "none is set")


async def _prove_check(pool: Pool, commit: str, name: str, check: Check) -> tuple[Completed, Trial]:
    async with pool.borrow("check", commit) as worktree:
        done = await _run(worktree, check)
        reported = not check.junit or (worktree.folder / check.junit).is_file()
    if not done.ok:
        advice = "If it passes in your checkout, it needs `setup` or `copy` in [workspace]."
        return done, Trial("check", "warning", f'"{name}" fails at HEAD ({done.ending}). {advice}\n{_shown(done)}')
    if not reported:
        return done, Trial("check", "warning", f'"{name}" passes, but does not write its report, {check.junit}.')
    return done, Trial("check", "ok", f'"{name}" passes in {done.seconds:.1f} s')


async def _prove_noticing(pool: Pool, commit: str, checks: dict[str, Check], sources: list[str]) -> list[Trial]:
    tests = {
        name: check for name, check in checks.items() if "test" in name or not _LINTER.search(f"{name} {check.run}")
    }
    if not tests:
        return [Trial("breakage", "warning", "Only linters pass, so nothing shows that the code works.")]
    if not sources:
        return [Trial("breakage", "warning", "No source file was found to break, so the checks are unproven.")]
    broken = readable(sources[0]) + (f" and {count(len(sources) - 1, 'other file')}" if sources[1:] else "")
    trials = []
    for name, check in tests.items():
        async with pool.borrow("check", commit) as worktree:
            await _break(worktree, sources)
            noticed = not (await _run(worktree, check)).ok
        blind = (
            f'"{name}" still passes with {broken} broken. Either it runs no test of that code, or it tests another '
            "checkout, as with an editable install. Then give each worktree its own environment with `setup`."
        )
        seen = f'"{name}" fails with {broken} broken, as it should'
        trials.append(Trial("breakage", "ok", seen) if noticed else Trial("breakage", "warning", blind))
    return trials


async def _run(worktree: Worktree, check: Check) -> Completed:
    await worktree.prepare()
    with worktree.shell() as shell:
        return worktree.setup_failure or await shell.run(check.run, check.timeout)


async def _break(worktree: Worktree, sources: list[str]) -> None:
    for path in (worktree.folder / name for name in sources):
        if path.is_file() and not path.is_symlink():
            path.write_bytes(_BREAKAGE)
    await worktree.git("add", "--update")


def _sources(paths: list[str]) -> list[str]:
    """The files to break: for each language, all in its largest top folder. A single file might never be imported."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        if (language := _LANGUAGE_OF.get(PurePosixPath(path).suffix)) and not _NOT_SOURCE.search(path):
            groups[language][path.partition("/")[0] if "/" in path else ""].append(path)
    if len(groups) > 1:
        groups.pop("sh", None)  # It may be the script that starts the tests.
    return [path for folders in groups.values() for path in max(folders.values(), key=len)]


def _shown(done: Completed) -> str:
    return clip(done.output.strip(), SHOWN_OUTPUT)
