"""Python, with uv, Poetry, pip, or nothing but test files. Each worktree gets a `.venv` of its own."""

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from depute.config import Check
from depute.detection.folder import REPORT, Folder, Toolchain

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
TESTS = ("**/test_*.py", "**/*_test.py", "**/{test,tests}.py")

_REQUIREMENTS = (
    "requirements.txt",
    "requirements[-_.]{dev,test,tests,testing,lint}.txt",
    "{dev,test}[-_]requirements.txt",
    "requirements/{base,dev,test,tests,testing,lint}.txt",
    "{test,tests}/requirements.txt",
)
_FOR_DEVELOPERS = ("dev", "test", "tests", "testing")
_ACTIVATE = ". .venv/bin/activate && "
# Poetry would otherwise install into the environment that the user has active, or into one that outlives the worktree.
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=1 POETRY_VIRTUALENVS_IN_PROJECT=1 poetry"


def detect(folder: Folder) -> Toolchain | None:
    project = _Project(folder)
    if not project.commands:
        return None
    if folder.has("uv.lock") or "uv" in project.tool:
        return project.toolchain("uv", project.uv_setup(), "uv run --no-sync ")
    if folder.has("poetry.lock") or "poetry" in project.tool:
        return project.toolchain("Poetry", project.poetry_setup(), _ACTIVATE)
    if project.is_package or project.requirements or not all(map(_is_installed, project.tools)):
        return project.toolchain("pip", project.pip_setup(), _ACTIVATE)
    return project.toolchain("no dependencies", None, "")


