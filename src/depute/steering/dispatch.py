"""What differs between a work and any other run, for the commands that serve both."""

import asyncio
import sys
from dataclasses import replace

from depute import demo
from depute.errors import DeputeError, Paused, UsageError
from depute.jobs import start
from depute.jobs.spec import FlowJob
from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.records import Answer, Gate, Json
from depute.journal.scope import digest
from depute.pipeline import start as works
from depute.pipeline.documents import requirement_file
from depute.runtime import gates
from depute.runtime.driver import Driver
from depute.steering.run_ref import RunRef
from depute.workspace.branches.branch import Branch


def driver(target: RunRef, *, reload: bool = False) -> Driver:
    if target.kind == "batch":
        from depute.pipeline.issues import start_batch

        return start_batch.resume(target.journal, target.id, target.location, reload=reload)
    if demo.serve_again(target.journal, target.id, target.location):
        print(demo.NOTICE, file=sys.stderr)
    _recognise_documents(target)
    resume = works.resume if target.kind == "work" else start.resume
    return resume(target.journal, target.id, target.location, reload=reload)


def is_over(target: RunRef) -> bool:
    """A script that is done may have been edited since, and so have more to do."""
    if target.status.run.state != "done":
        return False
    return target.kind != "job" or not isinstance(start.spec_of(target.journal, target.id).job, FlowJob)


def can_drive(target: RunRef) -> bool:
    """Not a script that lives in a program of the user's."""
    return target.kind != "job" or not start.spec_of(target.journal, target.id).is_held_by_program


def refresh(target: RunRef) -> None:
    if target.kind == "work":
        works.documents(target.journal, target.id, target.location).refresh()
    elif target.kind == "job" and (results := start.results_of(target.journal, target.id, target.location)):
        results.refresh()


def catch_up(target: RunRef) -> None:
    """With the commits and documents of a run that other hosts have driven."""
    _recognise_documents(target)
    if target.location.cluster:
        refresh(target)
        try:
            asyncio.run(Branch.of(target.location, target.id).fetch())
        except Paused as obstacle:
            raise DeputeError(str(obstacle)) from None


def edit_at(target: RunRef, gate: Gate) -> Json | None:
    """The version of the requirement that an answer would take along, from Requirement.md."""
    return _with_edit(target, gate, Answer()).edit


def stamp(edit: Json | None) -> str:
    return digest(edit) if edit else ""


def record(target: RunRef, gate: Gate, answer: Answer, seen: str | None = None) -> None:
    """A way in that shows the requirement itself gives `seen`, so that no edit is approved unseen."""
    _recognise_documents(target)
    answer = _with_edit(target, gate, answer)
    if answer.approved and seen not in (None, stamp(answer.edit)):
        raise UsageError("Requirement.md has changed since it was shown to you. Read it again, and then answer.")
    edits = (
        works.plan_edits(target.journal, target.id, target.location, gate, answer) if target.kind == "work" else None
    )
    if edits:
        answer = replace(answer, plan_edits=edits.for_the_planner(gate))
    seq = target.journal.last_seq(target.id)
    gates.record(target.journal, target.id, gate, answer)
    if edits:
        with changing(target.journal, target.id) as change:
            change.add_event(Noted(text=edits.set_aside()))
    if answer.edit and target.location.cluster:
        requirement_file.note_taken(works.requirement_path(target.journal, target.id, target.location), seq)


def _recognise_documents(target: RunRef) -> None:
    if target.kind == "work":
        works.documents(target.journal, target.id, target.location).recognise()


def _with_edit(target: RunRef, gate: Gate, answer: Answer) -> Answer:
    if target.kind != "work":
        return answer
    if target.location.cluster:
        refresh(target)  # Or an outdated Requirement.md would pass for an edit.
    return works.with_edit(target.journal, target.id, target.location, gate, answer)
