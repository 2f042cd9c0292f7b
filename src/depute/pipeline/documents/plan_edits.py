"""A person's edits to PLAN.md and the tasks' documents, which an answer at the plan gate takes to the planner."""

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from depute import text
from depute.errors import UsageError
from depute.journal.records import Gate
from depute.pipeline.documents.files import DocumentFiles, lines_of
from depute.pipeline.documents.writer import plan_documents
from depute.pipeline.state import request
from depute.pipeline.state.progress import Progress


@dataclass(frozen=True)
class PlanEdits:
    """The diffs between the plan's documents as depute wrote them and as a person has left them."""

    run: str
    files: DocumentFiles
    diffs: dict[str, str]
    """Each diff, by the document's name in the work's folder."""

    @classmethod
    def of(cls, root: Path, run: str, progress: Progress) -> Self:
        files = DocumentFiles(root)
        diffs = {
            name: _diff(name, written, text.read(files.folder / run / name))
            for name, written in plan_documents(run, progress).items()
            if files.is_edited(f"{run}/{name}")
        }
        return cls(run, files, {name: diff for name, diff in diffs.items() if diff})

    @property
    def names(self) -> str:
        return text.listed(list(self.diffs))

    def for_the_planner(self, gate: Gate) -> str:
        """The edits as a note to the planner. Raises `UsageError` at a revision's gate, or if they are too long."""
        if gate.question.revision:
            raise UsageError(
                f"You have edited {self.names} in {self.files.folder / self.run}, and a revision is not drafted from "
                f'that. Ask for the change with `depute revise {self.run} "..."`. To go on without it, move that away.'
            )
        diff = "\n".join(self.diffs.values())
        if len(diff) > request.LONGEST:
            raise UsageError(
                f"Your edits to {self.names} have {len(diff):,} characters, and the limit is {request.LONGEST:,}. "
                "Shorten them."
            )
        return f"I have edited the plan's documents. Make the plan say what my edits do:\n\n{text.fenced(diff, 'diff')}"

    def set_aside(self) -> str:
        """Rename the edited files, so that no later answer takes them again. Return what to tell the person."""
        kept = [self.files.set_aside(f"{self.run}/{name}", "sent").name for name in self.diffs]
        return f"Your edits to {self.names} go to the planner for a new draft, and are kept as {text.listed(kept)}."


def _diff(name: str, written: str, edited: str) -> str:
    before, after = lines_of(text.strip_controls(written).encode()), lines_of(edited.encode())
    return "\n".join(difflib.unified_diff(before, after, name, name, lineterm=""))