class _Project:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.manifest = folder.toml("pyproject.toml")
        self.tool = self.manifest.get("tool", {})
        self.requirements = folder.matching(*_REQUIREMENTS)
        self.extras = self.manifest.get("project", {}).get("optional-dependencies", {})
        self.groups = self.manifest.get("dependency-groups", {})
        self.commands = self._linters() | self._tests()
        self.tools = [tool for tool in ("pytest", "ruff", "flake8", "mypy") if _names(tool, self.commands.values())]

    @property
    def is_package(self) -> bool:
        declared = self.manifest.get("project", {}).get("dependencies") or self.extras
        return bool(declared or "build-system" in self.manifest or self.folder.has("setup.py"))

    def toolchain(self, installer: str, setup: str | None, prefix: str) -> Toolchain:
        is_installed = self.is_package and (installer != "uv" or "build-system" in self.manifest)
        path = "PYTHONPATH=src " if not is_installed and self.folder.matching("src/**/*.py") else ""
        before = f"{path}{prefix}" if installer == "uv" else f"{prefix}{path}"
        checks = {
            name: Check(run=before + command, junit=REPORT if REPORT in command else None)
            for name, command in self.commands.items()
        }
        return Toolchain(f"Python ({installer})", checks, setup)

    def uv_setup(self) -> str:
        words = ["uv", "sync", "--locked"] if self.folder.has("uv.lock") else ["uv", "sync"]
        words += ["--all-packages"] if "workspace" in self.tool.get("uv", {}) else []
        words += [f"--extra={name}" for name in self._wanted(self.extras)]
        words += [f"--group={name}" for name in self._wanted(self.groups)]
        missing = self._undeclared(self.extras, self.groups, self.tool.get("uv"))
        return shlex.join(words) + (f" && uv pip install --python .venv {' '.join(missing)}" if missing else "")

    def poetry_setup(self) -> str:
        poetry = self.tool.get("poetry", {})
        groups = self.groups | poetry.get("group", {})
        optional = {name: groups[name] for name, group in poetry.get("group", {}).items() if group.get("optional")}
        words = ["install", "--no-interaction", *(f"--with={name}" for name in self._wanted(optional))]
        words += [f"--extras={name}" for name in self._wanted(self.extras | poetry.get("extras", {}))]
        missing = self._undeclared(self.extras, self.groups, poetry)
        more = f" && .venv/bin/python -m pip install -q {' '.join(missing)}" if missing else ""
        return f"{_POETRY} {shlex.join(words)}{more}"

    def pip_setup(self) -> str:
        old_style = self.folder.text("setup.py", "setup.cfg")
        listed = [name for name in _FOR_DEVELOPERS if re.search(rf"""(?m)["']{name}["']\s*:|^{name}\s*=""", old_style)]
        extras = ",".join([*self._wanted(self.extras), *listed])
        words = ["-e", f".[{extras}]" if extras else "."] if self.is_package else []
        words += [word for name in self.requirements for word in ("-r", name)]
        words += (groups := [f"--group={name}" for name in self._wanted(self.groups)])
        words += self._undeclared(self.extras, self.groups, self.folder.text(*self.requirements))
        pip = ".venv/bin/python -m pip install -q"
        upgrade = [f"{pip} 'pip>=25.1'"] if groups else []
        return " && ".join(["python3 -m venv .venv", *upgrade, f"{pip} {shlex.join(words)}"])

    def _wanted(self, sets: Mapping[str, Any]) -> list[str]:
        """The extras or groups that the checks need. The others may be huge, or exclude each other."""
        return [name for name in sets if name in _FOR_DEVELOPERS or any(_names(t, sets[name]) for t in self.tools)]

    def _undeclared(self, *places: object) -> list[str]:
        declared = (self.manifest.get("project", {}).get("dependencies"), *places)
        return [tool for tool in self.tools if not _names(tool, declared)]

    def _tests(self) -> dict[str, str]:
        folder, tests = self.folder, self.folder.matching(*TESTS)
        settings = folder.text("pyproject.toml", "setup.cfg", "tox.ini", *self.requirements)
        configured = "pytest" in settings or folder.has("pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
        if configured or re.search(r"(?m)^(import pytest|(async )?def test|class Test\w*:)", folder.text(*tests)):
            return {"test": f"python3 -m pytest -q --junitxml={REPORT}"}
        if tests and folder.has("manage.py"):
            return {"test": "python3 manage.py test"}
        cases = [path for path in tests if "TestCase" in folder.text(path)]
        return {"test": f"python3 -m unittest{_discovery(folder, cases)}"} if cases else {}

    def _linters(self) -> dict[str, str]:
        folder, found = self.folder, {}
        shared = folder.text("setup.cfg", "tox.ini")
        if "ruff" in self.tool or folder.has("ruff.toml", ".ruff.toml"):
            found["lint"] = "ruff check ."
        elif folder.has(".flake8") or "[flake8]" in shared:
            found["lint"] = "flake8 --extend-exclude=.venv"
        mypy = folder.text("mypy.ini", ".mypy.ini") or shared.partition("[mypy]")[2].partition("\n[")[0]
        if mypy or "mypy" in self.tool:
            targets = {*self.tool.get("mypy", {}), *re.findall(r"(?m)^(\w+)\s*=", mypy)} & {"files", "packages"}
            found["types"] = "mypy" if targets else "mypy ."
        return found


def import_root(folder: Folder, file: str) -> Path:
    """The nearest folder above `file` that is not a package. Test runners put it on the import path."""
    return next((above for above in Path(file).parents if not folder.has(f"{above}/__init__.py")), Path())


def _discovery(folder: Folder, cases: list[str]) -> str:
    """unittest looks only in packages below where it starts, and only at files named test*.py."""
    roots = [import_root(folder, path) for path in cases]
    start = max(roots, key=roots.count)
    words = [] if start == Path() else ["-s", str(start)]
    if not any(Path(path).name.startswith("test") for path in cases):
        words += ["-p", "*_test.py"]
    return f" discover {shlex.join(words)}" if words else ""


def _names(tool: str, place: object) -> bool:
    return bool(re.search(rf"(?:(?<![\w-])|(?<=\\n)){tool}(?![\w-])", repr(place)))


def _is_installed(tool: str) -> bool:
    python = shutil.which("python3")
    return bool(python and shutil.which(tool, path=Path(python).parent))
