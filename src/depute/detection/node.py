"""Node, with npm, pnpm or Yarn. The checks are the scripts of package.json."""

import json
import re
from typing import Any

from depute.config import Check
from depute.detection.folder import REPORT, Folder, Toolchain

MANIFESTS = ("package.json",)

_LOCKS = {"pnpm": ("pnpm-lock.yaml",), "yarn": ("yarn.lock",), "npm": ("package-lock.json", "npm-shrinkwrap.json")}
_LINTERS = {"lint": "lint", "typecheck": "types", "type-check": "types", "check-types": "types"}
_NODE_REPORTERS = (
    "--test-reporter=spec --test-reporter-destination=stdout "
    f"--test-reporter=junit --test-reporter-destination={REPORT}"
)


def detect(folder: Folder) -> Toolchain | None:
    if not folder.has(*MANIFESTS):
        return None
    package = _read(folder)
    scripts = package.get("scripts") or {}
    declared = str(package.get("packageManager")).partition("@")[0]
    locked = [name for name, locks in _LOCKS.items() if folder.has(*locks)]
    manager = declared if declared in _LOCKS else next(iter(locked), "npm")
    checks = {name: Check(run=f"{manager} run {script}") for script, name in _LINTERS.items() if scripts.get(script)}
    if (script := scripts.get("test")) and "no test specified" not in script:
        command = _test_command(manager, script, "jest-junit" in (package.get("devDependencies") or {}))
        checks["test"] = Check(run=command, junit=REPORT if REPORT in command else None)
    return Toolchain(f"Node ({manager})", checks, _setup(folder, manager, manager in locked)) if checks else None


def _read(folder: Folder) -> dict[str, Any]:
    try:
        package = json.loads(folder.text("package.json") or "{}")
    except ValueError as error:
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


def _test_command(manager: str, script: str, has_jest_junit: bool) -> str:
    plain = f"{manager} test"
    passing = "npm run test --" if manager == "npm" else f"{manager} run test"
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
    return f"CI=true {plain}" if "react-scripts" in last else plain
