"""Writes to the journal. A change and the event that reports it are committed in one transaction."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, ParamSpec

from sqlalchemy import Column, Connection, bindparam, delete, func, insert, select, update

from depute.journal import schema
from depute.journal.database import advisory_lock
from depute.journal.events import DecisionOverturned, Event, GateAnswered, GateOpened, RunChanged, ThreadStarted
from depute.journal.records import (
    ID_PREFIXES,
    Answer,
    Gate,
    Json,
    Question,
    RunKind,
    RunState,
    TaskRecord,
    ThreadState,
    Usage,
    number_of,
)
from depute.journal.store import STEP, Journal, gate_from
from depute.journal.summary import ControlState, Summary, from_stored, to_stored

P = ParamSpec("P")

# These statements are built once, because they run for every model request.
_TOUCH = update(schema.runs).where(schema.runs.c.id == bindparam("run"))
_LAST_SEQ = select(func.max(schema.events.c.seq)).filter_by(run=bindparam("run"))
_ADD_EVENTS = insert(schema.events)
_ADD_THREAD = insert(schema.threads)
_ADD_STEP = insert(schema.steps)
_SET_THREAD = update(schema.threads).filter_by(run=bindparam("of_run"), number=bindparam("of_number"))


def create_run(
    journal: Journal,
    kind: RunKind,
    title: str,
    pins: Mapping[str, Json],
    budget: float | None = None,
    after: int = 0,
    issue: str | None = None,
) -> str:
    """Add a run, and return its id.

    Its number is higher than `after`, and than that of every run with the same prefix. `issue` is the address of the
    issue that a work came from.
    """
    prefix = f"{ID_PREFIXES[kind]}-"
    summary = Summary(issue=issue, issues=[] if kind == "batch" else None)
    with journal.database.transaction() as connection:
        advisory_lock(connection)
        taken = connection.scalars(select(schema.runs.c.id).where(schema.runs.c.id.startswith(prefix)))
        run = f"{prefix}{max([after, *map(number_of, taken)]) + 1:02}"
        now = time.time()
        row = {"id": run, "title": title, "state": "running", "reason": "", "created": now, "updated": now}
        connection.execute(
            insert(schema.runs),
            {**row, "cancelling": False, "budget": budget, "summary": to_stored(summary, {"issue", "issues"})},
        )
        connection.execute(insert(schema.pins), [{"run": run, "name": n, "value": v} for n, v in pins.items()])
    return run


@contextmanager
def changing(journal: Journal, run: str) -> Iterator["Change"]:
    """Open a transaction on one run. It is committed, with its new events, when the block ends without an error."""
    with journal.database.transaction() as connection:
        change = Change(connection, run)
        yield change
        if change.new_events:
            connection.execute(_ADD_EVENTS, change.new_events)


class Change:
    """The writes that can be made to one run inside one transaction."""

    def __init__(self, connection: Connection, run: str) -> None:
        self.connection = connection
        self.run = run
        self.now = time.time()
        self.new_events: list[Json] = []
        # This locks the run's row, so on any database its events and gates are numbered in commit order.
        connection.execute(_TOUCH, {"run": run, "updated": self.now})
        self.seq: int = connection.scalar(_LAST_SEQ, {"run": run}) or 0

    def add_event(self, event: Event, thread: str | None = None) -> None:
        self.seq += 1
        row = {"run": self.run, "seq": self.seq, "time": self.now, "type": event.type, "thread": thread}
        self.new_events.append({**row, "data": event.model_dump(mode="json")})

    def add_step(self, key: str, name: str, value: Any) -> tuple[Any] | None:
        """Store a step's result and return None.

        If another host has stored the step first, keep that result and return it in a tuple.
        """
        if first := self.connection.execute(STEP, {"run": self.run, "key": key}).first():
            return (first.value,)
        self.connection.execute(_ADD_STEP, {"run": self.run, "key": key, "name": name, "value": value})
        return None

    def set_run(self, **values: Any) -> None:
        self.connection.execute(update(schema.runs).filter_by(id=self.run).values(values))

    def set_state(self, state: RunState, reason: str = "") -> None:
        self.set_run(state=state, reason=reason, cancelling=False)
        self.add_event(RunChanged(state=state, reason=reason))

    def control(self) -> ControlState:
        """The run's control state, as this transaction sees it."""
        return from_stored(self._summary_json())[1]

    def update(self, record: Callable[P, Summary | ControlState], /, *args: P.args, **fields: P.kwargs) -> None:
        """Set some fields of the run's summary or control state, as in `change.update(Summary, commits=3)`."""
        self.set_run(summary=self._summary_json() | to_stored(record(*args, **fields), set(fields)))

    def set_note(self, topic: str, text: str) -> None:
        """Set the note on one topic that the run's status shows. An empty text removes the note."""
        notes = from_stored(self._summary_json())[0].notes_by_topic | {topic: text}
        self.update(Summary, notes_by_topic={name: note for name, note in notes.items() if note})

    def keep_version(self, name: str, version: str, definition: Json, model: str) -> None:
        """Store a version of an agent's definition, and the model that it runs on.

        `model` is empty for an agent that the run may never call.
        """
        advisory_lock(self.connection)
        this = {"name": name, "version": version}
        if self.connection.execute(select(schema.agents.c.name).filter_by(**this)).first() is None:
            self.connection.execute(insert(schema.agents), this | {"definition": definition, "model": "", "used": 0})
        if model:
            self.connection.execute(update(schema.agents).filter_by(**this).values(model=model, used=self.now))

    def set_pin(self, name: str, value: Json) -> None:
        self.connection.execute(update(schema.pins).filter_by(run=self.run, name=name).values(value=value))

    def set_tasks(self, tasks: Sequence[TaskRecord]) -> None:
        self.connection.execute(delete(schema.tasks).filter_by(run=self.run))
        rows = [{"run": self.run, "id": t.id, "position": n, "data": asdict(t)} for n, t in enumerate(tasks)]
        if rows:
            self.connection.execute(insert(schema.tasks), rows)

    def set_task(self, task: TaskRecord) -> None:
        self.connection.execute(update(schema.tasks).filter_by(run=self.run, id=task.id).values(data=asdict(task)))

    def add_thread(self, key: str, started: ThreadStarted, task: str | None) -> str:
        """Add a running thread with its `ThreadStarted` event, and return its id."""
        number = self._next_number(schema.threads.c.number)
        row = {"run": self.run, "number": number, "key": key, "task": task, "state": "running", "started": self.now}
        self.connection.execute(
            _ADD_THREAD, row | started.model_dump(exclude={"engine", "entry", "skill"}) | vars(Usage())
        )
        self.add_event(started, f"T-{number}")
        return f"T-{number}"

    def set_thread(self, thread: str, **values: Any) -> None:
        self.connection.execute(_SET_THREAD, {"of_run": self.run, "of_number": number_of(thread), **values})

    def move_threads(self, sources: Collection[ThreadState], state: ThreadState) -> None:
        """Set `state` on every thread of the run that is in one of the states `sources`."""
        chosen = update(schema.threads).filter_by(run=self.run).where(schema.threads.c.state.in_(sources))
        self.connection.execute(chosen.values(state=state))

    def open_gate(self, key: str, question: Question, answer: Answer | None = None) -> Gate:
        """Return the gate with this key, after creating it if it is new or reopening it if it was withdrawn.

        If `answer` is given, a gate that this call opens is answered at once.
        """
        gates = schema.gates
        this = (gates.c.run == self.run) & (gates.c.key == key)
        row = self.connection.execute(select(gates).where(this)).first()
        if row and row.state != "withdrawn":
            return gate_from(row)
        number = row.number if row else self._next_number(gates.c.number)
        if row:
            self.connection.execute(update(gates).where(this).values(state="open"))
        else:
            decision = self._next_number(gates.c.decision) if question.kind == "decision" else None
            values = {"run": self.run, "number": number, "key": key, "state": "open", "decision": decision}
            self.connection.execute(insert(gates), {**values, "question": question.to_stored()})
        if answer:
            self.answer_gate(f"G-{number}", answer)
        else:
            opened = GateOpened(gate=f"G-{number}", kind=question.kind, summary=question.summary, task=question.task)
            self.add_event(opened, question.thread)
        return gate_from(self.connection.execute(select(gates).where(this)).one())

    def answer_gate(self, gate: str, answer: Answer) -> bool:
        """Answer a gate. Return False if the gate is not open, so that the first answer wins."""
        this = {"run": self.run, "number": number_of(gate), "state": "open"}
        row = self.connection.execute(select(schema.gates).filter_by(**this)).first()
        if row is None:
            return False
        self.connection.execute(update(schema.gates).filter_by(**this).values(state="answered", answer=asdict(answer)))
        asked = gate_from(row)
        answered = GateAnswered(
            gate=gate,
            kind=asked.question.kind,
            decision=asked.decision,
            task=asked.question.task,
            approved=answer.approved,
            chosen=answer.chosen,
            note=answer.note,
            by=answer.by,
        )
        self.add_event(answered, asked.question.thread)
        return True

    def overturn(self, decision: str, chosen: str) -> None:
        """Replace the answer to a decision, keeping the old answer in the new answer's history."""
        this = {"run": self.run, "decision": number_of(decision)}
        old = gate_from(self.connection.execute(select(schema.gates).filter_by(**this)).one()).answer
        assert old
        new = Answer(
            chosen=chosen, overturned=[*old.overturned, {"chosen": old.chosen, "note": old.note, "by": old.by}]
        )
        self.connection.execute(update(schema.gates).filter_by(**this).values(answer=asdict(new)))
        self.add_event(DecisionOverturned(decision=decision, was=old.chosen, chosen=chosen))

    def retract(self, gates: Collection[str]) -> None:
        """Withdraw these gates and discard their answers, because the work that they were about has been dropped."""
        chosen = update(schema.gates).filter_by(run=self.run).where(schema.gates.c.number.in_(map(number_of, gates)))
        self.connection.execute(chosen.values(state="withdrawn", answer=None))

    def keep_gates(self, wanted: Collection[str]) -> set[str]:
        """Withdraw every open gate that is not in `wanted`, and return the ids of the gates that stay open."""
        gates = schema.gates
        is_open = (gates.c.run == self.run) & (gates.c.state == "open")
        stale = gates.c.number.not_in([number_of(gate) for gate in wanted])
        self.connection.execute(update(gates).where(is_open, stale).values(state="withdrawn"))
        return {f"G-{number}" for number in self.connection.scalars(select(gates.c.number).where(is_open))}

    def _summary_json(self) -> Json:
        stored: Json = self.connection.execute(select(schema.runs.c.summary).filter_by(id=self.run)).scalar_one()
        return stored

    def _next_number(self, column: Column[int] | Any) -> int:
        last: int | None = self.connection.scalar(select(func.max(column)).where(column.table.c.run == self.run))
        return (last or 0) + 1
