"""What differs between kinds of run, for the commands that serve them all."""

from depute.cli.target import Target
from depute.journal.records import Answer, Gate
from depute.pipeline import works
from depute.runtime import gates
from depute.runtime.driver import Driver


def driver(target: Target, *, reload: bool = False) -> Driver:
    return works.resume(target.journal, target.id, target.location, reload=reload)


def refresh(target: Target) -> None:
    works.documents(target.journal, target.id, target.location).refresh()


def record(target: Target, gate: Gate, answer: Answer) -> None:
    complete = works.with_edit(target.journal, target.id, target.location, gate, answer)
    gates.record(target.journal, target.id, gate, complete)
