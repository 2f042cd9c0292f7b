"""How a phase ends."""

from dataclasses import dataclass
from typing import Literal

PhaseName = Literal["prepare", "specify", "plan", "build", "conclude"]


@dataclass(frozen=True)
class Next:
    phase: PhaseName
    kind: Literal["next"] = "next"


@dataclass(frozen=True)
class Blocked:
    reason: str
    kind: Literal["blocked"] = "blocked"


@dataclass(frozen=True)
class Done:
    kind: Literal["done"] = "done"


Outcome = Next | Blocked | Done
