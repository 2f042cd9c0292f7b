"""How a phase ends."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Discriminator

PhaseName = Literal[
    "prepare",
    "specify",
    "plan",
    "build",
    "conclude",
    "review",
    "remediate",
    "investigate",
    "decompose",
    "publish",
    "answer",
    "ci",
    "watch",
    "merge",
    "close",
]


@dataclass(frozen=True)
class Next:
    """Go on to another phase."""

    phase: PhaseName
    kind: Literal["next"] = "next"


@dataclass(frozen=True)
class Blocked:
    """End the work as failed."""

    reason: str
    resumable: bool = False
    """An agent failed and nothing was judged, so `resume` is enough to try the phase again."""
    kind: Literal["blocked"] = "blocked"


@dataclass(frozen=True)
class Done:
    """End the work as done."""

    kind: Literal["done"] = "done"


Outcome = Annotated[Next | Blocked | Done, Discriminator("kind")]
