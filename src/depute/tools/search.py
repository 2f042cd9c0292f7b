"""Glob and Grep. Both leave out what git ignores, unless it is tracked."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import bracex
from pydantic import AliasChoices, BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from wcmatch import glob

from depute.masking import mask
from depute.text import clip
from depute.tools.folder import OUTPUT_CHARACTERS, FolderTool
from depute.tools.tool import ToolError
from depute.workspace.git import Git, literally, readable
from depute.workspace.untracked import GLOB_FLAGS

MOST_LINES = 300
LONGEST_LINE = 400
GREP_SECONDS = 60
_MOST_BYTES = 10_000_000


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
    context: int = Field(
        default=0, ge=0, validation_alias=AliasChoices("-C", "context"), description="Lines around each match"
    )
    before: SkipJsonSchema[int] = Field(default=0, ge=0, alias="-B")
    after: SkipJsonSchema[int] = Field(default=0, ge=0, alias="-A")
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
        options = ["--no-index", "-I", "-P", mode, "-i" if args.ignore_case else "--no-ignore-case"]
        if args.output_mode == "content":
            options += [f"-B{args.before or args.context}", f"-A{args.after or args.context}"]
        options += ["-e", args.pattern]
        lines = await self._search("--exclude-standard", *options, "--", *places)
        ignored = await Git(self.folder).try_run("ls-files", "-z", "-ci", "--exclude-standard", "--", *places)
        if tracked := [path for path in ignored.stdout.split("\0")[:1000] if (self.folder / path).is_file()]:
            lines += await self._search("--no-exclude-standard", *options, "--", *literally(tracked))
        return _listing(lines)

    async def _search(self, *arguments: str) -> list[str]:
        found = await Git(self.folder).try_run("grep", *arguments, seconds=GREP_SECONDS, most_bytes=_MOST_BYTES)
        if found.code > 1:
            raise ToolError(found.stderr.strip())
        return found.stdout.split("\n")[:-1]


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
