"""A map's file of results. It is a view of the journal, so any host can write it."""

import csv
import io
import json
import re
import time
from pathlib import Path

from depute.journal.records import Json
from depute.journal.store import Journal
from depute.runtime.rows import Row
from depute.saving import save
from depute.text import inert

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


class RowResults:
    def __init__(self, journal: Journal, run: str, rows: list[Row], out: Path) -> None:
        self._journal = journal
        self._run = run
        self._rows = rows
        self._out = out
        self._results: list[Json] = [{"state": "pending", "result": "", "thread": ""} for _ in rows]
        self._seen = 0
        self._next_save = 0.0

    def refresh(self) -> None:
        """While rows are under way, only now and then: the whole file is written each time."""
        if time.monotonic() < self._next_save and self._journal.run(self._run).state == "running":
            return
        new = self._journal.events(self._run, after=self._seen, only=["row_ended"])
        for event in new:
            self._seen, row = event.seq, event.data
            self._results[row["row"] - 1] = {"state": row["state"], "result": row["result"], "thread": row["of_thread"]}
        if new or not self._out.exists():
            self._save()

    def _save(self) -> None:
        started = time.monotonic()
        table = self._out.suffix.lower() == ".csv"
        # Without a BOM, Excel reads a CSV file in the local code page.
        save(self._out, self._as_csv().encode("utf-8-sig") if table else self._as_lines().encode(), shared=True)
        self._next_save = time.monotonic() + max(2, 50 * (time.monotonic() - started))

    def _as_lines(self) -> str:
        numbered = enumerate(zip(self._rows, self._results, strict=True), 1)
        return "".join(json.dumps({"row": n, "input": row.fields, **result}) + "\n" for n, (row, result) in numbered)

    def _as_csv(self) -> str:
        columns = list(dict.fromkeys(name for row in self._rows for name in row.fields))
        taken = {name.casefold() for name in columns}
        added = [f"depute_{name}" if name in taken else name for name in self._results[0]]
        content = io.StringIO()
        writer = csv.writer(content)
        writer.writerow(map(_as_cell, [*columns, *added]))
        for row, result in zip(self._rows, self._results, strict=True):
            writer.writerow(map(_as_cell, [*(row.fields.get(name, "") for name in columns), *result.values()]))
        return content.getvalue()


def _as_cell(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""
    cell = inert(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell
