"""The checks of a Python project, each with what the project's own files say that it needs."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from depute.detection import python_tasks
from depute.detection.folder import REPORT, Folder
from depute.detection.python_tasks import Task

TESTS = ("**/test_*.py", "**/*_test.py", "**/{test,tests}.py")

_NO_TOML = " --extend-exclude='*.toml'"
_KEPT_FLAGS = re.compile(
    r"--doctest-\w+(=.*)?|--(ignore-glob|deselect|import-mode|asyncio-mode|ds)=.*|--strict|--ignore-missing-imports"
    r"|--(extend-)?(select|ignore|exclude)=.*|--(max-line-length|config|config-file)=.*"
)
_FLAGS_WITH_VALUES = re.compile(
    r"-[kmnopcrW]|--(cov[\w-]*|ignore(-glob)?|doctest-glob|import-mode|asyncio-mode|ds|deselect|durations|junit-?xml|basetemp|rootdir"
    r"|config(-file)?|exclude|select|max-line-length|cache-dir|python-version|output-format)"
)


@dataclass(frozen=True)
class Found:
    """A check's command, and the task that shows what to install for it."""

    command: str
    tool: str = ""
    task: Task = field(default_factory=lambda: Task([]))


def find(folder: Folder) -> dict[str, Found]:
    tasks, hooks = python_tasks.of_project(folder), python_tasks.pinned_hooks(folder)
    found = {
        "lint": _linter(folder, "ruff", tasks, hooks) or _linter(folder, "flake8", tasks, hooks),
        "types": _mypy(folder, tasks),
        "test": _tests(folder, tasks),
    }
    return {name: each for name, each in found.items() if each}


def import_root(folder: Folder, file: str) -> Path:
    """The nearest folder above `file` that is not a package. Test runners put it on the import path."""
    return next((above for above in Path(file).parents if not folder.has(f"{above}/__init__.py")), Path())


