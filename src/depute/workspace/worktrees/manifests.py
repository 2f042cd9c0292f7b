"""The files that say what a project depends on."""

from collections.abc import Iterable
from pathlib import PurePosixPath

_PYTHON_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_NODE_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")

LOCKS_OF = {
    "pyproject.toml": _PYTHON_LOCKS,
    "Pipfile": ("Pipfile.lock",),
    "package.json": _NODE_LOCKS,
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
}
"""For each manifest, the lock files that a change to it rewrites."""

LOCKS = tuple(dict.fromkeys(name for names in LOCKS_OF.values() for name in names))

PATTERNS = (
    *LOCKS_OF,
    *LOCKS,
    *("*.lock", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt", "constraints*.txt"),
    *("pnpm-workspace.yaml", "go.work", "*.gemspec", ".pre-commit-config.yaml"),
)
"""When one of these changes, in any folder, `setup` is run again."""


def is_lock(path: str) -> bool:
    return path.endswith(".lock") or path.rpartition("/")[2] in LOCKS


def locks_touched(paths: Iterable[str], existing: Iterable[str]) -> set[str]:
    """The lock files that a change to `paths` rewrites: those among them, and the nearest one above each manifest."""
    known = set(map(PurePosixPath, existing))
    touched = set()
    for path in map(PurePosixPath, paths):
        if is_lock(str(path)):
            touched.add(str(path))
        above = (folder / name for folder in path.parents for name in LOCKS_OF.get(path.name, ()))
        if nearest := next((lock for lock in above if lock in known), None):
            touched.add(str(nearest))
    return touched
