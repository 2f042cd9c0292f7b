"""A revision as it is asked for, and as it is drafted. Both are stored in events."""

from dataclasses import dataclass, field
from typing import Literal

from depute.journal.records import RunState
from depute.pipeline.state.role_results import Plan, Requirement, Task

Fate = Literal["kept", "redone", "added", "removed"]


@dataclass(frozen=True)
class Ask:
    """All that the person wants changed. An ask that follows an undecided one holds both."""

    requirement: Requirement | None
    """The one to start from: their edit, if they made one."""
    state: RunState
    """Where the work stood, and goes back to if nothing comes of this."""
    reason: str
    last_gate: int
    """Questions after this one were asked for the revision's sake."""
    words: list[str] = field(default_factory=list)
    applied: int = 0
    """How many of the words `requirement` already follows."""
    overturned: dict[str, str] = field(default_factory=dict)
    """The new choice for each decision."""
    needs_specifier: bool = False
    needs_planner: bool = False
    auto: bool = False
    base: str = ""
    """The user's own commit to build on, if they have merged the work."""


@dataclass(frozen=True)
class Effect:
    task: Task
    """As it is to be built. For one whose code is to be removed, the task of removing it."""
    fate: Fate
    reasons: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Those that its commits have changed."""
    restates: bool = False
    """Whether its criteria or commands are new, so that git needs a commit even if no file changes."""


@dataclass(frozen=True)
class Revision:
    number: int
    requirement: Requirement
    changes: list[str]
    """To criteria and decisions, in words."""
    plan: Plan | None = None
    """None if the work has not been planned yet."""
    effects: list[Effect] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    """The user's `--verify` commands that need no longer pass."""

    def having(self, fate: Fate) -> list[Effect]:
        return [effect for effect in self.effects if effect.fate == fate]

    @property
    def impact(self) -> dict[Fate, list[str]]:
        fates: tuple[Fate, ...] = ("kept", "redone", "added", "removed")
        return {fate: [effect.task.id for effect in self.having(fate)] for fate in fates}
