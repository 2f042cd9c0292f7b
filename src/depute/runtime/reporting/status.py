"""Where a run stands, read from the journal alone."""

import time
from dataclasses import asdict, dataclass, replace
from typing import Self

from depute.journal import lease
from depute.journal.records import Gate, Json, RunRecord, RunState, TaskRecord, ThreadRecord, Usage
from depute.journal.store import Journal
from depute.text import timestamp

EXIT_CODES: dict[RunState, int] = {"done": 0, "failed": 1, "cancelled": 1, "running": 3, "waiting": 3, "paused": 3}
NOT_VERIFIED = 4


@dataclass(frozen=True)
class Status:
    run: RunRecord
    gates: list[Gate]
    """The open ones."""
    decisions: list[Gate]
    tasks: list[TaskRecord]
    usage: Usage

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
        if standing := run.summary.get("notes_by_topic"):
            run = replace(run, summary=run.summary | {"notes": [*run.summary.get("notes", []), *standing.values()]})
        asking = {gate.question.task for gate in waiting}
        tasks = [_as_seen(task, run, task.id in asking) for task in journal.tasks(run.id)]
        decisions = [gate for gate in gates if gate.decision and gate.answer]
        return cls(run, waiting, decisions, tasks, journal.usage(*run.family))

    @property
    def exit_code(self) -> int:
        is_in_doubt = self.run.state == "done" and self.run.summary.get("in_doubt")
        return NOT_VERIFIED if is_in_doubt else EXIT_CODES[self.run.state]

    @property
    def criteria(self) -> list[Json]:
        """How each of a work's criteria stands, once the work has ended."""
        return list(self.run.summary.get("criteria", [])) if self.run.state in ("done", "failed") else []

    def as_json(self) -> Json:
        run = self.run
        return {
            "id": run.id,
            "title": run.title,
            "state": run.state,
            "reason": run.reason,
            "branch": run.summary.get("branch"),
            "revision": run.summary.get("revision", 1 if run.is_work else None),
            "verified": run.state == "done" and run.summary.get("verified", False),
            "criteria": self.criteria,
            "result": run.summary.get("result"),
            "notes": run.summary.get("notes", []),
            "documents": run.summary.get("documents"),
            "issue": run.summary.get("issue"),
            "pull": run.summary.get("pull"),
            "issues": run.summary.get("issues"),
            "rows": run.summary.get("rows"),
            "results_file": run.summary.get("results"),
            "gates": [_gate_json(gate) for gate in self.gates],
            "decisions": [_decision_json(gate) for gate in self.decisions],
            "tasks": [timed_json(task) for task in self.tasks],
            "usage": asdict(self.usage),
        }


def timed_json(record: TaskRecord | ThreadRecord) -> Json:
    times = {"started": record.started, "ended": record.ended}
    return asdict(record) | {name: seconds and timestamp(seconds) for name, seconds in times.items()}


def _pauses(run: RunRecord) -> list[str]:
    wakes = run.summary.get("wakes", {}).items()
    return [f"{name} is paused until {time.ctime(wake)}." for name, wake in wakes if wake > time.time()]


def _as_seen(task: TaskRecord, run: RunRecord, asking: bool) -> TaskRecord:
    stalled = task.state == "running" and (asking or run.state != "running")
    return replace(task, state="waiting") if stalled else task


def _gate_json(gate: Gate) -> Json:
    asked = {name: value for name, value in asdict(gate.question).items() if name != "subject"}
    asked["needs_person"] = not gate.question.passes_by_auto
    return {"id": gate.id, **asked, "impact": gate.question.subject.get("impact")}


def _decision_json(gate: Gate) -> Json:
    assert gate.answer
    asked = {"question": gate.question.summary, "options": gate.question.options, "task": gate.question.task}
    given = {name: getattr(gate.answer, name) for name in ("chosen", "note", "by", "overturned")}
    return {"id": gate.decision, **given, **asked}
