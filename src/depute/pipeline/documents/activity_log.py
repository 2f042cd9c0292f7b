"""activity.log: one line for each notable event of a work, in a form that grep can rely on."""

import json

from depute.journal import events as journal_events
from depute.journal.events import Event
from depute.pipeline.state import events
from depute.text import one_line, timestamp

_RUN_STATES = {"running": "ORCHESTRATOR_START", "done": "ORCHESTRATOR_DONE"}

_NAMES: dict[type[Event], tuple[str, ...]] = {
    events.StageStarted: ("STAGE_START", "stage", "task", "attempt"),
    events.StageDone: ("STAGE_DONE", "stage", "task"),
    events.TaskLanded: ("COMMIT", "task", "commit"),
    events.TaskFailed: ("TASK_FAILED", "task", "reason"),
    events.TaskSkipped: ("TASK_SKIPPED", "task"),
    events.TaskReopened: ("TASK_REOPENED", "task"),
    events.AttemptFlagged: ("FLAGGED", "task", "attempt"),
    events.FixesPlanned: ("FIXES_PLANNED", "origin"),
    events.Reviewed: ("REVIEWED", "head"),
    events.Published: ("PUBLISHED", "pull", "head"),
    events.PullMerged: ("MERGED", "commit"),
    events.RevisionDropped: ("REVISION_DROPPED", "reason"),
    journal_events.DecisionOverturned: ("DECISION_OVERTURNED", "decision", "chosen"),
    events.ReplanRequested: ("REPLAN", "task", "reason"),
    journal_events.ProviderPaused: ("PROVIDER_PAUSED", "provider", "reason"),
    journal_events.Degraded: ("ORCHESTRATOR_DEGRADED", "agent", "text"),
    journal_events.Noted: ("NOTE", "text"),
}


def line(event: Event, time: float) -> str:
    """The event's line, or nothing for one that the log leaves out."""
    name, fields = _entry(event)
    pairs = (f"{key}={_value(str(value))}" for key, value in fields.items() if value)
    return f"[{timestamp(time, 'seconds')}] {name} — {' '.join(pairs)}\n" if name else ""


def _entry(event: Event) -> tuple[str, dict[str, object]]:
    match event:
        case journal_events.RunChanged():
            name = _RUN_STATES.get(event.state, f"ORCHESTRATOR_{event.state.upper()}")
            return name, {"state": event.state, "reason": event.reason}
        case journal_events.GateOpened():
            name = "DECISION_WAIT" if event.kind == "decision" else "GATE_WAIT"
            return name, {"gate": event.gate, "kind": event.kind, "task": event.task}
        case journal_events.GateAnswered(decision=str()):
            return "DECISION", {"id": event.decision, "task": event.task, "by": event.by, "chosen": event.chosen}
        case journal_events.GateAnswered():
            name = "GATE_APPROVED" if event.approved else "GATE_REJECTED"
            return name, {"gate": event.gate, "kind": event.kind, "by": event.by}
        case events.RevisionApproved():
            impact: dict[str, object] = {fate: ",".join(tasks) for fate, tasks in event.revision.impact.items()}
            return "REVISED", {"revision": event.revision.number, **impact}
        case events.AttemptRefused():
            return "ATTEMPT_FAILED", {"task": event.task, "attempt": event.attempt, "reason": event.objection.summary}
        case _:
            name, *keys = _NAMES.get(type(event), ("",))
            return name, {key: getattr(event, key) for key in keys}


def _value(value: str) -> str:
    flat = one_line(value, 300)
    return json.dumps(flat, ensure_ascii=False) if any(char in flat for char in ' "=') else flat
