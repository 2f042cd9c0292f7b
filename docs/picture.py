"""Make the README's picture from a real `depute demo` in tmux: one frame of its live tree, and its last screen."""

import io
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.rule import Rule
from rich.text import Text

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from scratch import cleared_environment

COLUMNS, ROWS = 110, 50
PATIENCE = 120


def screens(home: Path) -> Iterator[str]:
    """What the terminal shows, with its colours, from the demo's start to its end."""

    def tmux(*args: str) -> str:
        command = ["tmux", "-S", str(home / "socket"), *args]
        return subprocess.check_output(command, cwd=home, env=cleared_environment(home), text=True)

    tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "sh", "-c", "depute demo trip; touch ended; read _")
    deadline, ended = time.monotonic() + PATIENCE, False
    try:
        while not ended:
            if time.monotonic() > deadline:
                sys.exit(f"The demo did not end in {PATIENCE} s.")
            time.sleep(0.1)
            ended = (home / "ended").exists()
            yield tmux("capture-pane", "-e", "-p")
    finally:
        tmux("kill-server")


def lines_from(screen: str, start: str) -> Text:
    """From the first line that holds `start`. Above it is the path of a temporary folder."""
    lines = list(Text.from_ansi(screen.rstrip()).split())
    first = next(number for number, line in enumerate(lines) if start in line.plain)
    return Text("\n").join(lines[first:])


def shows_the_second_attempt(screen: str) -> bool:
    return all(words in screen for words in ("builder · attempt 2", "└── ", "sent back", "TASK-04"))


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        *during, last = screens(Path(home))
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(lines_from([screen for screen in during if shows_the_second_attempt(screen)][-1], "The request:"))
    console.print("", Rule("the same run, at its end", style="dim"), "")
    console.print(lines_from(last, "WORK-01 done"))
    svg = console.export_svg(title="depute demo trip", unique_id="demo")
    # Rich's template fetches its font from the web.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = re.sub(r"font-family: [^;]*;", "font-family: Menlo, DejaVu Sans Mono, monospace;", svg)
    Path(__file__).with_name("demo.svg").write_text(re.sub(r"\s+\n", "\n", svg), encoding="utf-8")


if __name__ == "__main__":
    main()
