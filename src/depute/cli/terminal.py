"""Styled text that is plain when it is piped. `status` has no time to import typer or rich for it."""

import os
import re
import sys
from typing import Literal

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def styled(text: str, *styles: Style) -> str:
    return f"\x1b[{';'.join(str(_CODES[style]) for style in styles)}m{text}\x1b[0m"


def dim(text: str) -> str:
    return styled(text, "dim")


def echo(text: str, *, err: bool = False, end: str = "\n") -> None:
    stream = sys.stderr if err else sys.stdout
    if not stream.isatty() or os.environ.get("NO_COLOR"):
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    print(text.encode(stream.encoding, "replace").decode(stream.encoding), end=end, file=stream, flush=True)
