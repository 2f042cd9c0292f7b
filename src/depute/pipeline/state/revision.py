"""A revision as it is asked for, and as it is drafted. Both are stored in events."""

from dataclasses import dataclass, field
from typing import Literal

from depute.journal.records import RunState
from depute.pipeline.state.role_results import Plan, Requirement, Task

Fate = Literal["kept", "redone", "added", "removed"]


@dataclass(frozen=True)
class Ask:
    """A person's request for a revision. If an earlier request is still undecided, this includes it."""

    requirement: Requirement | None
    """The requirement to start from: the person's edit, if they made one."""
    state: RunState
    """The work's state before the request, which it goes back to if the revision is dropped."""
    reason: str
    last_gate: int
    """The number of the last gate before the request. Later questions belong to the revision."""
    words: list[str] = field(default_factory=list)
    applied: int = 0
    """How many of the `words` are already reflected in `requirement`."""
    overturned: dict[str, str] = field(default_factory=dict)
    """The new choice for each decision."""
    needs_specifier: bool = False
    needs_planner: bool = False
    auto: bool = False
    base: str = ""
    """The user's own commit to build on, if they have merged the work."""


@dataclass(frozen=True)
class Effect:
    """What a revision does to one task, and why."""

    task: Task
    """The task as it is to be built. If its code is to be removed, this is the task of removing it."""
    fate: Fate
    reasons: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The files that the task's commits have changed."""
    restates: bool = False
    """Whether the task's criteria or commands are new, so that it needs a commit even if no file changes."""


@dataclass(frozen=True)
class Revision:
    """A drafted revision: the new requirement and plan, and the effect on each task."""

    number: int
    requirement: Requirement
    changes: list[str]
    """The changes to criteria and decisions, in words."""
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
