"""Chooses by a run's kind (work, job or batch) how to resume it, refresh its files and record an answer."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from depute import demo
from depute.errors import DeputeError, Paused, UsageError
from depute.jobs.spec import FlowJob, JobSpec
from depute.jobs.start import refresh_results, resume_job, spec_of
from depute.journal.changes import changing
from depute.journal.events import Noted
from depute.journal.records import Answer, Gate, Json, RunKind
from depute.journal.scope import digest
from depute.journal.store import Journal
from depute.pipeline import stored_work
from depute.pipeline.documents import requirement_file
from depute.pipeline.issues.start_batch import resume_batch
from depute.pipeline.start import resume_work
from depute.runtime import gates
from depute.runtime.driver import Driver
from depute.runtime.host import LOCAL, Host
from depute.steering.run_ref import RunRef
from depute.workspace.branches.branch import Branch
from depute.workspace.location import Location


class _Resume(Protocol):
    """The signature of the functions that return the driver of an existing run."""

    def __call__(self, journal: Journal, run: str, location: Location, *, reload: bool, host: Host) -> Driver: ...


_RESUME: dict[RunKind, _Resume] = {"work": resume_work, "job": resume_job, "batch": resume_batch}

_REFRESH: dict[RunKind, Callable[[Journal, str, Location], None]] = {
    "work": stored_work.refresh_documents,
    "job": refresh_results,
    "batch": lambda *_: None,
}


def driver(target: RunRef, *, reload: bool = False, host: Host = LOCAL) -> Driver:
    """The driver that carries an existing run on. Raises `UsageError` if the run's engines can't be used here."""
    if demo.serve_again(target.journal, target.id, target.location):
        print(demo.NOTICE, file=sys.stderr)
    _record_missing_hashes(target)
    return _RESUME[target.kind](target.journal, target.id, target.location, reload=reload, host=host)


def refresh(target: RunRef) -> None:
    """Rewrite the run's files from the journal: a work's documents, or a map's results."""
    _REFRESH[target.kind](target.journal, target.id, target.location)


def is_over(target: RunRef) -> bool:
    """Whether resuming the run would do nothing. A finished script may have been edited, and so have more to do."""
    spec = _job_spec(target)
    return target.journal.run(target.id).state == "done" and not (spec and isinstance(spec.job, FlowJob))


def can_drive(target: RunRef) -> bool:
    """Whether a command can drive the run. A script that a program passed to `depute.run` needs that program."""
    spec = _job_spec(target)
    return not (spec and spec.is_held_by_program)


def _job_spec(target: RunRef) -> JobSpec | None:
    return spec_of(target.journal, target.id) if target.kind == "job" else None


def catch_up(target: RunRef) -> None:
    """Fetch the commits and rewrite the documents of a run that other hosts have driven."""
    _record_missing_hashes(target)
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
    """Record an answer with the person's edits. If `seen` is given, refuse to approve any edit but that one."""
    _record_missing_hashes(target)
    answer = _with_edit(target, gate, answer)
    if answer.approved and seen not in (None, stamp(answer.edit)):
        raise UsageError("Requirement.md has changed since it was shown to you. Read it again, and then answer.")
    edits = (
        stored_work.plan_edits(target.journal, target.id, target.location, gate, answer)
        if target.kind == "work"
        else None
    )
    if edits:
        answer = replace(answer, plan_edits=edits.for_the_planner(gate))
    seq = target.journal.last_seq(target.id)
    gates.record(target.journal, target.id, gate, answer)
    if edits:
        with changing(target.journal, target.id) as change:
            change.add_event(Noted(text=edits.set_aside()))
    if answer.edit and target.location.cluster:
        requirement_file.note_taken(stored_work.requirement_path(target.journal, target.id, target.location), seq)


def _record_missing_hashes(target: RunRef) -> None:
    if target.kind == "work":
        stored_work.documents(target.journal, target.id, target.location).record_missing_hashes()


def _with_edit(target: RunRef, gate: Gate, answer: Answer) -> Answer:
    if target.kind != "work":
        return answer
    if target.location.cluster:
        refresh(target)  # Otherwise an outdated Requirement.md would be taken for an edit.
    return stored_work.with_edit(target.journal, target.id, target.location, gate, answer)
