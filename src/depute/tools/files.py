"""The Read, Write and Edit tools."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, Field

from depute import text
from depute.atomic_write import save
from depute.journal.records import Json
from depute.masking import mask
from depute.tools import pictures
from depute.tools.folder import OUTPUT_CHARACTERS, FolderTool
from depute.tools.pictures import Illustrated
from depute.tools.tool import ArgumentsT, Output, ToolError
from depute.workspace.sandbox.path_rules import Bounds

LARGEST_FILE = 20_000_000
LONGEST_LINE = 2000


class ReadArguments(BaseModel):
    file_path: str
    offset: int = Field(default=1, ge=0, description="First line")
    limit: int = Field(default=2000, ge=1, description="Number of lines")


class Read(FolderTool[ReadArguments]):
    name = "Read"
    description = "Read a text file or a picture. Each line comes after its number and a tab."
    arguments = ReadArguments

    async def run(self, args: ReadArguments) -> Output:
        data = _load(self.inside(args.file_path))
        if picture := pictures.of(data):
            return Illustrated(f"{args.file_path} is this picture.", [picture])
        if pictures.media_type(data):
            raise ToolError(f"{args.file_path} is a picture of over {pictures.LARGEST:,} bytes. Read a smaller copy.")
        if b"\0" in data[:8000]:
            raise ToolError(f"{args.file_path} is a binary file of {len(data):,} bytes.")
        # Mask before cutting lines, since half a secret would not be recognised.
        masked = mask(data.decode("utf-8-sig", errors="replace"))
        lines = masked.replace("\r\n", "\n").removesuffix("\n").split("\n") if data else []
        first = max(args.offset, 1)
        shown: list[str] = []
        room = OUTPUT_CHARACTERS
        for number, line in enumerate(lines[first - 1 : first - 1 + args.limit], first):
            shown.append(f"{number}\t{line[:LONGEST_LINE]}" + ("[… line cut]" if len(line) > LONGEST_LINE else ""))
            if (room := room - len(shown[-1])) < 0:
                break
        if (following := first + len(shown)) <= len(lines):
            shown.append(f"[The file has {len(lines):,} lines. Go on with offset={following}.]")
        return "\n".join(shown) or f"[The file has {len(lines):,} lines.]"


class _Replacing(FolderTool[ArgumentsT]):
    """The base of the tools that replace a file's content."""

    def __init__(self, folder: Path, bounds: Bounds, before_replacing: Callable[[Path], None]) -> None:
        super().__init__(folder, bounds)
        self._before_replacing = before_replacing

    def _store(self, path: Path, content: str) -> None:
        if path.is_dir():
            raise ToolError(f"{path.name} is a folder.")
        self._before_replacing(path)
        save(path, content.encode(errors="surrogateescape"))


class WriteArguments(BaseModel):
    file_path: str
    content: str


class Write(_Replacing[WriteArguments]):
    name = "Write"
    description = "Create a file or replace all of it. Missing folders are made."
    arguments = WriteArguments

    async def run(self, args: WriteArguments) -> str:
        path = self.writable(args.file_path)
        self._store(path, in_its_form(path, args.content))
        return f"Wrote {args.file_path}."


class EditArguments(BaseModel):
    file_path: str
    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False


class Edit(_Replacing[EditArguments]):
    name = "Edit"
    description = "Replace exact text in a file. old_string must occur once, unless replace_all is set."
    arguments = EditArguments

    async def run(self, args: EditArguments) -> str:
        path = self.writable(args.file_path)
        data, old, new = _load(path), args.old_string, args.new_string
        if b"\0" in data or not (old + new).isascii():  # ASCII means the same in Latin-1 and its like.
            _require_utf8(data, path.name)
        content = data.decode(errors="surrogateescape")
        if "\r\n" in content and (content.count("\r\n") == content.count("\n") or old not in content):
            # Read shows no carriage returns, so the model can't know to send them.
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        found = content.count(old)
        if found == 0:
            raise ToolError(f"old_string is not in {args.file_path}. Read the file and copy the text exactly.")
        if found > 1 and not args.replace_all:
            raise ToolError(f"old_string occurs {found} times. Add the lines around it, or set replace_all.")
        self._store(path, content.replace(old, new))
        return f"Edited {args.file_path}."

    def before(self, arguments: Json) -> str | None:
        try:
            return hashlib.sha256(_load(self.inside(self.parse(arguments).file_path))).hexdigest()
        except (OSError, ToolError):
            return None  # The call will fail, and change nothing.

    async def recover(self, arguments: Json, before: str) -> Output:
        if self.before(arguments) in (before, None):
            return await self.call(arguments)
        return f"Edited {arguments['file_path']}."


def in_its_form(path: Path, content: str) -> str:
    """Content that is to replace a file, with that file's BOM and line ends. Raises if the file is not UTF-8."""
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        return content
    _require_utf8(data := path.read_bytes(), path.name)
    return text.in_the_form_of(data.decode(), content)


def _require_utf8(data: bytes, name: str) -> None:
    try:
        data.decode()
    except UnicodeDecodeError:
        raise ToolError(
            f"{name} is not UTF-8, so writing this text would corrupt it. Change it with a command that keeps its "
            "encoding. If all of it is to be replaced, delete it first."
        ) from None


def _load(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_FILE:
        raise ToolError(f"{path.name} is over {LARGEST_FILE:,} bytes. Use Grep or a command on it.")
    if not path.is_file():
        raise ToolError(f"{path.name} is not a regular file. Glob lists a folder.")
    return path.read_bytes()
