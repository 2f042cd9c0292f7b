"""Access to an existing work for the commands that read or steer it without driving it."""

from dataclasses import replace
from pathlib import Path

from depute.config import Settings
from depute.errors import UsageError
from depute.journal.records import Answer, Gate
from depute.journal.store import Journal
from depute.pipeline import new_project
from depute.pipeline.checks.merge_checks import MergeChecks, commands_for, settings_for
from depute.pipeline.documents.paths import REQUIREMENT, folder_of, is_untouched
from depute.pipeline.documents.plan_edits import PlanEdits
from depute.pipeline.documents.writer import Documents
from depute.pipeline.revisions.requester import RevisionRequester, edit_in
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.pipeline.tasks.recovery import TaskRecovery
from depute.runtime.startup.pinned import RunConfig
from depute.workspace import trusted_settings
from depute.workspace.location import Location
from depute.workspace.worktrees.pool import Pool


def with_edit(journal: Journal, run: str, location: Location, gate: Gate, answer: Answer) -> Answer:
    """The answer, carrying the person's edit of Requirement.md if they made one."""
    if gate.question.kind not in ("requirement", "plan"):
        return answer
    path = requirement_path(journal, run, location)
    if is_untouched(path):
        return answer
    progress = Progress.of(journal, run)
    is_revising = progress.revisions.pending is not None
    edit = None if is_revising and not answer.approved else edit_in(path, progress)
    if edit and progress.plan and not is_revising:
        raise UsageError(
            f"{path} has been edited, but building has begun on the approved requirement. "
            f"`depute revise {run}` takes the edit. To go on without it, move the file away."
        )
    return replace(answer, edit=edit.model_dump(mode="json")) if edit else answer


def plan_edits(journal: Journal, run: str, location: Location, gate: Gate, answer: Answer) -> PlanEdits | None:
    """The person's edits to the plan's documents, unless the answer drops the revision that they are about."""
    if gate.question.kind != "plan" or (gate.question.revision and not answer.approved):
        return None
    edits = PlanEdits.of(request_of(journal, run, location).root, run, Progress.of(journal, run))
    return edits if edits.diffs else None


def requirement_path(journal: Journal, run: str, location: Location) -> Path:
    return folder_of(request_of(journal, run, location).root, run) / REQUIREMENT


def task_recovery(journal: Journal, run: str, location: Location) -> TaskRecovery:
    home = replace(location, root=request_of(journal, run, location).root)
    return TaskRecovery(journal, run, home, _pinned_settings(journal, run, home))


def merge_checks(journal: Journal, run: str, location: Location) -> MergeChecks:
    """For a merge into the checkout at `location`."""
    asked = request_of(journal, run, location)
    home = replace(location, root=asked.root)
    settings = _pinned_settings(journal, run, home)
    if not asked.no_checks:
        settings = settings_for(settings, trusted_settings.load(location, "checks", "workspace"))
    return MergeChecks(
        Pool(home, f"{run}-merge", settings, keeps_warm=True), settings, commands_for(asked, Progress.of(journal, run))
    )


def revision_requester(journal: Journal, run: str, location: Location) -> RevisionRequester:
    return RevisionRequester(journal, run, request_of(journal, run, location), location)


def documents(journal: Journal, run: str, location: Location) -> Documents:
    return Documents(journal, run, request_of(journal, run, location).root)


def refresh_documents(journal: Journal, run: str, location: Location) -> None:
    documents(journal, run, location).refresh()


def request_of(journal: Journal, run: str, location: Location) -> Request:
    asked = Request.of(journal, run)
    return asked.model_copy(update={"root": location.checkout(asked.root)})


def _pinned_settings(journal: Journal, run: str, home: Location) -> Settings:
    settings, plan = RunConfig.resumed(journal, run, home).settings, Progress.of(journal, run).plan
    return new_project.with_plan_checks(settings, plan) if plan else settings
