"""What a view needs to render a page: the request, the run's progress, and paging."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, Generic, TypeVar

from depute.pipeline.state.progress import Progress
from depute.pipeline.state.task import TaskProgress
from depute.runtime.reporting.status import Status
from depute.steering import dispatch, next_steps
from depute.steering.background import BackgroundRuns
from depute.steering.next_steps import Step
from depute.steering.run_ref import RunRef

T = TypeVar("T")


class Pager:
    """One page of a long list. Pages are numbered from 1."""

    def __init__(self, total: int, size: int, wanted: int) -> None:
        self.total = total
        self.last = max(1, -(-total // size))
        self.number = min(max(wanted, 1), self.last)
        self.start = (self.number - 1) * size
        self.stop = min(self.start + size, total)

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.stop]


KEPT = 16


class ProgressCache:
    """The `Progress` of recently shown works, kept so that a request only has to read the new events."""

    def __init__(self) -> None:
        self._entry_of = lru_cache(KEPT)(lambda _run: (threading.Lock(), Progress()))

    @contextmanager
    def current(self, target: RunRef) -> Iterator[Progress]:
        """A work's current progress, locked so that no other request changes it meanwhile."""
        lock, progress = self._entry_of(target.id)
        with lock:
            progress.catch_up(target.journal, target.id)
            yield progress


class _remembered(Generic[T]):
    """Like `functools.cached_property`, which on Python 3.11 holds one lock for all instances.

    Two requests would take that lock and a work's own in opposite orders, and wait for each other for good.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, _owner: type) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class PageContext(ExitStack):
    """One request for a page. It loads the run's status and progress on first use."""

    def __init__(
        self,
        background: BackgroundRuns,
        progress_cache: ProgressCache,
        path: Mapping[str, str],
        query: Mapping[str, str],
    ) -> None:
        super().__init__()
        self.background = background
        self.path = path
        self.query = query
        self._progress_cache = progress_cache

    @_remembered
    def target(self) -> RunRef:
        return self.background.target(self.path["run"])

    @_remembered
    def status(self) -> Status:
        return self.target.status

    @_remembered
    def progress(self) -> Progress:
        self.target.require_work()
        return self.enter_context(self._progress_cache.current(self.target))

    @_remembered
    def tasks(self) -> dict[str, TaskProgress]:
        """The work's tasks, including those that are only in a draft so far."""
        draft = self.progress.shown_draft
        drafted = {task.id: TaskProgress(task) for task in draft.tasks} if draft else {}
        return self.progress.tasks | {name: each for name, each in drafted.items() if name not in self.progress.tasks}

    @_remembered
    def states(self) -> dict[str, str]:
        """Each task's state as `status` shows it, in which a task whose driver has stopped is not running."""
        seen = {task.id: task.word for task in self.status.tasks}
        return {name: seen.get(name, each.state) for name, each in self.tasks.items()}

    @_remembered
    def steps(self) -> list[Step]:
        steps = next_steps.of(self.status, self.target.location)
        needs_a_driver = ("resume", "send")
        if self.target.kind == "job" and any(step.action in needs_a_driver for step in steps):
            return [step for step in steps if step.action not in needs_a_driver or dispatch.can_drive(self.target)]
        return steps

    @_remembered
    def search(self) -> str:
        return self.query.get("q", "").strip()[:200]

    def is_found_in(self, *texts: str) -> bool:
        """Whether one of the texts has what the person searches for, in any letter case."""
        return any(self.search.casefold() in text.casefold() for text in texts)

    def number(self, name: str) -> int:
        """A number from the query string, or 0 if it is missing or not a number."""
        given = self.query.get(name, "")
        return int(given) if given.isascii() and given.isdecimal() and len(given) < 10 else 0

    def pager(self, total: int, size: int) -> Pager:
        return Pager(total, size, self.number("page"))
