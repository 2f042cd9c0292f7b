"""Reads the journal. Reading is safe while a driver writes, and this module imports quickly enough for `status`."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Executable, Row, Select, bindparam, func, select

from depute.errors import UsageError, needing
from depute.journal import schema
from depute.journal.database import Database
from depute.journal.records import (
    AgentVersion,
    Answer,
    EventRecord,
    Gate,
    Json,
    Question,
    RunRecord,
    TaskRecord,
    ThreadRecord,
    Usage,
    normalize_id,
    number_of,
)
from depute.journal.sqlite import SqliteFile
from depute.journal.summary import from_stored

FILE_NAME = "journal.db"

AnyRow = Row[*tuple[Any, ...]]

# These queries are built once, because they run for every step and every thread, or several times a second.
_RUN = select(schema.runs).filter_by(id=bindparam("run"))
STEP = select(schema.steps.c.value).filter_by(run=bindparam("run"), key=bindparam("key"))
_USAGE = select(*(func.sum(schema.threads.c[name]) for name in vars(Usage()))).where(
    schema.threads.c.run.in_(bindparam("runs"))
)
_USAGE_BY_MODEL = (
    _USAGE.add_columns(schema.threads.c.model).group_by(schema.threads.c.model).order_by(schema.threads.c.model)
)
_THREAD = select(schema.threads).filter_by(run=bindparam("run"), key=bindparam("key"))


class Journal:
    """The queries on a journal's runs, steps, events, gates, threads and tasks. Writes are in `changes`."""

    def __init__(self, address: Path | str) -> None:
        """Open the journal in a folder or at a PostgreSQL URL, making it if there is none."""
        if isinstance(address, Path):
            address.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.database: Database = SqliteFile(address / FILE_NAME) if isinstance(address, Path) else _server(address)

    @classmethod
    def existing(cls, address: Path | str) -> Self | None:
        """Open the journal, or return None if the folder has none. A PostgreSQL journal is always opened."""
        return cls(address) if isinstance(address, str) or (address / FILE_NAME).exists() else None

    @classmethod
    def holding(cls, run: str, address: Path | str) -> Self:
        """Open the journal in which to look for `run`. If there is none, raise `UsageError` instead of creating one."""
        if journal := cls.existing(address):
            return journal
        raise UsageError(f'There is no "{run}": nothing has been run here. Start with `depute work` or `depute run`.')

    def runs(self) -> list[RunRecord]:
        rows = self.database.read(select(schema.runs).order_by(schema.runs.c.created))
        return [_run_from(row) for row in rows]

    def run(self, run: str) -> RunRecord:
        if rows := self.database.read(_RUN, {"run": normalize_id(run)}):
            return _run_from(rows[0])
        raise UsageError(f'There is no "{run}" here. `depute status` lists the ids.')

    def pin(self, run: str, name: str) -> Json:
        """Read a named value that was stored with the run, such as its settings."""
        value: Json = self.database.read(select(schema.pins.c.value).filter_by(run=run, name=name))[0].value
        return value

    def step(self, run: str, key: str) -> tuple[Any] | None:
        """Return a finished step's result in a tuple, as the result may be None. Return None if it is unfinished."""
        rows = self.database.read(STEP, {"run": run, "key": key})
        return (rows[0].value,) if rows else None

    def events(
        self,
        run: str,
        *,
        after: int = 0,
        thread: str | None = None,
        only: Collection[str] = (),
        without: Collection[str] = (),
    ) -> list[EventRecord]:
        query = _events_query(bool(thread), frozenset(only), frozenset(without))
        rows = self.database.read(query, {"run": run, "after": after, "thread": thread})
        return [EventRecord(row.seq, row.time, row.type, row.thread, row.data) for row in rows]

    def some_events(
        self, run: str, start: int, most: int, *, thread: str | None = None, without: Collection[str] = ()
    ) -> list[EventRecord]:
        """Read one page of events: at most `most`, after skipping the first `start`."""
        chosen = _seq_query(run, thread, without).order_by(schema.events.c.seq).offset(start).limit(most)
        query = select(schema.events).filter_by(run=run).where(schema.events.c.seq.in_(chosen))
        rows = self.database.read(query.order_by(schema.events.c.seq))
        return [EventRecord(r.seq, r.time, r.type, r.thread, r.data) for r in rows]

    def count_events(self, run: str, *, thread: str | None = None, without: Collection[str] = ()) -> int:
        counted = select(func.count()).select_from(_seq_query(run, thread, without).subquery())
        return int(self.database.read(counted)[0][0])

    def event_fields(self, run: str, only: Collection[str], names: Collection[str]) -> Sequence[AnyRow]:
        """Read only the time, type, thread and named fields of the events of the types `only`. Fields come as text."""
        table = schema.events
        fields = (self.database.searchable(table.c.data)[name].as_string().label(name) for name in names)
        query = select(table.c.time, table.c.type, table.c.thread, *fields).filter_by(run=run)
        return self.database.read(query.where(table.c.type.in_(only)).order_by(table.c.seq))

    def last_seq(self, run: str) -> int:
        return self.database.read(select(func.max(schema.events.c.seq)).filter_by(run=run))[0][0] or 0

    def gates(self, run: str, state: str | None = None) -> list[Gate]:
        query = select(schema.gates).filter_by(run=run).order_by(schema.gates.c.number)
        return [gate_from(row) for row in self.database.read(query.filter_by(state=state) if state else query)]

    def open_gates(self) -> list[tuple[str, Gate]]:
        """List the open gates of all runs, each with its run's id."""
        query = select(schema.gates).filter_by(state="open").order_by(schema.gates.c.run, schema.gates.c.number)
        return [(row.run, gate_from(row)) for row in self.database.read(query)]

    def count_open_gates(self) -> int:
        return int(self.database.read(select(func.count()).where(schema.gates.c.state == "open"))[0][0])

    def gate(self, run: str, key: str) -> Gate | None:
        rows = self.database.read(select(schema.gates).filter_by(run=run, key=key))
        return gate_from(rows[0]) if rows else None

    def threads(self, run: str, *states: str) -> list[ThreadRecord]:
        query = select(schema.threads).filter_by(run=run).order_by(schema.threads.c.number)
        chosen = query.where(schema.threads.c.state.in_(states)) if states else query
        return [_thread_from(row) for row in self.database.read(chosen)]

    def thread(self, run: str, thread: str) -> ThreadRecord:
        if re.fullmatch(r"T-[0-9]{1,9}", wanted := normalize_id(thread, "T")):
            rows = self.database.read(select(schema.threads).filter_by(run=run, number=number_of(wanted)))
            if rows:
                return _thread_from(rows[0])
        raise UsageError(f'{run} has no thread "{thread}". `depute log {run}` shows their ids.')

    def thread_at(self, run: str, key: str) -> ThreadRecord | None:
        """Find the thread that was started under this step key, if there is one."""
        rows = self.database.read(_THREAD, {"run": run, "key": key})
        return _thread_from(rows[0]) if rows else None

    def tasks(self, run: str) -> list[TaskRecord]:
        query = select(schema.tasks.c.data).filter_by(run=run).order_by(schema.tasks.c.position)
        return [TaskRecord(**row.data) for row in self.database.read(query)]

    def versions(self, agent: str) -> list[AgentVersion]:
        """List an agent's stored versions, with the most recently used last."""
        query = select(schema.agents).filter_by(name=agent).order_by(schema.agents.c.used)
        return [AgentVersion(row.definition, row.model) for row in self.database.read(query)]

    def usage(self, *runs: str) -> Usage:
        return _usage(self.database.read(_USAGE, {"runs": runs})[0])

    def usage_by_model(self, *runs: str) -> dict[str, Usage]:
        """What each model has used. A thread that fell back counts for the model that it started on."""
        rows = self.database.read(_USAGE_BY_MODEL, {"runs": runs})
        return {row[-1]: usage for row in rows if (usage := _usage(row[:-1])).requests}


