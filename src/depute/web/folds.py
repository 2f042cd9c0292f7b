"""The progress of the works that were last looked at, so that a live page folds only the new events."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from depute.pipeline.state.progress import Progress
from depute.steering.target import Target

KEPT = 16


class Folds:
    def __init__(self) -> None:
        self._fold_of = lru_cache(KEPT)(lambda _run: (threading.Lock(), Progress()))

    @contextmanager
    def current(self, target: Target) -> Iterator[Progress]:
        """No other request changes it meanwhile."""
        lock, progress = self._fold_of(target.id)
        with lock:
            progress.catch_up(target.journal, target.id)
            yield progress
