"""Styled text for the terminal, which is plain when piped. It avoids rich, which would slow `status` down."""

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
    """Print text with secrets masked, and with every control code removed except depute's own styles."""
    stream = sys.stderr if err else sys.stdout
    is_styled = stream.isatty() and not os.environ.get("NO_COLOR")
    pieces = _OWN_STYLE.split(mask(text))
    pieces[::2] = map(strip_controls, pieces[::2])
    text = "".join(pieces if is_styled else pieces[::2])
    print(text.encode(stream.encoding, "replace").decode(stream.encoding), end=end, file=stream, flush=True)


def shortened(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
