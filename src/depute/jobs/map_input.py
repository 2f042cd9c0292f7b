"""The input of `depute map`: rows from a CSV, JSON Lines or text file, and the template that makes each a prompt."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from depute import text
from depute.errors import UsageError
from depute.journal.records import Json

MOST_ROWS = 100_000
LARGEST_FILE = 50_000_000

WHOLE_ROW = ("row", "line", "item")
"""Placeholders that stand for the whole row, unless a column has that name."""

_BRACES = re.compile(r"\{(\{[^{}]*\})\}|\{([^{}]*)\}")
# Other text in braces, such as JSON, is a placeholder only if a column has that very name.
_NAME = re.compile(r"\s*[^\W\d][\w .#/()-]*")
_SEPARATORS = ",;\t|"
_DATA = re.compile(r"^\W*\d|\w@\w|://")

_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """One row of a map's input, and the prompt that the template makes of it."""

    fields: Json
    prompt: str


@dataclass(frozen=True)
class Layout:
    """What the user has said of a table. What they have not said must be plain from the file or the template."""

    has_header: bool | None = None
    separator: str | None = None


def read(path: Path, template: str, layout: Layout | None = None) -> list[Row]:
    return [Row(fields, _prompt(template, fields, place)) for place, fields in records(path, template, layout)]


def records(path: Path, template: str, layout: Layout | None = None) -> list[tuple[str, Json]]:
    """The place and the fields of each row. The template's placeholders help to find a table's header."""
    layout = layout or Layout()
    names = [name for _, name in _BRACES.findall(template) if _NAME.fullmatch(name)]
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UsageError(f"{path} is a workbook. Export its sheet as CSV (UTF-8).")
    source, columns = text.read(path, LARGEST_FILE), {_plain(name) for name in names if _plain(name) not in WHOLE_ROW}
    if not source.strip():
        found = []
    elif path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        found = list(_from_json(source, path))
    elif path.suffix.lower() in (".csv", ".tsv") or columns or layout.has_header or layout.separator:
        found = list(_from_table(source, path, template, columns, layout))
    else:
        found = [(n, {"line": line.strip()}) for n, line in enumerate(source.split("\n"), 1) if line.strip()]
    if not 0 < len(found) <= MOST_ROWS:
        raise UsageError(f"{path} has {text.count(len(found), 'row')}. A map takes 1 to {MOST_ROWS:,}.")
    return [(f"{path}:{line}", fields) for line, fields in found]


def _prompt(template: str, fields: Json, place: str) -> str:
    prompt, used = fill(template, fields, place)
    if not used:
        raise UsageError("--task has no placeholder, so every row would get the same job. Use {COLUMN} or {row}.")
    if not "".join(used).strip():
        raise UsageError(f"{place}: this row has nothing in the columns that --task uses. Fill it in, or remove it.")
    return prompt


def fill(
    template: str, fields: Json, place: str, quote: Callable[[str, int], str] = lambda value, _: value
) -> tuple[str, list[str]]:
    """The filled template, and the values in it. `quote` is given each value and the position of its placeholder."""
    by_name = {_plain(name): value for name, value in fields.items()}

    used: list[str] = []

    def value(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        if (name := _plain(typed := match[2].strip())) in by_name:
            found = fields.get(typed, by_name[name])
        elif name in WHOLE_ROW:
            found = next(iter(fields.values())) if len(fields) == 1 else fields
        elif _NAME.fullmatch(typed):
            raise UsageError(f'{place}: this row has no "{typed}". {text.suggestion(typed, fields)}')
        else:
            return match[0]
        used.append(found if isinstance(found, str) else json.dumps(found, ensure_ascii=False))
        return quote(used[-1], match.start())

    return _BRACES.sub(value, template), used


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _from_json(source: str, path: Path) -> Iterator[tuple[int, Json]]:
    """Read JSON Lines, or one JSON array. Yield each value with its line number."""
    whole = source.lstrip().startswith("[") and not re.match(r"\s*\[.*\]\s*\n\s*\[", source)
    for number, line in enumerate([source] if whole else source.split("\n"), 1):
        try:
            values = json.loads(line) if whole else [json.loads(line)] if line.strip() else []
            json.dumps(values, ensure_ascii=False).encode()  # Refuse half a surrogate pair, which could not be stored.
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}:{number + error.lineno - 1}: this is not JSON ({error.msg}).") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}:{number}: this is not JSON that can be used ({error}).") from None
        yield from ((number, value if isinstance(value, dict) else {"item": value}) for value in values)