def _tests(folder: Folder, tasks: list[Task]) -> Found | None:
    tests = folder.matching(*TESTS)
    if task := _running("pytest", tasks):
        arguments = _for_all_suites(folder, task)
        return Found(f"python3 -m pytest -q --junitxml={REPORT}{_joined(arguments)}", "pytest", task)
    settings = folder.text(
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        *folder.matching("*requirements*.txt", "{requirements,test,tests}/*.txt"),
    )
    configured = "pytest" in settings or folder.has("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
    task = _running("unittest", tasks) or _running("manage.py", tasks) or Task([])
    if configured or re.search(r"(?m)^(import pytest|(async )?def test|class Test\w*:)", folder.text(*tests)):
        return Found(f"python3 -m pytest -q --junitxml={REPORT}", "pytest", task)
    if tests and folder.has("manage.py"):
        return Found("python3 manage.py test", task=task)
    cases = [path for path in tests if "TestCase" in folder.text(path)]
    return Found(f"python3 -m unittest{_discovery(folder, cases)}", task=task) if cases else None


def _for_all_suites(folder: Folder, task: Task) -> list[str]:
    """pytest's arguments. Where a task runs it several times, on several suites, the check takes in all of them."""
    runs = [
        _portable(folder, found)
        for words in task.commands
        if (found := Task([words]).arguments_of("pytest")) is not None
    ]
    if all(each == runs[0] for each in runs):
        return runs[0]
    paths = [[word for word in each if _is_path(folder, word)] for each in runs]
    return list(dict.fromkeys(path for each in paths for path in each)) if all(paths) else []


def _linter(folder: Folder, tool: str, tasks: list[Task], hooks: dict[str, Task]) -> Found | None:
    """A linter as the project runs it. If the project has tasks and none runs it, its settings alone don't count."""
    base = "ruff check --no-fix" if tool == "ruff" else "flake8 --extend-exclude=.venv"
    if hook := hooks.get(tool):
        flags = _joined(_portable(folder, hook.arguments_of(tool) or []))
        limits = hook.arguments_of("pre-commit") or []
        if not limits:  # The hook is given no TOML files, which ruff would find by itself.
            return Found(f"{base}{_NO_TOML if tool == 'ruff' else ''}{flags}", tool, hook)
        # pre-commit's patterns are Python's, and grep reads only the plain ones alike.
        if any(re.search(r"\(\?|\\[dwsb]|\n", each) for each in limits):
            return None
        filters = "".join(
            f" | grep -{'v' * each.startswith('--exclude')}E {shlex.quote(each.partition('=')[2])}" for each in limits
        )
        return Found(
            f"{base}{' --force-exclude' * (tool == 'ruff')}{flags} $(git ls-files '*.py'{filters})", tool, hook
        )
    for task in tasks:
        for words in task.commands:
            arguments = Task([words]).arguments_of(tool)
            if arguments is not None and "format" not in arguments:
                return Found(f"{base}{_joined(_portable(folder, arguments))}", tool, task)
    if tool == "ruff":
        is_configured = "ruff" in folder.toml("pyproject.toml").get("tool", {}) or folder.has("ruff.toml", ".ruff.toml")
    else:
        is_configured = folder.has(".flake8") or "[flake8]" in folder.text("setup.cfg", "tox.ini")
    return Found(base, tool) if is_configured and not (tasks or hooks) else None


def _mypy(folder: Folder, tasks: list[Task]) -> Found | None:
    """mypy as the project runs it. In pre-commit it sees none of the dependencies, so there its verdict differs."""
    shared = folder.text("setup.cfg", "tox.ini").partition("[mypy]")[2].partition("\n[")[0]
    ini, table = (
        folder.text("mypy.ini", ".mypy.ini") or shared,
        folder.toml("pyproject.toml").get("tool", {}).get("mypy"),
    )
    has_targets = {*(table or {}), *re.findall(r"(?m)^(\w+)\s*=", ini)} & {"files", "packages"}
    if task := _running("mypy", tasks):
        arguments = _portable(folder, task.arguments_of("mypy") or [])
        names_files = any(not word.startswith("-") for word in arguments)
        return Found(f"mypy{_joined(arguments)}", "mypy", task) if names_files or has_targets else None
    if tasks or folder.has(".pre-commit-config.yaml") or (table is None and not ini):
        return None
    return Found("mypy" if has_targets else "mypy .", "mypy")


def _running(tool: str, tasks: list[Task]) -> Task | None:
    return next((task for task in tasks if task.arguments_of(tool) is not None), None)


def _portable(folder: Folder, arguments: list[str]) -> list[str]:
    """The arguments that choose what is checked. Those about coverage, reports and workers are dropped."""
    kept = []
    for word in _with_values(arguments):
        if re.search(r"[${}]", word):
            continue
        if _is_path(folder, word) or _KEPT_FLAGS.fullmatch(word):
            kept.append(word)
        elif word.startswith(("-m=not ", "-k=not ")):
            kept += word.split("=", 1)
    return kept


def _is_path(folder: Folder, word: str) -> bool:
    return word == "." or folder.holds(word.removeprefix("./").removesuffix("/"))


def _with_values(arguments: list[str]) -> Iterator[str]:
    """Each argument, with an option and its value as one word."""
    words = list(arguments)
    while words:
        word = words.pop(0)
        takes_next = words and _FLAGS_WITH_VALUES.fullmatch(word) and not words[0].startswith("-")
        yield f"{word}={words.pop(0)}" if takes_next else word


def _joined(arguments: list[str]) -> str:
    return f" {shlex.join(arguments)}" if arguments else ""


def _discovery(folder: Folder, cases: list[str]) -> str:
    """unittest looks only in packages below where it starts, and only at files named test*.py."""
    roots = [import_root(folder, path) for path in cases]
    start = max(roots, key=roots.count)
    words = [] if start == Path() else ["-s", str(start)]
    if not any(Path(path).name.startswith("test") for path in cases):
        words += ["-p", "*_test.py"]
    return f" discover {shlex.join(words)}" if words else ""
