"""A listing of a commit's files that fits in a brief, however large the repository is."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from depute.text import count, one_line
from depute.workspace.git import Git, readable

LONGEST = 4000


@lru_cache(maxsize=8)
def of(root: Path, commit: str) -> str:
    """One line for each folder, as deep and with as many of its files as there is room for."""
    listed = Git(root).run_sync("ls-tree", "-rz", "--full-tree", "--name-only", commit).stdout
    paths = [path.split("/") for path in readable(listed).split("\0") if path]
    for depth, names in ((9, 200), (9, 40), (4, 20), (3, 12), (2, 12), (2, 4), (1, 12)):
        if len(text := _listing(paths, depth, names)) <= LONGEST:
            return text
    return text[:LONGEST].rpartition("\n")[0] + "\n(and more folders)"


def _listing(paths: list[list[str]], depth: int, names: int) -> str:
    folders: dict[str, dict[str, None]] = defaultdict(dict)
    for parts in paths:
        level = min(len(parts) - 1, depth)
        folders["/".join(parts[:level])][parts[level] + "/" * (level < len(parts) - 1)] = None

    lines = []
    for folder, entries in sorted(folders.items()):
        shown = list(entries)[: names if folder else 60]
        rest = f" (and {count(len(entries) - len(shown), 'other')})" if len(entries) > len(shown) else ""
        lines.append(one_line(f"{folder or '.'}/: {' '.join(shown)}", LONGEST // 2) + rest)
    return "\n".join(lines)
