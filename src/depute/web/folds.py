"""The progress of the works that were last looked at, so that a live page folds only the new events."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from depute.journal import events
from depute.pipeline.progress import TRANSCRIPT, Progress
from depute.steering.target import Target

KEPT = 16


class Folds:
    def __init__(self) -> None:
        self._fold_of = lru_cache(KEPT)(lambda _run: _Fold())

    @contextmanager
    def current(self, target: Target) -> Iterator[Progress]:
        """No other request changes it meanwhile."""
        fold = self._fold_of(target.id)
        with fold.lock:
            for record in target.journal.events(target.id, after=fold.seen, without=TRANSCRIPT):
                fold.progress.apply(events.decode(record), record.time)
                fold.seen = record.seq
            yield fold.progress


class _Fold:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.progress = Progress()
        self.seen = 0
