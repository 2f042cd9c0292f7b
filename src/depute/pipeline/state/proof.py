"""The results of proving a change. They are stored in the journal, so fields may be added but never renamed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from depute.pipeline.state.check_result import State
from depute.pipeline.state.role_results import Kind
from depute.text import count, listed

BreakKind = Literal["emptied", "value", "negated", "bound", "operator", "dropped"]
"""The ways in which proof breaks code on purpose: `emptied` makes a function return at once. See `_BREAKS` too."""
Outcome = Literal["noticed", "missed", "void"]
"""Whether the tests noticed a break. `void` means that the code did not compile or load, or the run did not end."""
Standing = Literal["proven", "judged", "unproven"]
"""How well a criterion is proven. `judged` means that only the verifier can assess it, as with wording."""

_WEAKEST_FIRST: tuple[Standing, ...] = ("unproven", "judged", "proven")
_BREAKS: dict[BreakKind, str] = {
    "value": "another value",
    "negated": "a negated condition",
    "bound": "a moved bound",
    "operator": "another operator",
    "dropped": "a dropped statement",
}


@dataclass(frozen=True)
class Break:
    """A fault that proof put into the change on purpose, and whether the tests noticed it."""

    path: str
    line: int
    kind: BreakKind
    outcome: Outcome
    removed: list[str]
    added: list[str]
    function: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def description(self) -> str:
        return _BREAKS.get(self.kind) or f"{self.function} emptied"

    @property
    def diff(self) -> str:
        return "\n".join([*(f"- {line}" for line in self.removed), *(f"+ {line}" for line in self.added)])


@dataclass(frozen=True)
class CriterionProof:
    """The standing of one criterion, with the tests or commands that prove it."""

    standing: Standing
    tests: list[str] = field(default_factory=list)
    """The tests that prove the criterion, as `path::name`."""
    commands: list[str] = field(default_factory=list)
    """The commands that prove the criterion as a whole, where no single test could be named."""
    reason: str = ""
    """What is missing, if the criterion is unproven."""

    def as_json(self) -> dict[str, object]:
        return {"state": self.standing, "tests": self.tests, "commands": self.commands, "reason": self.reason}

    def describe(self) -> str:
        if self.standing == "unproven":
            return f"unproven: {self.reason}"
        if self.standing == "judged":
            return "judged by the verifier alone"
        return f"proven by {listed(names)}" if (names := [*self.tests, *self.commands]) else "proven"


@dataclass(frozen=True)
class Proof:
    """Everything that proof found out about one change."""

    kind: Kind
    change: CriterionProof
    """How the change stands as a whole."""
    criteria: dict[str, CriterionProof] = field(default_factory=dict)
    controls: dict[str, State] = field(default_factory=dict)
    """How each command did in the control run: on the base, plus the change's tests."""
    hollow: list[str] = field(default_factory=list)
    """The tests and commands that don't look at what the code does."""
    breaks: list[Break] = field(default_factory=list)
    untried: int = 0
    """How many breaks there was no time for."""
    seconds: float = 0

    @property
    def missed(self) -> list[Break]:
        return [each for each in self.breaks if each.outcome == "missed"]

    @property
    def unproven(self) -> dict[str, str]:
        """What is missing, for each criterion that is unproven."""
        return {name: each.reason for name, each in self.criteria.items() if each.standing == "unproven"}

    @property
    def tally(self) -> str:
        """How the breaks fared, as a sentence."""
        judged = [each for each in self.breaks if each.outcome != "void"]
        rest = f" There was no time for {self.untried:,} more." if self.untried else ""
        if not judged:
            return f"No break could be judged.{rest}"
        return f"The tests noticed {len(judged) - len(self.missed):,} of {count(len(judged), 'break')}.{rest}"


def weakest(proofs: Iterable[CriterionProof]) -> CriterionProof:
    """Combine what several tasks show about one criterion. It stands no better than the weakest of them."""
    shares = list(proofs)
    worst = min(shares, key=lambda each: _WEAKEST_FIRST.index(each.standing))
    tests = dict.fromkeys(name for each in shares for name in each.tests)
    commands = dict.fromkeys(name for each in shares for name in each.commands)
    return CriterionProof(worst.standing, list(tests), list(commands), worst.reason)
