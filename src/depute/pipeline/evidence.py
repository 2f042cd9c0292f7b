"""What depute itself found out about an attempt."""

from dataclasses import dataclass
from typing import Literal

from depute.text import clip, fenced

SHOWN_OUTPUT = 8000


@dataclass(frozen=True)
class CheckResult:
    name: str
    command: str
    tree: str
    ok: bool
    ending: str
    output: str
    seconds: float
    ran: bool = True
    """False when `setup` failed first."""
    red_before: bool = False
    """It failed without this change too. That is no fault of the builder's, and no evidence."""

    @property
    def objects(self) -> bool:
        return not self.ok and not self.red_before

    @property
    def outcome(self) -> str:
        if self.ok:
            return "passed"
        return f"failed ({self.ending})" + ", as it did before this change" * self.red_before

    def report(self) -> str:
        shown = clip(self.output, SHOWN_OUTPUT // 8 if self.ok else SHOWN_OUTPUT)
        return f"{self.outcome.capitalize()}:\n" + fenced(f"$ {self.command}\n{shown}")


@dataclass(frozen=True)
class Objection:
    """Why an attempt did not land."""

    kind: Literal["builder", "checks", "verifier", "hook", "conflict", "replan", "unjudged"]
    summary: str
    detail: str = ""
