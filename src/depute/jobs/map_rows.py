"""`depute map`: one thread for each row."""

from contextlib import suppress
from functools import partial

from depute.errors import ThreadFailed
from depute.jobs.map_input import Row
from depute.journal.changes import Change
from depute.journal.events import RowEnded
from depute.journal.scope import Scope
from depute.journal.summary import RowCounts, Summary
from depute.runtime import toolset
from depute.runtime.ending import Ending
from depute.runtime.host import Part
from depute.runtime.parallel import parallel
from depute.runtime.run import Run
from depute.runtime.threads.spawn import ThreadAnswer
from depute.runtime.threads.spec import ThreadSpec
from depute.text import count, one_line
from depute.workspace.processes.shell import Shell


class MapRows:
    """Runs an agent on every row in parallel, and counts the rows that are done or have failed."""

    def __init__(self, run: Run, shell: Shell, agent: str, rows: list[Row]) -> None:
        self._run = run
        self._shell = shell
        self._agent = agent
        self._rows = rows
        self._counts = RowCounts(len(rows))
        self._failures: dict[int, str] = {}

    async def carry_out(self) -> Ending:
        await self._run.write(lambda change: change.update(Summary, rows=self._counts))
        branches = [(Scope.fixed("row", number), partial(self._do, number)) for number in range(1, len(self._rows) + 1)]
        try:
            await parallel(self._run, branches, self._run.settings.limits.threads)
        finally:
            await self._run.write(lambda change: change.update(Summary, rows=self._counts))
        if not self._failures:
            return Ending("done")
        reasons = "".join(f"\n  Row {n}: {one_line(reason, 150)}" for n, reason in sorted(self._failures.items())[:5])
        return Ending(
            "failed", f"{count(len(self._failures), 'row')} failed. A resume tries just those again.{reasons}"
        )

    async def do_part(self, part: Part) -> None:
        # The failure is stored, and the run's driver reports it when it replays the row.
        with Scope.fixed("row", part.number).entered(), suppress(ThreadFailed):
            await self._call(part.number)

    async def _call(self, number: int) -> ThreadAnswer:
        spec = ThreadSpec(self._agent, self._shell, f"row {number}")
        return await toolset.spawner(self._run).call(spec, self._rows[number - 1].prompt, "user")

    async def _do(self, number: int) -> None:
        await self._run.hand_out(Part("", number))
        try:
            said = await self._call(number)
            state, result, thread = "done", f"{said.answer}\n\n{said.saved}".strip(), said.thread
            self._counts.done += 1
        except ThreadFailed as failure:
            state, result, thread = "failed", str(failure), failure.thread
            self._failures[number] = result
            self._counts.failed += 1
        counts = {"finished": self._counts.done, "total": len(self._rows)}
        ended = RowEnded(row=number, state=state, result=result, of_thread=thread, **counts)
        await self._run.once(f"row {thread}", lambda change: self._note(change, ended))

    def _note(self, change: Change, ended: RowEnded) -> None:
        change.add_event(ended)
        change.update(Summary, rows=self._counts)
