"""What a thread is started with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from depute.runtime.results import Expected
from depute.runtime.staff import Posting
from depute.workspace.shell import Shell


@dataclass(frozen=True)
class Origin:
    """A thread's place in the tree, fixed when it is spawned."""

    parent: str | None = None
    depth: int = 0
    posting: Posting | None = None
    """The parent's."""
    forks: tuple[str, ...] = ()
    """The skills that it runs inside."""


@dataclass(frozen=True)
class Assignment:
    agent: str
    """A roster entry: `name` or `name@version`."""
    shell: Shell
    label: str = ""
    task: str | None = None
    expected: Expected[Any] | None = None
    """None for a thread that ends with plain text."""
    origin: Origin = Origin()
    skill: str | None = None
    """The skill that it was forked to carry out."""
    functions: tuple[Callable[..., Any], ...] = ()
    """Tools beside the agent's own."""
