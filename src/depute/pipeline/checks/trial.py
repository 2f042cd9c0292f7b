"""Trying the setup and the checks in a fresh worktree, and then again with the source broken."""

import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from depute.config import Check, Settings
from depute.pipeline.checks.execute import SetupFailed, execute
from depute.pipeline.state.check_result import CheckResult
from depute.text import clip, count, listed
from depute.workspace.git import Git, readable
from depute.workspace.location import Location
from depute.workspace.processes import withheld
from depute.workspace.worktrees.pool import Pool
from depute.workspace.worktrees.worktree import Worktree

SHOWN_OUTPUT = 1000

_LANGUAGES = ("py", "js jsx mjs cjs ts tsx mts", "rs", "go", "c cc cpp", "java kt", "rb", "php", "cs", "swift", "sh")
_LANGUAGE_OF = {f".{suffix}": suffixes for suffixes in _LANGUAGES for suffix in suffixes.split()}

# A check that trips over one of these says nothing about the code under test.
_NOT_SOURCE = re.compile(
    r"(^|[/_.-])(tests?|specs?|conftest|testdata|fixtures|docs?|examples?|bench\w*|fuzz\w*|scripts|vendor)([/_.-]|$)"
    r"|(^|/)(\.|(setup|noxfile|manage)\.py$|build\.rs$)|\.(config|d)\.\w+$"
)
# These read files without running them, so they notice a broken one even when the tests never would.
_LINTER = re.compile(r"lint|format|fmt|type-?check|\b(types|ruff|flake8|mypy|pyright|black|tsc|prettier|clippy)\b")
_INSTALL_IT = "Install it, or have `setup` in [workspace] install it."
_NOT_FOUND = "{}: command not found. " + _INSTALL_IT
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
        green, said = {}, set[str]()
        if setup.state != "failed":
            for name, check in settings.checks.items():
                is_green, trial = await _prove_check(pool, commit, name, check)
                if trial.detail not in said:
                    said.add(trial.detail)
                    yield trial
                if is_green:
                    green[name] = check
        lacks_a_program = any(detail.endswith(_INSTALL_IT) for detail in (setup.detail, *said))
        is_red = setup.state == "failed" or len(green) < len(settings.checks)
        if is_red and not lacks_a_program and (advice := await withheld.advice(Git(location.root), commit, settings)):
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
        if program := _missing_program(failed.output):
            return Trial("setup", "failed", _NOT_FOUND.format(program))
        return Trial("setup", "failed", f"it fails in a fresh worktree ({failed.ending}):\n{_shown(failed.output)}")
    command = settings.workspace.setup
    return Trial("setup", "ok", f"`{command}` works in a fresh worktree" if command else "none is set")


async def _prove_check(pool: Pool, commit: str, name: str, check: Check) -> tuple[bool, Trial]:
    """Whether a check is green, as a work would judge it, and what to say of it."""
    async with pool.borrow("check", commit) as worktree:
        result = await _run(worktree, check)
    if not result.ok and (program := _missing_program(result.output)):
        return False, Trial("check", "warning", _NOT_FOUND.format(program))
    if not result.ok and (tests := result.tests) and tests.passed and tests.failures:
        outcome = f"{count(tests.failed, 'test')} of {tests.failed + tests.passed:,}"
        return False, Trial("check", "warning", f'"{name}" fails at HEAD, in {outcome}: {listed(tests.failures, 5)}.')
    if not result.ok:
        advice = "If it passes in your checkout, it needs `setup` or `copy` in [workspace]."
        return False, Trial(
            "check", "warning", f'"{name}" fails at HEAD ({result.ending}). {advice}\n{_shown(result.output)}'
        )
    if result.rewritten:
        changed = listed([readable(path) for path in result.rewritten])
        return False, Trial("check", "warning", f'"{name}" rewrites {changed}, so a work counts it as red.')
    if result.missing_report:
        return True, Trial("check", "warning", f'"{name}" passes, but does not write its report, {check.junit}.')
    return True, Trial("check", "ok", f'"{name}" passes in {result.seconds:.1f} s')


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


async def _run(worktree: Worktree, check: Check) -> CheckResult:
    try:
        return await execute(check, worktree, tree="")
    except SetupFailed as failed:
        return failed.result(check, tree="")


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


def _missing_program(output: str) -> str | None:
    """The program that a shell could not find, if that is how the output ends."""
    found = re.search(
        r"([\w.+-]+): (?:command )?not found\Z|\benv: \W?([\w.+-]+)\W?: No such.*\Z", output.strip()[-500:]
    )
    return found and (found[1] or found[2])


def _shown(output: str) -> str:
    return clip(output.strip(), SHOWN_OUTPUT)
