"""Detects Python tests that would import the project from another checkout, whatever is in the worktree."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from depute.config import Settings
from depute.detection import python_checks
from depute.detection.folder import Folder
from depute.detection.survey import tracked
from depute.errors import UsageError
from depute.workspace.git import Git
from depute.workspace.location import Location
from depute.workspace.processes.shell import Shell

PROBE_SECONDS = 30

# Anything more than a plain call of a runner may change the import path.
_RUNNER = re.compile(
    r"(?:(?P<python>[\w./-]*python[\d.]*) -m (?:pytest|unittest)|(?P<script>[\w./-]*pytest))( [^;&|]*)?"
)
_OWN_PATH = r"sys\.path|pythonpath|addsitedir"

# Finds each module without running it.
_PROBE = """
import importlib.util, json, os, sys
sys.path[:] = [entry for entry in sys.path if entry]
print(json.dumps({name: getattr(importlib.util.find_spec(name), "origin", None) for name in sys.argv[1:]}))
"""


@dataclass(frozen=True)
class Misdirected:
    """A check that would import a module from the wrong checkout."""

    check: str
    module: str
    origin: Path


async def misdirected(location: Location, settings: Settings) -> Misdirected | None:
    """The first check that is sure to import from another checkout.

    In any doubt, None: `depute doctor` finds the rest.
    """
    root = location.root
    runners = {name: found for name, check in settings.checks.items() if (found := _RUNNER.fullmatch(check.run))}
    if not runners or await _may_be_redirected(root, settings):
        return None
    folder = tracked(root)
    for name, runner in runners.items():
        modules = _out_of_reach(folder, runner)
        if modules and (interpreter := _interpreter(root, runner, settings)):
            for module, origin in (await _origins(location, interpreter, list(modules), settings)).items():
                if origin and await _is_in_a_checkout(Path(origin), modules[module], root):
                    return Misdirected(name, module, Path(origin))
    return None


async def _may_be_redirected(root: Path, settings: Settings) -> bool:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if settings.workspace.setup or {"PATH", "PYTHONPATH"} & settings.workspace.env.keys():
        return True
    if not all(Path(entry).is_absolute() for entry in inherited):
        return True
    return await Git(root).succeeds("grep", "-qiE", _OWN_PATH, "--", "*test*.py", "*.toml", "*.ini", "*.cfg")


def _out_of_reach(folder: Folder, runner: re.Match[str]) -> dict[str, str]:
    """The project's modules that the tests import, and that the runner does not put on the import path itself."""
    tests = folder.matching(*python_checks.TESTS, "**/conftest.py")
    reached = {python_checks.import_root(folder, path) for path in tests} | ({Path()} if runner["python"] else set())
    imported = set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", folder.text(*tests)))
    found = {}
    for file in folder.matching("{,src/}*/__init__.py", "{,src/}*.py"):
        module = Path(file.removesuffix("/__init__.py").removesuffix(".py"))
        if module.name in imported and module.parent not in reached:
            found[module.name] = file
    return {} if re.search(r"pythonpath|doctest", runner[0]) else found


def _interpreter(root: Path, runner: re.Match[str], settings: Settings) -> str | None:
    program = runner["python"] or runner["script"]
    if "/" in program and not Path(program).is_absolute() and not settings.workspace.copied:
        return None
    found = shutil.which(root / program if "/" in program else program)
    if found is None or runner["python"]:
        return found and str(found)
    with Path(found).open("rb") as script:
        first_line = re.match(rb"#!(/\S*python[\d.]*)\s", script.readline(4096))
    return os.fsdecode(first_line[1]) if first_line else shutil.which("python", path=Path(found).parent)


async def _origins(
    location: Location, interpreter: str, modules: list[str], settings: Settings
) -> dict[str, str | None]:
    """Where each module would be imported from. A check names the interpreter, so it runs in the sandbox."""
    with tempfile.TemporaryDirectory(prefix="depute-probe-") as scratch:
        (folder := Path(scratch, "folder")).mkdir()
        try:
            shell = Shell.within(folder, Path(scratch, "home"), location, settings, slot=0)
        except UsageError:  # There is no sandbox, which a host that only submits to a cluster does not need.
            return {}
        with shell:
            shell.show(await _checkouts(location.root))
            done = await shell.execute([interpreter, "-B", "-c", _PROBE, *modules], PROBE_SECONDS)
    answer = re.search(r"(?m)^\{.*\}$", done.output)
    return dict(json.loads(answer[0])) if done.ok and answer else {}


async def _is_in_a_checkout(origin: Path, file: str, root: Path) -> bool:
    return any(origin.resolve() == (checkout / file).resolve() for checkout in await _checkouts(root))


async def _checkouts(root: Path) -> list[Path]:
    listing = await Git(root)("worktree", "list", "--porcelain")
    return [root, *map(Path, re.findall(r"(?m)^worktree (.+)$", listing))]
