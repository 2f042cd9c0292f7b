"""Writes a map's results file from the journal, so that any host can produce it."""

import csv
import io
import json
import os
import re
import time
from itertools import chain
from pathlib import Path

from depute.atomic_write import names_beside, save
from depute.errors import UsageError
from depute.jobs.map_input import Row
from depute.journal.changes import changing
from depute.journal.records import Json
from depute.journal.store import Journal
from depute.journal.summary import Summary
from depute.text import read, strip_controls

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_PENDING = {"state": "pending", "result": "", "thread": ""}


class RowResults:
    """The results file of one map. If a person has edited it, the results go to a new file beside it."""

    def __init__(self, journal: Journal, run: str, rows: list[Row], out: Path) -> None:
        self._journal = journal
        self._run = run
        self._rows = rows
        self._out = out
        self._is_table = out.suffix.lower() == ".csv"
        self._columns = list(dict.fromkeys(name for row in rows for name in row.fields))
        self._lines = [[self._line(number, _PENDING)] for number in range(1, len(rows) + 1)]
        """For each row, every line that depute may have written for it, oldest first."""
        self._seen = 0
        self._saved: tuple[Path, int] | None = None
        """The path that was last written, and the last event that it includes."""
        self._next_save = 0.0

    def refresh(self) -> None:
        """Rewrite the file. While rows are running this is done only now and then, since the whole file is written."""
        if time.monotonic() < self._next_save and self._journal.run(self._run).state == "running":
            return
        started = time.monotonic()
        self._catch_up()
        if self._saved and self._saved[1] == self._seen and self._saved[0].exists():
            return
        path = next(filter(self._may_replace, chain([self._out], names_beside(self._out, "new"))))
        content = self._header() + "".join(lines[-1] for lines in self._lines)
        # Without a BOM, Excel reads a CSV file in the local code page.
        save(path, content.encode("utf-8-sig" if self._is_table else "utf-8"), shared=True, private=True)
        self._report(path)
        self._saved = path, self._seen
        self._next_save = time.monotonic() + max(2, 50 * (time.monotonic() - started))

    def _catch_up(self) -> None:
        for event in self._journal.events(self._run, after=self._seen, only=["row_ended"]):
            self._seen, row = event.seq, event.data
            result = {"state": row["state"], "result": row["result"], "thread": row["of_thread"]}
            self._lines[row["row"] - 1].append(self._line(row["row"], result))

    def _may_replace(self, path: Path) -> bool:
        if not os.path.lexists(path):
            return True
        try:
            present = read(path).rstrip("\n") + "\n"
        except UsageError:
            return False
        # Catch up after reading the file, because another process may have written it from later events.
        self._catch_up()
        position = 0
        for lines in chain([[self._header()]], self._lines):
            versions = (line.replace("\r\n", "\n") for line in reversed(lines))
            if (found := next((line for line in versions if present.startswith(line, position)), None)) is None:
                return False
            position += len(found)
        return position == len(present)

    def _report(self, path: Path) -> None:
        if self._journal.run(self._run).summary.results == str(path):
            return
        note = f"{self._out} holds what depute did not write, and is left as it is. The results are in {path}."
        with changing(self._journal, self._run) as change:
            change.update(Summary, results=str(path))
            change.set_note("results", "" if path == self._out else note)

    def _header(self) -> str:
        taken = {name.casefold() for name in self._columns}
        added = [f"depute_{name}" if name in taken else name for name in _PENDING]
        return _as_record([*self._columns, *added]) if self._is_table else ""

    def _line(self, number: int, result: Json) -> str:
        fields = self._rows[number - 1].fields
        if self._is_table:
            return _as_record([*(fields.get(name, "") for name in self._columns), *(result[name] for name in _PENDING)])
        return json.dumps({"row": number, "input": fields, **result}) + "\n"


def _as_record(values: list[object]) -> str:
    content = io.StringIO()
    csv.writer(content).writerow(map(_as_cell, values))
    return content.getvalue()


def _as_cell(value: object) -> str:
    """A value as a CSV cell. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cell = strip_controls(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell
