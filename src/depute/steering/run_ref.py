"""`RunRef`: the run that a command names, and its status as a person sees it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from depute.errors import UsageError
from depute.journal import lease
from depute.journal.records import RunKind, RunRecord
from depute.journal.store import Journal
from depute.pipeline.documents.files import DocumentFiles
from depute.pipeline.documents.paths import REQUIREMENT, folder_of, is_untouched
from depute.runtime.reporting.status import Status
from depute.steering import merge_state
from depute.text import listed
from depute.workspace.location import Location, locate


@dataclass(frozen=True)
class RunRef:
    """A run's id, with the repository and the journal that hold the run."""

    location: Location
    journal: Journal
    id: str

    @classmethod
    def named(cls, run: str) -> Self:
        location = locate(Path.cwd())
        journal = Journal.holding(run, location.journal)
        return cls(location, journal, journal.run(run).id)

    @classmethod
    def statuses(cls, location: Location, journal: Journal, runs: Iterable[RunRecord]) -> list[Status]:
        return merge_state.filled_in(
            [cls(location, journal, run.id)._status_with_documents() for run in runs], location
        )

    @property
    def status(self) -> Status:
        return merge_state.filled_in([self._status_with_documents()], self.location)[0]

    def _status_with_documents(self) -> Status:
        status = Status.of(self.journal, self.id)
        folder, summary = documents_of(status.run, self.location), status.run.summary
        if folder is None:
            return status
        on_edits = [] if status.run.state == "running" else _notes_on_edits(status, folder)
        summary = replace(summary, documents=str(folder), notes=[*summary.notes, *on_edits])
        return replace(status, run=replace(status.run, summary=summary))

    @property
    def kind(self) -> RunKind:
        return self.journal.run(self.id).kind

    @property
    def is_driven(self) -> bool:
        return lease.is_held(self.journal, self.id)

    def require_work(self) -> None:
        if self.kind != "work":
            raise UsageError(
                f"{self.id} is not a work, so it has no requirement, tasks or branch. "
                f"`depute status {self.id}` says what it needs, and `depute send` gives it a follow-up."
            )

    def require_idle(self, *, or_queued: bool = False) -> None:
        if self.is_driven and not (or_queued and lease.is_queued(self.journal, self.id)):
            raise UsageError(
                f"{self.id} is already being driven by another process. Watch it with `depute log {self.id} --follow`."
            )


def _notes_on_edits(status: Status, folder: Path) -> Iterator[str]:
    run, files = status.run, DocumentFiles(folder.parents[2])
    if run.state in ("done", "failed") and not is_untouched(folder / REQUIREMENT):
        yield f"{REQUIREMENT} has an edit that is not built. `depute revise {run.id}` takes it."
    if edited := files.edited(run.id):
        yield (
            f"You have edited {listed(edited)}. Only an answer at a plan gate takes edits to the plan and its tasks. "
            f'At any other time, ask for a change with `depute revise {run.id} "..."`.'
        )
    if kept := files.set_aside_in(run.id):
        yield f"Edits that depute did not take are kept in {files.folder}, as {listed(kept)}."


def documents_of(run: RunRecord, location: Location) -> Path | None:
    """The folder of a work's documents. On a cluster, each host writes its own copy."""
    if location.cluster and run.kind == "work":
        return folder_of(location.root, run.id)
    recorded = run.summary.documents
    return folder_of(location.checkout(Path(recorded).parents[2]), run.id) if recorded else None
