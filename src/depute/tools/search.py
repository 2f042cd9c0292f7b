"""Glob and Grep. Both leave out what git ignores."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import bracex
from pydantic import BaseModel, Field
from wcmatch import glob

from depute.masking import mask
from depute.text import clip
from depute.tools.folder import OUTPUT_CHARACTERS, FolderTool
from depute.tools.tool import ToolError
from depute.workspace.git import Git, literally, readable
from depute.workspace.untracked import GLOB_FLAGS

MOST_LINES = 300
LONGEST_LINE = 400


class GlobArguments(BaseModel):
    pattern: str
    path: str = "."


class Glob(FolderTool[GlobArguments]):
    name = "Glob"
    description = "List the files that match a pattern such as src/**/*.py."
    arguments = GlobArguments

    async def run(self, args: GlobArguments) -> str:
        start = self.inside(args.path)
        pattern = args.pattern.removeprefix(f"{start}/").removeprefix("./")
        matches = glob.globfilter(await _files(start), _alternatives(pattern), flags=GLOB_FLAGS)
        present = (start / name for name in sorted(set(matches)) if os.path.lexists(start / name))
        visible = (path for path in present if self.bounds.access(path) != "none")
        return _listing([str(path.relative_to(self.folder)) for path in visible])


class GrepArguments(BaseModel):
    pattern: str
    path: str = "."
    glob: str = Field(default="", description="Only files like *.py")
    ignore_case: bool = Field(default=False, alias="-i")
    output_mode: Literal["content", "files_with_matches", "count"] = "content"


class Grep(FolderTool[GrepArguments]):
    name = "Grep"
    description = "Search file contents with a Perl-style regular expression."
    arguments = GrepArguments

    async def run(self, args: GrepArguments) -> str:
        start = self.inside(args.path).relative_to(self.folder)
        if args.glob and (self.folder / start).is_dir():
            patterns = [Path(pattern.removeprefix(f"{self.folder / start}/")) for pattern in _alternatives(args.glob)]
            if any(pattern.is_absolute() or ".." in pattern.parts for pattern in patterns):
                raise ToolError(f"{args.glob} leads outside the folder that is searched. Give the folder as path.")
            places = [f":(glob){start / '**' / pattern}" for pattern in patterns]
        else:
            places = literally([start])
        places += [f":(exclude,literal){path.relative_to(self.folder)}" for path in self.bounds.hidden_in(self.folder)]
        mode = {"content": "-n", "files_with_matches": "-l", "count": "-c"}[args.output_mode]
        options = [
            "--no-index",
            "--exclude-standard",
            "-I",
            "-P",
            mode,
            "-i" if args.ignore_case else "--no-ignore-case",
        ]
        found = await Git(self.folder).try_run("grep", *options, "-e", args.pattern, "--", *places)
        if found.code > 1:
            raise ToolError(found.stderr.strip())
        return _listing(found.stdout.split("\n")[:-1])


def _alternatives(pattern: str) -> list[str]:
    try:
        return bracex.expand(pattern, keep_escapes=True, limit=100)
    except bracex.ExpansionLimitException:
        raise ToolError("The braces in the pattern give over 100 alternatives.") from None


async def _files(folder: Path) -> Sequence[str]:
    listed = await Git(folder).try_run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listed.code == 0:
        return listed.stdout.split("\0")[:-1]
    return await asyncio.to_thread(glob.glob, "**", root_dir=folder, flags=GLOB_FLAGS | glob.NODIR)


def _listing(lines: list[str]) -> str:
    shown = [readable(mask(line)[:LONGEST_LINE]) for line in lines[:MOST_LINES]]
    if len(lines) > MOST_LINES:
        shown.append(f"[{len(lines) - MOST_LINES:,} more. Narrow the search.]")
    return clip("\n".join(shown), OUTPUT_CHARACTERS) or "No matches."
