"""Python, with uv, Poetry, PDM, pip, or nothing but test files. Each worktree gets a `.venv` of its own."""

import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from depute.config import Check
from depute.detection import python_checks
from depute.detection.folder import REPORT, Folder, Toolchain

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")

_REQUIREMENTS = (
    "requirements.txt",
    "requirements[-_.]{dev,test,tests,testing,lint}.txt",
    "{dev,test}[-_]requirements.txt",
    "requirements/{base,dev,test,tests,testing,lint}.txt",
    "{test,tests}/requirements.txt",
)
_FOR_DEVELOPERS = ("dev", "test", "tests", "testing")
_VENV, _PIP = "python3 -m venv .venv", ".venv/bin/python -m pip install -q"
_PDM = 'env VIRTUAL_ENV="$PWD/.venv" PDM_IGNORE_SAVED_PYTHON=1 PDM_CHECK_UPDATE=false pdm'
_ACTIVATE = ". .venv/bin/activate && "
# Poetry would otherwise install into the environment that the user has active, or into one that outlives the worktree.
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=1 POETRY_VIRTUALENVS_IN_PROJECT=1 poetry"


def detect(folder: Folder) -> Toolchain | None:
    project = _Project(folder)
    if not project.checks:
        return None
    if folder.has("pdm.lock"):
        return project.toolchain("PDM", project.pdm_setup(), _ACTIVATE)
    if folder.has("uv.lock") or "uv" in project.tool:
        return project.toolchain("uv", project.uv_setup(), "uv run --no-sync ")
    if folder.has("poetry.lock") or "poetry" in project.tool:
        return project.toolchain("Poetry", project.poetry_setup(), _ACTIVATE)
    if project.is_package or project.files or project.named or not all(map(_is_installed, project.tools)):
        return project.toolchain("pip", project.pip_setup(), _ACTIVATE)
    return project.toolchain("no dependencies", None, "")


