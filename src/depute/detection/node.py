"""Node, with npm, pnpm or Yarn. The checks are the scripts of package.json."""

import json
import re
from fnmatch import fnmatchcase
from typing import Any

from depute.config import Check
from depute.detection import unattended
from depute.detection.folder import REPORT, Folder, Toolchain

MANIFESTS = ("package.json",)

_LOCKS = {"pnpm": ("pnpm-lock.yaml",), "yarn": ("yarn.lock",), "npm": ("package-lock.json", "npm-shrinkwrap.json")}
_LINTERS = {"lint": "lint", "typecheck": "types", "type-check": "types", "check-types": "types"}
_TESTS = ("test", "test:ci", "test-ci", "test:run", "test:unit", "unit", "tests")
_NODE_REPORTERS = (
    "--test-reporter=spec --test-reporter-destination=stdout "
    f"--test-reporter=junit --test-reporter-destination={REPORT}"
)


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has(*MANIFESTS):
        return None
    package = _read(folder)
    declared = str(package.get("packageManager")).partition("@")[0]
    locked = [name for name, locks in _LOCKS.items() if folder.has(*locks)]
    manager = declared if declared in _LOCKS else next(iter(locked), "npm")
    listed = package.get("scripts")
    scripts = {name: each for name, each in listed.items() if isinstance(each, str)} if isinstance(listed, dict) else {}
    checks = {
        name: Check(run=f"{manager} run {script}")
        for script, name in _LINTERS.items()
        if scripts.get(script) and unattended.can_run(_expanded(script, scripts))
    }
    if command := _tests(folder, manager, scripts, "jest-junit" in (package.get("devDependencies") or {})):
        checks["test"] = Check(run=command, junit=REPORT if REPORT in command else None)
    return Toolchain(f"Node ({manager})", checks, _setup(folder, manager, manager in locked)) if checks else None


def _tests(folder: Folder, manager: str, scripts: dict[str, str], has_jest_junit: bool) -> str | None:
    """The command of the first test script that can run unattended, if need be with its watching turned off."""
    names = [name for name in _TESTS if scripts.get(name) and "no test specified" not in scripts[name]]
    name = next((name for name in names if unattended.can_run(_expanded(name, scripts))), None)
    # Arguments reach only the script that is named, so go on to one that this merely calls.
    for _ in scripts if name else ():
        called = re.fullmatch(r"(?:npm run|pnpm(?: run)?|yarn(?: run)?) (\S+)", scripts[name or ""].strip())
        name = called[1] if called and called[1] in scripts and f"pre{name}" not in scripts else name
    if name:
        command = _test_command(manager, name, scripts[name], has_jest_junit)
    elif names and (runner := _runner_alone(scripts[names[0]])):
        command = (
            f'PATH="$PWD/node_modules/.bin:$PATH" CI=true {runner}' if manager != "yarn" else f"CI=true yarn {runner}"
        )
    else:
        return None
    # A build's output is not in a fresh worktree, and must be made again for each change.
    tests = folder.text(*folder.matching("{test,tests,__tests__}/**/*.{js,mjs,cjs,ts}")[:200])
    needs_build = "build" in scripts and re.search(r"""(from|require\()\s*['"][./]+(dist|build)\b""", tests)
    builds_itself = name and re.search(r"\bbuild\b", _expanded(name, scripts))
    return (
        f"{manager} run build && {command}" if needs_build and not (builds_itself or folder.holds("dist")) else command
    )


def _runner_alone(script: str) -> str | None:
    """The part of a script that runs the tests, without its flags for watching or rewriting."""
    for part in re.split(r"&&|;", script):
        once = re.sub(r" (--watch(All)?(=true)?|-w|watch|dev|--ui|-u|--update-?[sS]napshot)(?= |$)", "", part).strip()
        if re.search(r"\b(jest|vitest|mocha|ava|tap|node --test)\b", once) and unattended.can_run(once):
            return once
    return None


def _expanded(name: str, scripts: dict[str, str], seen: frozenset[str] = frozenset()) -> str:
    """A script, with the scripts that run before and after it, and those that it names."""
    own = " ; ".join(scripts.get(f"{prefix}{name}", "") for prefix in ("pre", "", "post"))
    named = re.findall(r"\b(?:npm|pnpm|yarn|run-[sp]|npm-run-all2?)\b([^&|;]*)", own)
    others = {
        each for each in scripts for words in named for word in words.split() if fnmatchcase(each, word.strip("'\""))
    }
    return " ; ".join(
        [own, *(_expanded(each, scripts, seen | others | {name}) for each in sorted(others - seen - {name}))]
    )


def _read(folder: Folder) -> dict[str, Any]:
    try:
        package = json.loads(folder.text("package.json") or "{}")
    except (ValueError, RecursionError) as error:
        raise folder.unreadable("package.json", str(error)) from None
    if not isinstance(package, dict):
        raise folder.unreadable("package.json", "it is not an object")
    return package


def _setup(folder: Folder, manager: str, locked: bool) -> str:
    """The install command. With a lock file it fails if that is outdated, so no dependency lands without its entry."""
    if manager == "npm":
        return f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"
    if not locked:
        return f"{manager} install"
    is_modern_yarn = manager == "yarn" and "__metadata:" in folder.text("yarn.lock")
    return f"{manager} install {'--immutable' if is_modern_yarn else '--frozen-lockfile'}"


def _test_command(manager: str, name: str, script: str, has_jest_junit: bool) -> str:
    plain = f"{manager} test" if name == "test" else f"{manager} run {name}"
    passing = f"npm run {name} --" if manager == "npm" else f"{manager} run {name}"
    # Arguments reach only the last command of a script.
    last = re.split(r"&&|[;|]", script)[-1]
    if "reporter" in script:
        return plain
    if re.search(r"\b(node|tsx)\b.* --test(\s|$)", last):
        # Node takes options only before the files that the script names.
        return f'NODE_OPTIONS="$NODE_OPTIONS {_NODE_REPORTERS}" {plain}'
    if re.search(r"\bvitest\b", last):
        return f"CI=true {passing} --reporter=default --reporter=junit --outputFile.junit={REPORT}"
    if re.search(r"\bjest\b", last) and has_jest_junit:
        return f"JEST_JUNIT_OUTPUT_FILE={REPORT} {passing} --reporters=default --reporters=jest-junit"
    if re.search(r"\bmocha\b", last):
        # mocha runs one reporter at a time, so on a failure the report is printed in place of the usual output.
        return f"{passing} --reporter=xunit --reporter-option=output={REPORT} || {{ cat {REPORT}; false; }}"
    if re.search(r"\bng test\b", last) and "--watch" not in last:
        return f"{passing} --watch=false"
    if re.search(r"\bkarma start\b", last) and "single-run" not in last:
        return f"{passing} --single-run"
    # These watch by default, but not in CI.
    return f"CI=true {plain}" if re.search(r"\b(react-scripts|craco|react-app-rewired)\b", script) else plain
