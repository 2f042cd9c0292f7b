"""Records a person's request for a revision. The caller then drives the work, which drafts the revision."""

from dataclasses import replace
from pathlib import Path

from depute.errors import UsageError
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.records import Gate, normalize_id, number_of
from depute.journal.store import Journal
from depute.pipeline import preflight
from depute.pipeline.documents import requirement_file
from depute.pipeline.documents.paths import REQUIREMENT, folder_of
from depute.pipeline.documents.requirement_file import note_taken
from depute.pipeline.revisions import criteria
from depute.pipeline.state import events
from depute.pipeline.state.progress import Progress
from depute.pipeline.state.request import Request
from depute.pipeline.state.revision import Ask
from depute.pipeline.state.role_results import Requirement
from depute.runtime import gates
from depute.runtime.reporting.status import Status
from depute.workspace.branches.branch import Branch
from depute.workspace.location import Location

_AFTER_THE_SPECIFIER = ("planner", "reviewer", "auditor")


def edit_in(path: Path, progress: Progress) -> Requirement | None:
    """The person's edit of Requirement.md, compared with the version that depute last wrote there."""
    shown = progress.shown_requirement
    edit = requirement_file.edit_of(path, shown) if shown else None
    if edit and (problems := criteria.problems(progress, edit)):
        raise UsageError(f"{path}: {'; '.join(problems)}.")
    return edit


class RevisionRequester:
    """Builds and records an `Ask`, from a sentence, an edited requirement or an overturned decision."""

    def __init__(self, journal: Journal, run: str, request: Request, location: Location) -> None:
        self._journal = journal
        self._run = run
        self._request = request
        self._progress = Progress.of(journal, run)
        self._branch = Branch.of(location, run)
        self._file = folder_of(request.root, run) / REQUIREMENT

    async def revise(self, words: str, auto: bool) -> Ask:
        """The ask for a revision from a sentence, an edited Requirement.md, or both."""
        if words:
            preflight.check_request(words, [])
        elif not edit_in(self._file, self._progress):
            raise UsageError(f'Say what should change, as in `depute revise {self._run} "..."`, or edit {self._file}.')
        ask = await self._so_far(auto)
        return replace(ask, words=[*ask.words, words], needs_specifier=True, needs_planner=True) if words else ask

    async def overturn(self, decision: str, choice: str, auto: bool, *, literal: bool = False) -> Ask:
        gate = self._decision(decision)
        assert gate.decision and gate.answer and gate.question.thread
        chosen = gates.choice(gate, choice, literal=literal).chosen
        ask = await self._so_far(auto)
        if chosen.casefold() == gate.answer.chosen.casefold():
            raise UsageError(f'{gate.decision} is "{gate.answer.chosen}" already, so there is nothing to overturn.')
        is_for_all = gate.question.task is None
        is_early = (
            is_for_all and self._journal.thread(self._run, gate.question.thread).agent not in _AFTER_THE_SPECIFIER
        )
        return replace(
            ask,
            overturned=ask.overturned | {gate.decision: chosen},
            needs_specifier=ask.needs_specifier or is_early or ask.requirement is None,
            needs_planner=ask.needs_planner or is_for_all,
        )

    def record(self, ask: Ask) -> None:
        with changing(self._journal, self._run) as change:
            lease.require_idle(change.connection, self._run)
            change.keep_gates([])  # A gate that is still needed will be opened again.
            self._progress.record(change, events.RevisionAsked(ask=ask))
            change.set_state("paused", "A revision has been asked for.")
        if self._branch.cluster_remote:
            note_taken(self._file, change.seq)

    async def _so_far(self, auto: bool) -> Ask:
        """The ask as it stands before this request: any undecided revision, and any edit of the file."""
        progress, revisions = self._progress, self._progress.revisions
        if self._request.is_pull or (progress.requirement is None and not progress.delivery.is_ready_to_merge):
            raise UsageError(f"{self._run} has no requirement of its own to revise. Start another with `depute work`.")
        run = Status.of(self._journal, self._run).run
        last_gate = max((number_of(gate.id) for gate in self._journal.gates(self._run)), default=0)
        ask = revisions.pending or Ask(progress.requirement, run.state, run.reason, last_gate)
        if revisions.draft:
            ask = replace(ask, requirement=revisions.draft.requirement, applied=len(ask.words), needs_specifier=False)
        if edit := edit_in(self._file, progress):
            ask = replace(ask, requirement=edit, needs_planner=True)
        if base := await self._merged_into():
            await self._branch.share(base)
        return replace(ask, auto=auto, base=base)

    async def _merged_into(self) -> str:
        """The user's latest commit, if they have merged the work into the branch that it began on."""
        git, last = self._branch.git, self._progress.last_commit
        # People delete a branch once it is merged, so it may have to be made again.
        await self._branch.create(last or self._request.base)
        if self._request.destination or not last:
            return ""
        is_home = await git("branch", "--show-current") == self._request.started_on != ""
        holds_it = await git.is_ancestor(await self._branch.tip(), "HEAD")
        return await git("rev-parse", "HEAD") if is_home and holds_it else ""

    def _decision(self, name: str) -> Gate:
        made = {gate.decision: gate for gate in self._journal.gates(self._run) if gate.state != "withdrawn"}
        gate = made.get(normalize_id(name, "D"))
        if gate is None:
            known = ", ".join(filter(None, made)) or "none"
            raise UsageError(f'{self._run} has no decision "{name}". Its decisions: {known}.')
        if gate.answer is None:
            raise UsageError(f"{gate.decision} is still open. Answer it with `depute answer {self._run} CHOICE`.")
        if gate.question.thread is None:
            raise UsageError(
                f"{gate.decision} was about how to go on, and no code rests on it. "
                f"`depute retry {self._run} TASK` takes a task up again, and `depute revise` changes what was built."
            )
        task = self._progress.tasks.get(gate.question.task or "")
        if task and task.resolves:
            raise UsageError(f"{gate.decision} settled a merge, which can't be made again. Use `depute revise`.")
        if task and (task.retiring or (task.state == "removed" and not task.skipped)):
            raise UsageError(f"{gate.decision} was made for {task.task.id}, which has been removed.")
        return gate
