"""What each thread was doing from when to when, read from a run's events."""

import time
from collections import defaultdict
from dataclasses import dataclass

from depute.journal.records import ENDED
from depute.journal.store import Journal
from depute.runtime.reporting.status import Status

_TYPES = ("thread_started", "thread_changed", "thread_ended", "run_changed")
_TYPES_OF_PAIRS = ("gate_opened", "gate_answered", "stage_started", "stage_done")
_OWN_STAGES = ("checks", "proof", "commit", "final", "ci")

_NOTICED_WITHIN = 1
"""Seconds. A thread says that it queues only after it has waited a little."""

RUN, GATES, CHECKS = "run", "gates", "checks"
"""The lanes that are not threads."""


@dataclass(frozen=True)
class Span:
    kind: str
    start: float
    end: float


class _Lanes:
    def __init__(self) -> None:
        self.closed: dict[str, list[Span]] = defaultdict(list)
        self.open: dict[tuple[str, str], tuple[str, float]] = {}

    def enter(self, lane: str, kind: str | None, moment: float, which: str = "") -> None:
        """End what it was doing, and begin `kind` if there is one."""
        if (was := self.open.pop((lane, which), None)) and kind == "queued" and moment - was[1] < _NOTICED_WITHIN:
            moment = was[1]
        elif was:
            self.closed[lane].append(Span(was[0], was[1], moment))
        if kind:
            self.open[lane, which] = (kind, moment)

    def settle(self, state: str, moment: float) -> None:
        """The driver has stopped, and threads get no event for that."""
        for (lane, which), (kind, _) in list(self.open.items()):
            if lane == RUN:
                continue
            if state in ENDED or lane == CHECKS or (lane == GATES and state != "waiting"):
                self.enter(lane, None, moment, which)
            elif kind in ("running", "queued"):
                self.enter(lane, "paused", moment)


def read(journal: Journal, status: Status) -> tuple[dict[str, list[Span]], float]:
    """Those of every lane, and the end of the last."""
    run, lanes = status.run, _Lanes()
    last = run.created
    for row in journal.event_fields(run.id, _TYPES + _TYPES_OF_PAIRS, ("state", "gate", "stage", "task")):
        last = row.time
        if row.type == "run_changed":
            lanes.enter(RUN, row.state, last)
            if row.state != "running":
                lanes.settle(row.state, last)
        elif row.gate:
            lanes.enter(GATES, GATES if row.type == "gate_opened" else None, last, row.gate)
        elif row.stage in _OWN_STAGES:
            lanes.enter(CHECKS, CHECKS if row.type == "stage_started" else None, last, f"{row.stage} {row.task}")
        elif row.type in _TYPES:
            lanes.enter(row.thread, None if row.type == "thread_ended" else row.state or "running", last)
    end = max(last, time.time() if run.state in ("running", "waiting") else run.updated if run.state == "paused" else 0)
    for lane, which in list(lanes.open):
        lanes.enter(lane, None, end, which)
    lanes.closed[RUN] = [span for span in lanes.closed[RUN] if span.end > span.start]
    return lanes.closed, end
