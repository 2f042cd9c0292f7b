"""Writes a work's folder of documents from the journal. Deleted documents are made again."""

import re
from functools import partial
from pathlib import Path

from depute.journal import events as journal_events
from depute.journal.store import Journal
from depute.pipeline.documents import activity_log, requirement_file
from depute.pipeline.documents.files import DocumentFiles
from depute.pipeline.documents.paths import REQUIREMENT, folder_of
from depute.pipeline.documents.templating import render
from depute.pipeline.state import events
from depute.pipeline.state.progress import TRANSCRIPT, Progress
from depute.pipeline.state.task import TaskProgress
from depute.text import timestamp

_REVISIONS = (events.RevisionDrafted, events.RevisionApproved, events.RevisionDropped)


class Documents:
    """Keeps one work's documents in step with its events."""

    def __init__(self, journal: Journal, run: str, root: Path) -> None:
        self._journal = journal
        self._run = run
        self._root = root
        self._files = DocumentFiles(root)
        self._progress = Progress()
        self._activity = ""
        self._seen = 0

    def record_missing_hashes(self) -> None:
        """Record the hashes of documents that have none.

        Call it before adding events, while they still match the journal.
        """
        if folder_of(self._root, self._run).is_dir() and not self._files.knows(self._run):
            self.refresh()

    def refresh(self) -> None:
        """Write what the events since the last call have changed."""
        records = self._journal.events(self._run, after=self._seen, without=TRANSCRIPT)
        if not records:
            return
        self._seen = records[-1].seq
        new = [events.decode(record) for record in records]
        changed: dict[str, TaskProgress] = {}
        for record, event in zip(records, new, strict=True):
            changed |= {each.task.id: each for each in self._progress.apply(event, record.time)}
            self._activity += activity_log.line(event, record.time)
        self._save("activity.log", self._activity)
        for each in changed.values():
            if each.attempts:
                self._render(f"{each.task.id}_result.md", "result", each=each)
        kinds = {kind.type for kind in (events.RequirementDrafted, events.RequirementApproved, *_REVISIONS)}
        self._write_requirement(max((record.seq for record in records if record.type in kinds), default=0))
        self._write_overviews(new)

    def _write_overviews(self, new: list[journal_events.Event]) -> None:
        def any_is(*kinds: type[journal_events.Event]) -> bool:
            return any(isinstance(event, kinds) for event in new)

        plans = (events.PlanDrafted, events.PlanApproved, events.FixesPlanned, *_REVISIONS)
        if any_is(events.RevisionApproved):
            self._render("REVISIONS.md", "revisions", approved=self._progress.revisions.approved)
        if any_is(*plans):
            self._write_tasks()
        if any_is(*plans, events.TaskLanded, events.TaskFailed, journal_events.RunChanged):
            self._write_plan()
        if self._progress.review.latest and any_is(events.Reviewed, events.FindingsWaived, events.TaskLanded):
            self._write_review()
        if any_is(
            journal_events.GateOpened,
            journal_events.GateAnswered,
            journal_events.DecisionOverturned,
            journal_events.RunChanged,
        ):
            self._write_decisions()
        if any_is(journal_events.RunChanged, events.RequirementApproved):
            write_work_list(self._journal, self._files)

    def _write_requirement(self, changed: int) -> None:
        requirement, path = self._progress.shown_requirement, folder_of(self._root, self._run) / REQUIREMENT
        if requirement is None or (path.exists() and not changed):
            return
        requirement_file.bring_up_to_date(self._root, self._run, requirement, changed)

    def _write_plan(self) -> None:
        for name, content in _plan_document(self._run, self._progress).items():
            self._save(name, content)

    def _write_tasks(self) -> None:
        current = _task_documents(self._run, self._progress)
        for name, content in current.items():
            self._save(name, content)
        for path in list(folder_of(self._root, self._run).iterdir()):
            is_outdated = path.name not in current and path.stem not in self._progress.tasks
            # This task was only in a draft that was rejected.
            if is_outdated and re.fullmatch(r"TASK-\d+\.md", path.name):
                self._files.remove(f"{self._run}/{path.name}")

    def _write_review(self) -> None:
        record = self._progress.review
        self._render("REVIEW.md", "review", record=record)
        for each in record.having("todo", "waived"):
            self._render(f"TODO/{each.id}.md", "todo", each=each, record=record)
        for name in record.void:
            self._files.remove(f"{self._run}/TODO/{name}.md")

    def _write_decisions(self) -> None:
        gates = [gate for gate in self._journal.gates(self._run) if gate.decision and gate.state != "withdrawn"]
        self._render("DECISIONS.md", "decisions", gates=gates)

    def _render(self, name: str, template: str, **values: object) -> None:
        self._save(name, render(f"documents/{template}", run=self._run, **values))

    def _save(self, name: str, content: str) -> None:
        self._files.write(f"{self._run}/{name}", content)


def plan_documents(run: str, progress: Progress) -> dict[str, str]:
    """The text of PLAN.md and of each task's document, by name."""
    return _plan_document(run, progress) | _task_documents(run, progress)


def write_work_list(journal: Journal, files: DocumentFiles) -> None:
    works = [run for run in journal.runs() if run.kind == "work"]
    files.write(
        "WORK-LIST.md", render("documents/works", works=works, timestamp=partial(timestamp, precision="seconds"))
    )


def _plan_document(run: str, progress: Progress) -> dict[str, str]:
    plan = progress.shown_draft or progress.plan
    return {"PLAN.md": render("documents/plan", run=run, plan=plan, progress=progress)} if plan else {}


def _task_documents(run: str, progress: Progress) -> dict[str, str]:
    plan, requirement = progress.shown_draft or progress.plan, progress.shown_requirement
    if not (plan and requirement):
        return {}
    documents = {}
    for task in plan.tasks:
        criteria = [criterion for criterion in requirement.criteria if criterion.id in task.criteria]
        documents[f"{task.id}.md"] = render("documents/task", run=run, task=task, criteria=criteria)
    return documents
