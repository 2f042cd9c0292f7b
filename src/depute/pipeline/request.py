"""What the user asked for, as pinned when the work began."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from depute.journal.store import Journal

PIN = "request"
LONGEST = 200_000


class Request(BaseModel):
    text: str
    base: str
    """The commit that the work starts from."""
    root: Path
    """The checkout in which it was started, and where its documents are."""
    auto: bool = False
    quick: bool = False
    verify: list[str] = []
    """Commands that must be green for the work to be done."""
    warnings: list[str] = []
    """What the preflight wants the user to know."""

    @classmethod
    def of(cls, journal: Journal, run: str) -> Self:
        return cls.model_validate(journal.pin(run, PIN))
