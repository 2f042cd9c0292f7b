"""Where a run stands, read from the journal alone."""

import time
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from depute.journal import lease
from depute.journal.records import Gate, Json, RunRecord, RunState, TaskRecord, ThreadRecord, Usage
from depute.journal.store import Journal
from depute.text import timestamp

EXIT_CODES: dict[RunState, int] = {"done": 0, "failed": 1, "cancelled": 1, "running": 3, "waiting": 3, "paused": 3}
NOT_VERIFIED = 4


@dataclass(frozen=True)
class Status:
    """A snapshot of a run, as `depute status`, the dashboard and the MCP server show it."""

    run: RunRecord
    gates: list[Gate]
    """The open gates."""
    decisions: list[Gate]
    """The questions that have been answered."""
    tasks: list[TaskRecord]
    usage: Usage
    usage_by_model: dict[str, Usage] = field(default_factory=dict)
    is_merged: bool = False
    """Whether the user's branch has all that the work has landed. Only git knows, so `RunRef` fills this in."""

    @classmethod
    def of(cls, journal: Journal, run_id: str) -> Self:
        run = journal.run(run_id)
        gates = journal.gates(run.id)
        waiting = [gate for gate in gates if gate.state == "open"]
        if run.state == "running" and not lease.is_held(journal, run.id) and journal.run(run.id).state == "running":
            run = replace(run, state="paused", reason="Its driver was stopped.")
        elif run.state == "waiting" and not waiting:
            run = replace(run, state="paused", reason="Its gate has been answered.")
        elif run.state == "running":
            is_queued = lease.is_queued(journal, run.id)
            run = replace(run, reason="It waits for a `depute worker`." if is_queued else " ".join(_pauses(run)))
        if notes := run.summary.notes_by_topic:
            run = replace(run, summary=replace(run.summary, notes=[*run.summary.notes, *notes.values()]))
        asking = {gate.question.task for gate in waiting}
        tasks = [_as_seen(task, run, task.id in asking) for task in journal.tasks(run.id)]
        decisions = [gate for gate in gates if gate.decision and gate.answer]
        return cls(run, waiting, decisions, tasks, journal.usage(*run.family), journal.usage_by_model(*run.family))

    @property
    def exit_code(self) -> int:
        is_in_doubt = self.run.state == "done" and self.run.summary.in_doubt
        return NOT_VERIFIED if is_in_doubt else EXIT_CODES[self.run.state]

    @property
    def verdict(self) -> str:
        """For a work that is done, `verified` or `not verified`."""
        if self.run.kind != "work" or self.run.state != "done":
            return ""
        return "verified" if self.run.summary.verified else "not verified"

    def as_seen(self, thread: ThreadRecord) -> ThreadRecord:
        """A killed driver leaves its threads recorded as running, though they are paused."""
        is_stalled = thread.state in ("running", "queued") and self.run.state != "running"
        return replace(thread, state="paused") if is_stalled else thread

    @property
    def criteria(self) -> list[Json]:
        """How each of a work's criteria stands, once the work has ended."""
        return list(self.run.summary.criteria) if self.run.state in ("done", "failed") else []

    def as_json(self) -> Json:
        run = self.run
        return {
            "id": run.id,
            "title": run.title,
            "state": run.state,
            "reason": run.reason,
            "branch": run.summary.branch,
            "revision": run.summary.revision or (1 if run.kind == "work" else None),
            "verified": run.state == "done" and run.summary.verified,
            "merged": self.is_merged,
            "criteria": self.criteria,
            "result": run.summary.result,
            "notes": run.summary.notes,
            "documents": run.summary.documents,
            "issue": run.summary.issue,
            "pull": run.summary.pull,
            "issues": [asdict(row) for row in run.issues] if run.kind == "batch" else None,
            "rows": asdict(run.summary.rows) if run.summary.rows else None,
            "results_file": run.summary.results,
            "gates": [_gate_json(gate) for gate in self.gates],
            "decisions": [_decision_json(gate) for gate in self.decisions],
            "tasks": [timed_json(task) for task in self.tasks],
            "usage": asdict(self.usage),
            "usage_by_model": {model: asdict(usage) for model, usage in self.usage_by_model.items()},
        }


def timed_json(record: TaskRecord | ThreadRecord) -> Json:
    times = {"started": record.started, "ended": record.ended}
    return asdict(record) | {name: seconds and timestamp(seconds) for name, seconds in times.items()}


def _pauses(run: RunRecord) -> list[str]:
    wakes = run.control.wakes.items()
    return [f"{name} is paused until {time.ctime(wake)}." for name, wake in wakes if wake > time.time()]


def _as_seen(task: TaskRecord, run: RunRecord, asking: bool) -> TaskRecord:
    """The journal leaves a task as running when its run stops, so that a resume carries on from there."""
    if task.state not in ("running", "waiting"):
        return task
    if run.state == "cancelled":
        return replace(task, state="cancelled")
    if asking or run.state == "waiting":
        return replace(task, state="waiting")
    return task if run.state == "running" else replace(task, state="paused")


def _gate_json(gate: Gate) -> Json:
    question = gate.question
    shown = ("kind", "summary", "options", "recommended", "irreversible", "thread", "task")
    asked = {name: getattr(question, name) for name in shown}
    return {"id": gate.id, **asked, "needs_person": not question.passes_by_auto, "impact": question.impact}


def _decision_json(gate: Gate) -> Json:
    assert gate.answer
    asked = {"question": gate.question.summary, "options": gate.question.options, "task": gate.question.task}
    given = {name: getattr(gate.answer, name) for name in ("chosen", "note", "by", "overturned")}
    return {"id": gate.decision, **given, **asked}
