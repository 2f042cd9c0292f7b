"""A long list, a page at a time."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from typing import TypeVar

from depute.pipeline.state.progress import Progress
from depute.pipeline.state.task import TaskProgress
from depute.runtime.reporting.status import Status
from depute.steering.background import BackgroundRuns
from depute.steering.run_ref import RunRef

T = TypeVar("T")


class Pager:
    def __init__(self, total: int, size: int, wanted: int) -> None:
        self.total = total
        self.last = max(1, -(-total // size))
        self.number = min(max(wanted, 1), self.last)
        self.start = (self.number - 1) * size
        self.stop = min(self.start + size, total)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.stop]


KEPT = 16


class Folds:
    def __init__(self) -> None:
        self._fold_of = lru_cache(KEPT)(lambda _run: (threading.Lock(), Progress()))

    @contextmanager
    def current(self, target: RunRef) -> Iterator[Progress]:
        """No other request changes it meanwhile."""
        lock, progress = self._fold_of(target.id)
        with lock:
            progress.catch_up(target.journal, target.id)
            yield progress


class Visit(ExitStack):
    def __init__(
        self, background: BackgroundRuns, folds: Folds, path: Mapping[str, str], query: Mapping[str, str]
    ) -> None:
        super().__init__()
        self.background = background
        self.path = path
        self.query = query
        self._folds = folds

    @cached_property
    def target(self) -> RunRef:
        return self.background.target(self.path["run"])

    @cached_property
    def status(self) -> Status:
        return self.target.status

    @cached_property
    def progress(self) -> Progress:
        self.target.require_work()
        return self.enter_context(self._folds.current(self.target))

    @cached_property
    def tasks(self) -> dict[str, TaskProgress]:
        """With those that only a draft has so far."""
        draft = self.progress.shown_draft
        drafted = {task.id: TaskProgress(task) for task in draft.tasks} if draft else {}
        return self.progress.tasks | {name: each for name, each in drafted.items() if name not in self.progress.tasks}

    @cached_property
    def states(self) -> dict[str, str]:
        """Of tasks, as `status` shows them: one whose driver has stopped is not running."""
        seen = {task.id: task.state for task in self.status.tasks}
        return {name: seen.get(name, each.state) for name, each in self.tasks.items()}

    def number(self, name: str) -> int:
        """From the query. 0 if it is missing or is no number."""
        given = self.query.get(name, "")
        return int(given) if given.isascii() and given.isdecimal() and len(given) < 10 else 0

    def pager(self, total: int, size: int) -> Pager:
        return Pager(total, size, self.number("page"))
