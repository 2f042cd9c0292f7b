"""The files beside a script that it imports, found without running any of them."""

import ast
from collections.abc import Iterator
from importlib.machinery import all_suffixes
from pathlib import Path


def neighbours(script: Path, source: str) -> dict[Path, bytes]:
    """The modules and whole packages in the script's folder that it imports, or that those import, with their bytes."""
    found: dict[Path, bytes] = {}
    waiting, seen = set(_imported(source.encode())), set()
    while waiting:
        seen.add(name := waiting.pop())
        for path in _files(script.parent, name):
            found[path] = path.read_bytes()
            waiting |= set(_imported(found[path])) - seen
    return dict(sorted(found.items()))


def _files(folder: Path, module: str) -> Iterator[Path]:
    for suffix in all_suffixes():
        for path in [folder / f"{module}{suffix}", *(folder / module).rglob(f"*{suffix}")]:
            if path.is_file() and path.parent.name != "__pycache__":
                yield path


def _imported(source: bytes) -> Iterator[str]:
    """The top-level names in a file's import statements. A file that can't be parsed has none."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
