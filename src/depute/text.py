"""Text from people and models, made fit to read, store and show."""

import codecs
import difflib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from depute.errors import UsageError
from depute.masking import mask

T = TypeVar("T")

_BOM = "\ufeff"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")

_LEFT_OUT = re.compile(r"\n\[… (\d[\d,]{0,15}) characters left out …]\n")


def decode(data: bytes, source: str) -> str:
    """The text of a file that a person saved, with or without a BOM, with any line ending."""
    try:
        text = data.decode(encoding_of(data)).removeprefix(_BOM)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise UsageError(f"{source} is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def encoding_of(data: bytes) -> str:
    """UTF-16 if a BOM says so, as in Excel's "Unicode text", and otherwise UTF-8."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")


def read(path: Path, most_bytes: int = 50_000_000) -> str:
    return decode(read_bytes(path, most_bytes), str(path))


def read_bytes(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > most_bytes:
        raise UsageError(f"{path} is over the limit of {most_bytes:,} bytes.")
    return data


def in_the_form_of(old: str, new: str) -> str:
    """The new text of a file, with the BOM and the line ends of the old. A line that stays keeps its own end."""
    if "\r\n" in old and "\r" not in new:
        lines = old.removeprefix(_BOM).split("\n")[:-1]
        ends = [(line.removesuffix("\r"), "\r\n" if line.endswith("\r") else "\n") for line in lines]
        own, usual = dict(ends), Counter(end for _, end in ends).most_common(1)[0][0]
        *whole, last = new.split("\n")
        new = "".join(line + own.get(line, usual) for line in whole) + last
    return _BOM + new.removeprefix(_BOM) if old.startswith(_BOM) else new


def strip_controls(text: str) -> str:
    """`text` without the characters that steer a terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", _COLOURS.sub("", text).replace("\r\n", "\n"))


def visible(text: str) -> str:
    """`text` without the invisible characters that pasting brings along, which would hide a key from a parser."""
    return re.sub(r"[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", _COLOURS.sub("", text))


def storable(value: T) -> T:
    """A JSON value without the lone surrogates that JSON can spell and UTF-8 can't."""
    clean: T = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return clean


def one_line(text: str, width: int | None = None) -> str:
    line = strip_controls(" ".join(text.split()))
    if width is None or len(line) <= width:
        return line
    line = strip_controls(" ".join(mask(text).split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def quote_if_unprintable(text: str) -> str:
    """The text as it is, or as a JSON string if it has characters that one plain line can't show."""
    return text if text.isprintable() and not text.startswith('"') else json.dumps(text)


def clip(text: str, limit: int) -> str:
    """The head and tail of a long text, where the command and its verdict usually are."""
    # Mask before cutting, since half a secret would not be recognised.
    text = text if len(text) <= limit else mask(text)
    if len(text) <= limit:
        return text
    half = limit // 2
    cut = text[half : len(text) - half]
    earlier = sum(int(found[1].replace(",", "")) - len(found[0]) for found in _LEFT_OUT.finditer(cut))
    return f"{text[:half]}\n[… {len(cut) + earlier:,} characters left out …]\n{text[len(text) - half :]}"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max(3, max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(one_line(name, 100) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or else all of them."""
    options = {option.casefold(): option for option in known}
    if nearest := difflib.get_close_matches(word.casefold(), options, n=1):
        return f'Did you mean "{options[nearest[0]]}"?'
    return f"Known: {', '.join(options.values()) or 'none'}."


def timestamp(seconds: float, precision: str = "milliseconds") -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
