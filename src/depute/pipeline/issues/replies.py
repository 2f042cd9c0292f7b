"""Answers to gates, as people type them in comments: `/depute approve`, `/depute reject NOTE`, `/depute answer 2`."""

import re
from dataclasses import dataclass
from typing import Self

from depute.journal.records import Answer, Gate
from depute.runtime import gates

_COMMAND = re.compile(r"\s*`?/depute[ \t]+(approve|reject|answer)\b`?[ \t:]*(G-\d+\b)?(.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Reply:
    verb: str
    gate: str | None
    """Left out, the one that was posted last before it."""
    words: str

    @classmethod
    def read(cls, comment: str) -> Self | None:
        """Only from the start of a comment, so that quoting a command gives none."""
        found = _COMMAND.fullmatch(comment.replace("\r\n", "\n"))
        return cls(found[1].lower(), found[2] and found[2].upper(), found[3].strip().strip("`")) if found else None

    def to(self, gate: Gate) -> Answer:
        """Raises `UsageError` if it does not fit the gate."""
        if self.verb == "approve":
            return gates.approval(gate, self.words)
        if self.verb == "reject":
            return gates.rejection(self.words)
        numbered = re.fullmatch(r"(\d+)(?:[.:,]?\s+(.*))?", self.words, re.DOTALL)
        return gates.choice(gate, numbered[1], numbered[2] or "") if numbered else gates.choice(gate, self.words)
