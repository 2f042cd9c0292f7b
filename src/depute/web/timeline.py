"""What each thread was doing from when to when, read from a run's events."""

import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from depute.journal.records import ENDED, ThreadRecord
from depute.journal.store import Journal
from depute.runtime.reporting.status import Status

_TYPES = ("thread_started", "thread_changed", "thread_ended", "run_changed")
_TYPES_OF_PAIRS = ("gate_opened", "gate_answered", "stage_started", "stage_done")
_OWN_STAGES = ("checks", "proof", "commit", "final", "ci")

_NOTICED_WITHIN = 1
"""A thread records that it is queued only after waiting up to this many seconds."""

RUN, GATES, CHECKS = "run", "gates", "checks"
"""The lanes that are not threads."""


@dataclass(frozen=True)
class Span:
    """A stretch of time in which a lane was in one state."""

    kind: str
    start: float
    end: float


class _Lanes:
    """Collects the spans of each lane: a thread, the run, its gates or its checks."""

    def __init__(self) -> None:
        self.closed: dict[str, list[Span]] = defaultdict(list)
        self.open: dict[tuple[str, str], tuple[str, float]] = {}

    def enter(self, lane: str, kind: str | None, moment: float, which: str = "") -> None:
        """End the lane's open span, and begin one of `kind` unless that is None."""
        if (was := self.open.pop((lane, which), None)) and kind == "queued" and moment - was[1] < _NOTICED_WITHIN:
            moment = was[1]
        elif was:
            self.closed[lane].append(Span(was[0], was[1], moment))
        if kind:
            self.open[lane, which] = (kind, moment)

    def settle(self, state: str, moment: float) -> None:
        """Close or pause the open spans when the driver stops, since threads get no event for that."""
        for (lane, which), (kind, _) in list(self.open.items()):
            if lane == RUN:
                continue
            if state in ENDED or lane == CHECKS or (lane == GATES and state != "waiting"):
                self.enter(lane, None, moment, which)
            elif kind in ("running", "queued"):
                self.enter(lane, "paused", moment)


def read(journal: Journal, status: Status) -> tuple[dict[str, list[Span]], float]:
    """The spans of every lane, and the time at which the last one ends."""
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


COLUMNS = 160
IDLE_SHARE = 0.05
"""The most width that a stretch with no driver gets, as a share of the driven time. A night would otherwise fill it."""

Stretch = tuple[float, float]


@dataclass(frozen=True)
class Bar:
    """A span as it is drawn."""

    kind: str
    x: float
    width: float
    """Like `x`, in percent of the timeline's width."""
    seconds: float


class Timeline:
    """A run's lanes laid out on one time axis, on which idle stretches are shortened."""

    def __init__(self, journal: Journal, status: Status, threads: Sequence[ThreadRecord]) -> None:
        run = status.run
        self._spans, end = read(journal, status)
        self._children = defaultdict(list)
        for thread in threads:
            self._children[thread.parent].append(thread.id)
        self._threads = threads
        self._idle = [(span.start, span.end) for span in self._spans[RUN] if span.kind != "running"]
        self._times = [run.created, *(moment for stretch in self._idle for moment in stretch), end]
        lengths = [max(later - earlier, 0) for earlier, later in pairwise(self._times)]
        longest = IDLE_SHARE * sum(lengths[::2])
        lengths[1::2] = [min(length, longest) for length in lengths[1::2]]
        whole = sum(lengths) or 1
        self._places = [100 * place / whole for place in accumulate(lengths, initial=0.0)]

    def bars(self, lane: str) -> list[Bar]:
        """The bars of a thread's lane, or of `GATES` or `CHECKS`."""
        return [self._bar(span) for span in self._lane(lane)]

    @property
    def idle(self) -> list[Bar]:
        return [self._bar(Span("idle", *stretch)) for stretch in self._idle]

    @property
    def ticks(self) -> list[tuple[int, float]]:
        return [(place, _between(place, self._places, self._times)) for place in (0, 25, 50, 75, 100)]

    @property
    def load(self) -> list[int]:
        """For each column, the most threads that were at work at once."""
        working = (span for each in self._threads for span in self._lane(each.id) if span.kind == "running")
        steps = sorted(step for span in working for step in ((span.start, 1), (span.end, -1)))
        peaks, level, previous = [0] * COLUMNS, 0, 0
        for moment, change in steps:
            column = min(int(self._place(moment) * COLUMNS / 100), COLUMNS - 1)
            for each in range(previous, column + 1):
                peaks[each] = max(peaks[each], level)
            level, previous = level + change, column
        return peaks

    def _lane(self, lane: str) -> Iterator[Span]:
        """A lane's spans.

        A thread records nothing while it waits for its children, so that is read from their spans.
        """
        own = self._spans.get(lane, [])
        if lane in (GATES, CHECKS):
            yield from (Span(lane, *stretch) for stretch in _merged(own))
            return
        lent = _merged(span for child in self._children.get(lane, []) for span in self._spans.get(child, []))
        for span in own:
            start = span.start
            for begin, end in lent:
                if span.kind == "running" and end > start and begin < span.end:
                    if begin > start:
                        yield Span("running", start, begin)
                    yield Span("delegating", max(begin, start), start := min(end, span.end))
            if start < span.end:
                yield Span(span.kind, start, span.end)

    def _place(self, moment: float) -> float:
        return _between(moment, self._times, self._places)

    def _bar(self, span: Span) -> Bar:
        x = min(self._place(span.start), 99.7)
        return Bar(span.kind, round(x, 2), round(max(self._place(span.end) - x, 0.3), 2), span.end - span.start)


def in_tree_order(threads: Iterable[ThreadRecord]) -> list[ThreadRecord]:
    """The threads, each directly below the one that started it."""
    paths: dict[str | None, tuple[int, ...]] = {}
    listed = list(threads)
    for number, thread in enumerate(listed):
        paths[thread.id] = (*paths.get(thread.parent, ()), number)
    return sorted(listed, key=lambda thread: paths[thread.id])


def _merged(parts: Iterable[Span]) -> list[Stretch]:
    found: list[Stretch] = []
    for start, end in sorted((span.start, span.end) for span in parts):
        if found and start <= found[-1][1]:
            found[-1] = (found[-1][0], max(end, found[-1][1]))
        else:
            found.append((start, end))
    return found


def _between(value: float, knots: Sequence[float], images: Sequence[float]) -> float:
    """Interpolate linearly: map `value` from the scale of `knots` to that of `images`."""
    right = min(max(bisect_right(knots, value), 1), len(knots) - 1)
    length = knots[right] - knots[right - 1]
    share = min(max((value - knots[right - 1]) / length, 0), 1) if length else 0
    return images[right - 1] + share * (images[right] - images[right - 1])
