"""Finding the agents and skills that a project can use."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from depute import text
from depute.agents import files, front_matter
from depute.agents.definition import Agent, Skill
from depute.errors import UsageError

MOST_FOLDERS = 1000


@dataclass(frozen=True)
class Problem:
    """Something wrong with an agent or skill file."""

    path: str
    message: str


@dataclass
class Catalog:
    """The agents and skills of a project and its user, by name."""

    agents: dict[str, Agent] = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)
    broken: list[Problem] = field(default_factory=list)
    """The files that could not be loaded."""
    _held: dict[str, Problem] = field(default_factory=dict)
    """The names of broken files. They stay reserved, so that an agent of the same name elsewhere never runs instead."""

    @classmethod
    def of(cls, root: Path) -> Self:
        """Load from `.depute`, `.claude` and `~/.claude`. If two share a name, the one in the earlier folder wins."""
        homes = list(dict.fromkeys([root / ".depute", root / ".claude", Path.home() / ".claude"]))
        catalog = cls.in_folders([home / "agents" for home in homes], root)
        for path in (path for home in homes for path in sorted(home.glob("skills/*/SKILL.md"))):
            try:
                skill = files.load_skill(path)
                catalog.skills.setdefault(skill.name, skill)
            except UsageError as error:
                catalog._add_broken(path, error)
        return catalog

    @classmethod
    def in_folders(cls, folders: Iterable[Path], root: Path) -> Self:
        catalog = cls()
        for folder in folders:
            taken = {*catalog.agents, *catalog._held}
            catalog.agents |= {name: agent for name, agent in catalog._read(folder, root).items() if name not in taken}
        return catalog

    @property
    def problems(self) -> list[Problem]:
        return [
            *self.broken,
            *(Problem(agent.path, message) for agent in self.agents.values() for message in agent.problems),
            *(Problem(f"{s.folder}/SKILL.md", message) for s in self.skills.values() for message in s.problems),
        ]

    def agent(self, name: str) -> Agent:
        if name in self.agents:
            return self.agents[name]
        if problem := self._held.get(name):
            raise UsageError(f"{problem.path}: {problem.message}")
        hint = text.suggestion(name, self.agents) if self.agents else f"Write it in .depute/agents/{name}.md."
        raise UsageError(f'There is no agent "{name}". {hint}')

    def _read(self, folder: Path, root: Path) -> dict[str, Agent]:
        found: dict[str, Agent] = {}
        for path in sorted(_markdown_in(folder)):
            source = ""
            try:
                if not front_matter.is_present(source := text.visible(text.read(path, files.LARGEST))):
                    continue  # A README or a note.
                agent = files.load(path, root)
                if (first := found.setdefault(agent.name, agent)) is not agent:
                    raise UsageError(f'the name "{agent.name}" is already taken by {first.path}.')
            except UsageError as error:
                self._add_broken(path, error)
                named = re.search(r"""(?im)^name\s*:[ \t"']*([^\n"'#]+)""", source)
                self._held.setdefault(named[1].strip() if named else path.stem, self.broken[-1])
        return found

    def _add_broken(self, path: Path, error: UsageError) -> None:
        self.broken.append(Problem(str(path), str(error).removeprefix(f"{path}: ")))


def _markdown_in(top: Path) -> Iterator[Path]:
    """The Markdown files below a folder, through links too. A folder that two paths lead to is read once."""
    seen: set[str] = set()
    for folder, below, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen or len(seen) == MOST_FOLDERS:
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(set(below) - {".git"})
        paths = (Path(folder, name) for name in names if name.lower().endswith(".md"))
        yield from (path for path in paths if not path.is_fifo())