class _Project:
    """A Python project, and the setup that installs what its checks need."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.manifest = folder.toml("pyproject.toml")
        self.tool = self.manifest.get("tool", {})
        self.extras = self.manifest.get("project", {}).get("optional-dependencies", {})
        self.groups = self.manifest.get("dependency-groups", {})
        self.checks = python_checks.find(folder)
        self.tools = [each.tool for each in self.checks.values() if each.tool]
        self.tasks = [each.task for each in self.checks.values()]
        wanted = list(dict.fromkeys(line for task in self.tasks for line in task.requirements))
        self.named = [line for line in wanted if not line.startswith("-r")]
        """The requirements that the tasks name themselves."""
        listed = [line[2:] for line in wanted if line.startswith("-r") and folder.has(line[2:])]
        self.files = listed or folder.matching(*_REQUIREMENTS)

    @property
    def is_package(self) -> bool:
        declared = self.manifest.get("project", {}).get("dependencies") or self.extras
        return bool(declared or "build-system" in self.manifest or self.folder.has("setup.py"))

    def toolchain(self, installer: str, setup: str | None, prefix: str) -> Toolchain:
        is_installed = self.is_package and (installer != "uv" or "build-system" in self.manifest)
        path = "PYTHONPATH=src " if not is_installed and self.folder.matching("src/**/*.py") else ""
        before = f"{path}{prefix}" if installer == "uv" else f"{prefix}{path}"
        checks = {
            name: Check(run=before + each.command, junit=REPORT if REPORT in each.command else None)
            for name, each in self.checks.items()
        }
        return Toolchain(f"Python ({installer})", checks, setup)

    def uv_setup(self) -> str:
        words = ["uv", "sync", "--locked"] if self.folder.has("uv.lock") else ["uv", "sync"]
        words += ["--all-packages"] if "workspace" in self.tool.get("uv", {}) else []
        extras, groups = self._wanted(self.extras, "extras"), self._wanted(self.groups, "groups")
        words += [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        missing = self._beside_a_lock(self.extras, self.groups, self.tool.get("uv"))
        return shlex.join(words) + (f" && uv pip install --python .venv {shlex.join(missing)}" if missing else "")

    def poetry_setup(self) -> str:
        poetry = self.tool.get("poetry", {})
        groups = self.groups | poetry.get("group", {})
        optional = {name: groups[name] for name, group in poetry.get("group", {}).items() if group.get("optional")}
        words = ["install", "--no-interaction", *(f"--with={name}" for name in self._wanted(optional, "groups"))]
        words += [f"--extras={name}" for name in self._wanted(self.extras | poetry.get("extras", {}), "extras")]
        missing = self._beside_a_lock(self.extras, self.groups, poetry)
        return f"{_POETRY} {shlex.join(words)}" + (f" && {_PIP} {shlex.join(missing)}" if missing else "")

    def pdm_setup(self) -> str:
        groups = self.extras | self.groups | self.tool.get("pdm", {}).get("dev-dependencies", {})
        locked = self.folder.toml("pdm.lock").get("metadata", {}).get("groups", groups)
        groups = {name: group for name, group in groups.items() if name in locked}
        words = ["sync", *(f"--group={name}" for name in self._wanted(groups, "groups"))]
        missing = self._beside_a_lock(groups)
        return f"{_VENV} && {_PDM} {shlex.join(words)}" + (f" && {_PIP} {shlex.join(missing)}" if missing else "")

    def pip_setup(self) -> str:
        old_style = self.folder.text("setup.py", "setup.cfg")
        known = dict.fromkeys([*_FOR_DEVELOPERS, *(name for task in self.tasks for name in task.extras)])
        listed = [
            name
            for name in known
            if re.search(rf"""(?m)["']{re.escape(name)}["']\s*:|^{re.escape(name)}\s*=""", old_style)
        ]
        extras, groups = self._wanted(self.extras, "extras"), self._wanted(self.groups, "groups")
        words = ["-e", f".[{','.join([*extras, *listed])}]" if extras or listed else "."] if self.is_package else []
        words += [*(word for name in self.files for word in ("-r", name)), *(f"--group={name}" for name in groups)]
        installed = [
            *(self.extras[name] for name in extras),
            *(self.groups[name] for name in groups),
            self.folder.text(*self.files),
        ]
        # Two pins of one tool would stop pip.
        named = [line for line in self.named if not _names(_name_in(line), installed, then=" *==")]
        words += [*named, *(tool for tool in self.tools if not _names(tool, [*installed, *named, self._dependencies]))]
        upgrade = [f"{_PIP} 'pip>=25.1'"] if groups else []
        return " && ".join([_VENV, *upgrade, f"{_PIP} {shlex.join(words)}"])

    @property
    def _dependencies(self) -> object:
        return self.manifest.get("project", {}).get("dependencies")

    def _wanted(self, sets: Mapping[str, Any], kind: Literal["extras", "groups"]) -> list[str]:
        """The extras or groups that the checks need. The others may be huge, or exclude each other."""
        asked = [name for task in self.tasks for name in getattr(task, kind)]
        is_said = "test" in self.checks and bool(getattr(self.checks["test"].task, kind))
        wanted = [name for name in sets if name in asked or (name in _FOR_DEVELOPERS and not is_said)]
        for tool in self.tools:
            if not _names(tool, [sets[name] for name in wanted]):
                wanted += [name for name in sets if _names(tool, sets[name])][:1]
        return wanted

    def _beside_a_lock(self, *places: object) -> list[str]:
        """What must be installed beside the locked packages. For a declared package, the lock's version wins."""
        declared = (self._dependencies, *places)
        named = [line for line in self.named if not _names(_name_in(line), declared)]
        return [*named, *(tool for tool in self.tools if not _names(tool, (declared, named)))]


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _names(tool: str, place: object, then: str = "") -> bool:
    return bool(re.search(rf"(?i)(?:(?<![\w-])|(?<=\\n)){re.escape(tool)}(?![\w-]){then}", repr(place)))


def _is_installed(tool: str) -> bool:
    python = shutil.which("python3")
    return bool(python and shutil.which(tool, path=Path(python).parent))
