"""A change, file by file, cut to what a page can show."""

import asyncio
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from depute.errors import Paused
from depute.text import one_line
from depute.workspace.branches.branch import Branch
from depute.workspace.git import Git, GitError, readable

MOST_FILES = 100
MOST_LINES = 3000
MOST_LINES_A_FILE = 1000
LONGEST_LINE = 500

# git calls a file above the threshold binary, and so never reads it.
_DIFF = ("-c", "core.bigFileThreshold=2m", "diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass(frozen=True)
class Line:
    """One line of a diff."""

    kind: str
    text: str
    number: int | None = None
    """The line's number in the new file, or in the old one if the line is removed."""


@dataclass(frozen=True)
class File:
    """One file's part of a diff."""

    name: str
    facts: list[str]
    """What git says before the first hunk: that it is new, renamed or binary."""
    added: int
    removed: int
    lines: list[Line]
    left_out: int


@dataclass(frozen=True)
class Diff:
    """A diff as the page shows it, or the reason why it can't be shown."""

    command: str
    """The git command that shows the whole diff."""
    files: list[File] = field(default_factory=list)
    left_out: int = 0
    problem: str = ""


def of(branch: Branch, base: str, commit: str) -> Diff:
    """The diff between two commits of a work. A request can never name a commit itself."""
    command = f"git diff {base[:12]} {commit[:12]}"
    try:
        # A worker made the commit, and it has not been fetched yet.
        if branch.cluster_remote and branch.git.run_sync("cat-file", "-e", commit).code:
            asyncio.run(branch.fetch(only_saved=True))
        return _read(branch.git.folder, base, commit, command)
    except (GitError, Paused) as error:
        return Diff(command, problem=f"git cannot show this change: {one_line(str(error), 200)}")


@lru_cache(32)
def _read(root: Path, base: str, commit: str, command: str) -> Diff:
    output = Git(root).run_sync(*_DIFF, "--end-of-options", base, commit, "--")
    if output.code:
        raise GitError(output.complaint)
    patches = f"\n{readable(output.stdout)}".removesuffix("\n").split("\ndiff --git ")[1:]
    files: list[File] = []
    room = MOST_LINES
    for patch in patches[:MOST_FILES]:
        files.append(_file(patch, min(room, MOST_LINES_A_FILE)))
        room -= len(files[-1].lines)
    return Diff(command, files, len(patches) - len(files))


def _file(patch: str, room: int) -> File:
    head, marker, rest = patch.partition("\n@@ ")
    names, *headers = head.split("\n")
    body = marker + rest
    lines = _numbered(body.split("\n", room + 1)[1 : room + 1])
    renamed = next((line.removeprefix("rename to ") for line in headers if line.startswith("rename to ")), "")
    facts = [
        "binary, or too large to show" if line.startswith("Binary") else line.removesuffix(" mode 100644")
        for line in headers
        if line.startswith(("new ", "deleted ", "old ", "rename from ", "Binary"))
    ]
    # Unless it was renamed, the line is the same path twice: "a/PATH b/PATH".
    name = renamed or names[len(names) // 2 + 1 :].replace("b/", "", 1)
    return File(name, facts, body.count("\n+"), body.count("\n-"), lines, body.count("\n") - len(lines))


def _numbered(texts: list[str]) -> list[Line]:
    lines, old, new = [], 0, 0
    for whole in texts:
        cut = len(whole) - LONGEST_LINE
        text = whole.removesuffix("\r") if cut <= 0 else f"{whole[:LONGEST_LINE]} [… {cut:,} characters left out]"
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(hunk[1]), int(hunk[2])
        if kind := _KINDS.get(text[:1]):
            lines.append(Line(kind, text, old if kind == "removed" else new))
            old, new = old + (kind != "added"), new + (kind != "removed")
        else:
            lines.append(Line("hunk", text))
    return lines
