"""Refuses a tool call that could overwrite a real secret with the `[masked]` that the model was shown."""

import json
import re
from contextlib import suppress
from pathlib import Path

from depute import masking
from depute.journal.records import Json
from depute.masking import MASK
from depute.tools.files import LARGEST_FILE
from depute.tools.tool import ToolError
from depute.workspace.secrets import secret_files

_ONLY_LOOK = ("Read", "Glob", "Grep")


def refuse_writing_back(tool: str, arguments: Json, folder: Path) -> None:
    """Raises `ToolError` if the arguments hold a mask, and name a file that holds a secret."""
    said = json.dumps(arguments, ensure_ascii=False)
    if MASK not in said or tool in _ONLY_LOOK:
        return
    for name in [str(arguments["file_path"])] if "file_path" in arguments else _words(said):
        if _holds_a_secret(folder / name):
            raise ToolError(
                f"{name} holds a secret, which you are shown as {MASK}. This call has {MASK} in it, and could "
                "replace the real value, so it was not run. Change only the other lines, with Edit or a command."
            )


def _words(said: str) -> list[str]:
    """Whatever a command or another tool may take for a path."""
    quoted = re.findall(r"""(?=["']([^"'\\]+)[\\"'])""", said)
    return list(dict.fromkeys([*re.split(r"""\\[nt]|[\s"'\\<>|;&()=,]+""", said), *quoted]))


def _holds_a_secret(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= LARGEST_FILE:
            return bool(masking.found_in(secret_files.decoded(path.read_bytes())))
    return False