def _from_table(
    source: str, path: Path, template: str, columns: set[str], layout: Layout
) -> Iterator[tuple[int, Json]]:
    separator = layout.separator
    if declared := re.match(r"\"?sep=(.)\"?(?=\n)", source, re.IGNORECASE):
        source, separator = source[declared.end() :], separator or declared[1]
    if layout.has_header is False:
        return _without_header(source, path, separator)
    if layout.has_header and not columns:
        first = source.strip().partition("\n")[0]
        separator = separator or next(
            iter(sorted(set(first) & set(_SEPARATORS), key=lambda each: -first.count(each))), None
        )
        (_, header), *rows = (_split(source, separator, path) if separator else _lines(source, path)) or [(0, [])]
        return _below_header(path, header, rows, columns)
    header, rows, has_title = _find_header(source, path, columns, separator)
    if not {_plain(name) for _, name in _BRACES.findall(template) if name} & set(map(_plain, header)):
        _require_confirmed(path, header, rows, has_title and not separator)
    return _below_header(path, header, rows, columns)


def _below_header(path: Path, header: list[str], rows: _Rows, columns: set[str]) -> Iterator[tuple[int, Json]]:
    if twice := [name for name, times in Counter(map(_plain, filter(None, header))).items() if times > 1]:
        raise UsageError(f'{path}: two columns are called "{twice[0]}". Rename one.')
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise UsageError(f"{path}:{number}: this row has more cells than the header. Put quotes round such text.")
        if len(cells) == 1 < sum(map(bool, header)):
            raise UsageError(
                f"{path}:{number}: this line has one cell, and the header has more. Mend it, or remove it."
            )
        # The first column may be an index, which pandas and R write with no name.
        unnamed = [
            n for n, (name, cell) in enumerate(zip(header, cells, strict=False), 1) if cell and not name and n > 1
        ]
        if unnamed and not columns:
            raise UsageError(f"{path}:{number}: column {unnamed[0]} has no name. Give the file one full header row.")
        if cells[: len(header)] != header:  # A file made by joining exports repeats its header.
            padded = zip(header, [*cells, *[""] * len(header)], strict=False)
            yield number, {name: cell for name, cell in padded if name}


def _without_header(source: str, path: Path, separator: str | None) -> Iterator[tuple[int, Json]]:
    """Each row with its columns numbered from 1. With no separator, each line is one value."""
    rows = _split(source, separator, path) if separator else _lines(source, path)
    names = [str(number) for number in range(1, max((len(cells) for _, cells in rows), default=0) + 1)]
    for number, cells in rows:
        yield number, dict(zip_longest(names, cells, fillvalue="")) if separator else {"line": cells[0]}


def _lines(source: str, path: Path) -> _Rows:
    """A table of one column. A line keeps its separators, and loses the quotes that a spreadsheet put round it."""
    with suppress(UsageError):
        return _split(source, "\x1f", path)
    return [(number, [line.strip()]) for number, line in enumerate(source.split("\n"), 1) if line.strip()]


def _require_confirmed(path: Path, header: list[str], rows: _Rows, may_be_one_column: bool) -> None:
    """Refuse to guess. The data confirms a header if a column is all numbers, dates or addresses but for its name."""
    columns = zip(header, *(cells for _, cells in rows), strict=False)
    is_confirmed = not any(map(_DATA.search, header)) and any(
        name and any(cells) and all(map(_DATA.search, filter(None, cells))) for name, *cells in columns
    )
    if is_confirmed:
        return
    shown = text.one_line(", ".join(header), 60)
    if may_be_one_column:
        raise UsageError(
            f'{path} may be one column, or a table with a title and the header "{shown}". For one column, give '
            "--header or --no-header. For a table, remove its title and give --header, or name a column in --task."
        )
    raise UsageError(
        f'{path}: nothing shows whether "{shown}" is a header or a row. Give --header or --no-header, '
        "or name a column in --task."
    )


def _find_header(source: str, path: Path, columns: set[str], given: str | None) -> tuple[list[str], _Rows, bool]:
    """The header, the rows below it, and whether there are rows above it.

    The header is the first row that has the template's columns, or else the first that is as wide as the data.
    """
    readings: list[tuple[list[str], _Rows, bool]] = []
    broken: UsageError | None = None
    for separator in given or _SEPARATORS:
        try:
            rows = _split(source, separator, path)
        except UsageError as error:
            broken = broken or (error if separator in source else None)
            continue
        widths = Counter(len(cells) for _, cells in rows)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        for index, (_, cells) in enumerate(rows):
            if columns <= set(map(_plain, cells)) if columns else sum(map(bool, cells)) >= min(usual, 2):
                readings.append((cells, rows[index + 1 :], index > 0))
                break
    best = max(readings, key=lambda reading: len(reading[0]), default=None)
    if broken and (best is None or len(best[0]) == 1):
        raise broken
    if best is None:
        first = text.one_line(source.strip().partition("\n")[0], 100)
        raise UsageError(f"{path} has no header with the columns {', '.join(sorted(columns))}. It starts: {first}")
    return best


def _split(source: str, separator: str, path: Path) -> _Rows:
    csv.field_size_limit(LARGEST_FILE)
    reader = csv.reader(io.StringIO(source), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UsageError(f"{path}:{reader.line_num}: a quote is out of place ({error}).") from None
    return [(number, cells) for number, cells in rows if any(cells)]
