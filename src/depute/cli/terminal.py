"""Styled text that is plain when it is piped. `status` has no time to import typer or rich for it."""

import os
import re
import sys
from pathlib import Path
from typing import Literal

from depute.masking import mask
from depute.text import strip_controls

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_OWN_STYLE = re.compile(r"(\x1b\[(?:(?:[012]|3[1236]);?)+m)")


def styled(text: str, *styles: Style) -> str:
    return f"\x1b[{';'.join(str(_CODES[style]) for style in styles)}m{text}\x1b[0m"


def dim(text: str) -> str:
    return styled(text, "dim")


def echo(text: str, *, err: bool = False, end: str = "\n") -> None:
    """Whatever a caller forgets, nothing but our own styles can steer the terminal, and no secret is shown."""
    stream = sys.stderr if err else sys.stdout
    is_styled = stream.isatty() and not os.environ.get("NO_COLOR")
    pieces = _OWN_STYLE.split(mask(text))
    text = "".join(piece * is_styled if index % 2 else strip_controls(piece) for index, piece in enumerate(pieces))
    print(text.encode(stream.encoding, "replace").decode(stream.encoding), end=end, file=stream, flush=True)


def shortened(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