def _usage(row: Iterable[Any]) -> Usage:
    sums = dict(zip(vars(Usage()), row, strict=True))
    cost = sums.pop("cost_usd")
    counts = {name: int(total or 0) for name, total in sums.items()}
    return Usage(cost_usd=None if cost is None else round(cost, 6), **counts)


@cache
def _events_query(of_thread: bool, only: frozenset[str], without: frozenset[str]) -> Executable:
    table = schema.events
    query = select(table).where(table.c.run == bindparam("run"), table.c.seq > bindparam("after"))
    if of_thread:
        query = query.where(table.c.thread == bindparam("thread"))
    if only:
        query = query.where(table.c.type.in_(only))
    if without:
        query = query.where(table.c.type.not_in(without))
    return query.order_by(table.c.seq)


@cache
def _server(url: str) -> Database:
    """Open a PostgreSQL journal. It is cached, so that a process has one connection pool for all its runs."""
    # Imported late to keep start-up fast: most users have a SQLite journal.
    from depute.journal.postgres import PostgresServer

    with needing("cluster"):
        return PostgresServer(url)


def _seq_query(run: str, thread: str | None, without: Collection[str]) -> Select[int]:
    query = select(schema.events.c.seq).filter_by(run=run).where(schema.events.c.type.not_in(without))
    return query.filter_by(thread=thread) if thread else query


def _run_from(row: AnyRow) -> RunRecord:
    summary, control = from_stored(row.summary)
    columns = row._asdict()
    columns.update(summary=summary, control=control)
    return RunRecord(**columns)


def gate_from(row: AnyRow) -> Gate:
    decision = f"D-{row.decision:02}" if row.decision else None
    answer = Answer(**row.answer) if row.answer else None
    return Gate(f"G-{row.number}", row.state, decision, Question.from_stored(row.question), answer)


def _thread_from(row: AnyRow) -> ThreadRecord:
    names = ("key", "agent", "version", "model", "label", "parent", "depth", "task", "state", "started", "ended")
    usage = Usage(**{name: getattr(row, name) for name in vars(Usage())})
    return ThreadRecord(id=f"T-{row.number}", usage=usage, **{name: getattr(row, name) for name in names})
