"""`depute map`: one thread for each row, and a file of their results."""

import csv
import io
import json
import re
import time
from functools import partial
from pathlib import Path

from depute.errors import ThreadFailed
from depute.journal.changes import Change
from depute.journal.events import RowEnded
from depute.journal.records import Json
from depute.journal.scope import Scope
from depute.runtime import calls
from depute.runtime.assignment import Assignment
from depute.runtime.branches import parallel
from depute.runtime.driver import Ending
from depute.runtime.rows import Row
from depute.runtime.run import Run
from depute.text import count, inert, one_line
from depute.workspace.shell import Shell

_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


class Bulk:
    def __init__(self, run: Run, shell: Shell, agent: str, rows: list[Row], out: Path) -> None:
        self._run = run
        self._shell = shell
        self._agent = agent
        self._rows = rows
        self._out = out
        self._results: list[Json] = [{"state": "pending", "result": "", "thread": ""} for _ in rows]
        self._tally = {"total": len(rows), "done": 0, "failed": 0}
        self._next_save = 0.0

    async def carry_out(self) -> Ending:
        await self._run.write(lambda change: change.summarise(rows=dict(self._tally), results=str(self._out)))
        branches = [(Scope.fixed("row", index), partial(self._do, index)) for index in range(len(self._rows))]
        try:
            await parallel(self._run, branches, self._run.settings.limits.threads)
        finally:
            self._save()
            await self._run.write(lambda change: change.summarise(rows=self._tally))
        failed = [(n, result["result"]) for n, result in enumerate(self._results, 1) if result["state"] == "failed"]
        if not failed:
            return Ending("done")
        reasons = (f"\n  Row {number}: {one_line(reason, 150)}" for number, reason in failed[:5])
        return Ending(
            "failed", f"{count(len(failed), 'row')} failed. A resume tries just those again.{''.join(reasons)}"
        )

    async def _do(self, index: int) -> None:
        assignment = Assignment(self._agent, self._shell, f"row {index + 1}")
        try:
            said = await calls.call(self._run, assignment, self._rows[index].prompt, "user")
            result = {"state": "done", "result": f"{said.answer}\n\n{said.saved}".strip(), "thread": said.thread}
        except ThreadFailed as failure:
            result = {"state": "failed", "result": str(failure), "thread": str(failure).split()[0]}
        self._results[index] = result
        self._tally[result["state"]] += 1
        ended = RowEnded(row=index + 1, state=result["state"], finished=self._tally["done"], total=len(self._rows))
        await self._run.once(f"row {result['thread']}", lambda change: self._note(change, ended))
        if time.monotonic() > self._next_save:
            self._save()

    def _note(self, change: Change, ended: RowEnded) -> None:
        change.add_event(ended)
        change.summarise(rows=self._tally)

    def _save(self) -> None:
        started = time.monotonic()
        self._out.parent.mkdir(parents=True, exist_ok=True)
        draft = self._out.with_name(f".{self._out.name}.new")
        table = self._out.suffix.lower() == ".csv"
        # Without a BOM, Excel reads a CSV file in the local code page.
        draft.write_text(self._as_csv() if table else self._as_lines(), "utf-8-sig" if table else "utf-8", newline="")
        draft.replace(self._out)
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
