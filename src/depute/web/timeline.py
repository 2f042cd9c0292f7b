"""When each thread worked and waited, on one scale of time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from depute.journal.records import ThreadRecord
from depute.journal.store import Journal
from depute.runtime.reporting.status import Status
from depute.web import lanes
from depute.web.lanes import CHECKS, GATES, RUN, Span

COLUMNS = 160
IDLE_SHARE = 0.05
"""The most that a stretch with no driver takes, beside the time with one. A night at a gate would leave no room."""

Stretch = tuple[float, float]


@dataclass(frozen=True)
class Bar:
    kind: str
    x: float
    width: float
    """Both in percent."""
    seconds: float


class Timeline:
    def __init__(self, journal: Journal, status: Status, threads: Sequence[ThreadRecord]) -> None:
        run = status.run
        self._spans, end = lanes.read(journal, status)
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
        """Of a thread, or of `GATES` or `CHECKS`."""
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
        """A thread records no change while it waits for its children, so that is read from theirs."""
        own = self._spans.get(lane, [])
        if lane in (GATES, CHECKS):
            yield from (Span(lane, *stretch) for stretch in _merged(own))
            return
        lent = _merged(span for child in self._children.get(lane, []) for span in self._spans.get(child, []))
        for span in own:
            start = span.start
            for begin, end in lent if span.kind == "running" else ():
                if end > start and begin < span.end:
                    yield from [Span("running", start, begin)] * (begin > start)
                    yield Span("delegating", max(begin, start), start := min(end, span.end))
            if start < span.end:
                yield Span(span.kind, start, span.end)

    def _place(self, moment: float) -> float:
        return _between(moment, self._times, self._places)

    def _bar(self, span: Span) -> Bar:
        x = min(self._place(span.start), 99.7)
        return Bar(span.kind, round(x, 2), round(max(self._place(span.end) - x, 0.3), 2), span.end - span.start)


def in_tree_order(threads: Iterable[ThreadRecord]) -> list[ThreadRecord]:
    """Each below the one that started it."""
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
    """Where `value` falls, on the broken line that takes each knot to its image."""
    right = min(max(bisect_right(knots, value), 1), len(knots) - 1)
    length = knots[right] - knots[right - 1]
    share = min(max((value - knots[right - 1]) / length, 0), 1) if length else 0
    return images[right - 1] + share * (images[right] - images[right - 1])
