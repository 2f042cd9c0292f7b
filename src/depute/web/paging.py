"""A long list, a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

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
