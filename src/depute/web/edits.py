"""Finds the edits of Requirement.md that an answer would adopt. A gate shows them, so that none is approved unseen."""

from collections.abc import Iterable
from dataclasses import dataclass

from depute.errors import UsageError
from depute.journal.records import Gate, Json
from depute.steering import dispatch
from depute.steering.background import BackgroundRuns


@dataclass(frozen=True)
class Edit:
    """An edited requirement, or the reason why the file can't be read."""

    requirement: Json | None
    problem: str = ""

    @property
    def stamp(self) -> str:
        return dispatch.stamp(self.requirement)


def at(background: BackgroundRuns, gates: Iterable[tuple[str, Gate]]) -> dict[tuple[str, str], Edit]:
    """The edits, by run and gate id."""
    found = {}
    for run, gate in gates:
        try:
            if gate.question.kind in ("requirement", "plan") and (
                edit := dispatch.edit_at(background.target(run), gate)
            ):
                found[run, gate.id] = Edit(edit)
        except UsageError as error:
            found[run, gate.id] = Edit(None, str(error))
    return found
