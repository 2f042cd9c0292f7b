"""Extracting the messages of a linter, a type checker or a formatter from its output.

Line and column numbers are dropped, so that a message stays the same when an edit elsewhere moves it.
"""

import re
from collections import Counter
from collections.abc import Iterator

from depute.pipeline.state.test_counts import steady
from depute.text import one_line, strip_controls

_PATH = r"(?:\./)?(?P<path>(?:[\w@+.\[\]()-]*/)*(?:[\w@+.\[\]-]*\.[A-Za-z]\w*|\w*file)|(?:[\w@+.-]+/)+[\w.-]+)"
_LEVEL = r"(?:\[(?i:error|warn|warning)\] |ERROR: |vet: )?"

_WHOLE_LINES = [
    re.compile(pattern)
    for pattern in (
        rf"{_LEVEL}{_PATH}(?::\[?\d+(?:[:,-]\d+)*\]?:?|\(\d+(?:,\d+)*\):|:)(?P<message>.+)",  # Most tools, tsc, grep.
        r"(?P<path>[^\s:][^:]*\.\w+):\d+:(?:\d+:)?(?P<message>.+)",  # A path with spaces.
        r"(?P<path>)\d+:(?!\d\d:)(?P<message>.+)",  # grep -n on one file.
        rf"(?P<message>[Ww]ould reformat|Diff in):? {_PATH}(?::\d+:| at line \d+:)?",  # black, ruff, rustfmt.
        rf"ERROR: {_PATH} (?P<message>Imports are .*)",  # isort
        rf" +{_PATH}:\d+:\d+ - (?P<message>(?:error|warning): .*)",  # pyright
    )
]
_FILE = re.compile(rf"(?:{_LEVEL}|In |--- ){_PATH}(?: line \d+:|:|\t.*)?")
_UNDER_FILE = re.compile(r" +\d+:\d+ +(\S.*)| *\^[-^]* (SC\d+.*)")  # eslint, shellcheck.
_ARROW = re.compile(r" *--> (.+?)(?::\d+)*")
_POSITION = re.compile(r"\b(?:lines?|col|column) \d+|(?<=[a-z]):\d+(?::\d+)?\b")
_ASIDE = re.compile(r"\s*(?:note|help)\b|\s*$")

_CRASH = re.compile(
    r"^Traceback \(most recent call last\):|^[ \t]+at .*:\d+(?::\d+)?\)?$|^panic: |panicked at |INTERNAL ERROR",
    re.MULTILINE,
)
_GAVE_UP = re.compile(r"errors prevented further checking|^error\[E\d+\]|error TS1\d{3}:|too many errors", re.MULTILINE)


def diagnostics_in(output: str) -> dict[str, int]:
    """How often each complaint occurs, as `path: message`."""
    found = (
        f"{path}: {_POSITION.sub('', message)}".strip(": ") for path, message in _complaints(strip_controls(output))
    )
    return dict(Counter(one_line(steady(complaint), 200) for complaint in found))


def why_partial(output: str) -> str:
    """A clause that says why the output may not hold every complaint, or nothing if it does."""
    if _CRASH.search(text := strip_controls(output)):
        return "it ends in a crash, which may hide other faults"
    return "an error kept it from checking the rest" if _GAVE_UP.search(text) else ""


def _complaints(text: str) -> Iterator[tuple[str, str]]:
    lines = [line[:500].rstrip() for line in text.splitlines()]
    file = ""
    for previous, line, following in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if arrow := _ARROW.fullmatch(line):
            if not _ASIDE.match(previous):
                yield arrow[1], previous
        elif file and (entry := _UNDER_FILE.fullmatch(line)):
            yield file, entry[1] or entry[2]
        elif named := _FILE.fullmatch(line):
            file = named["path"]
            if not _UNDER_FILE.fullmatch(following) and not line.startswith("In "):
                yield file, ""
        elif (found := _whole_line(line)) and not _ASIDE.match(found["message"]):
            yield found["path"], found["message"]


def _whole_line(line: str) -> re.Match[str] | None:
    if re.match(r"g?make(?:\[\d+\])?: ", line):
        return None
    return next(filter(None, (pattern.fullmatch(line) for pattern in _WHOLE_LINES)), None)
