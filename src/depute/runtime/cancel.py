"""Stopping a run, or one thread with all that it started. The work so far is kept."""

import time
from contextlib import suppress

from depute.errors import DeputeError, UsageError
from depute.journal import lease
from depute.journal.changes import changing
from depute.journal.events import ThreadEnded
from depute.journal.records import ENDED
from depute.journal.store import Journal
from depute.runtime.ending import ON_REQUEST, Ending, pause_works_of, record_ending
from depute.runtime.parallel import POLL_SECONDS

PATIENCE = 30
"""Seconds to wait for a driver to obey."""


def cancel_run(journal: Journal, run: str) -> None:
    """Cancel a run, and wait for its driver to stop if it has one. `resume` can take the run up again."""
    deadline = time.monotonic() + PATIENCE
    while True:
        with changing(journal, run) as change:
            if journal.run(run).state in ENDED:
                return
            change.set_run(cancelling=True)
            with suppress(lease.Busy):
                lease.require_idle(change.connection, run)
                record_ending(change, Ending("cancelled", ON_REQUEST))
                break
        if time.monotonic() > deadline:
            raise DeputeError(f"{run} was told to stop, and its driver has not yet. Check with `depute status {run}`.")
        time.sleep(POLL_SECONDS)
    pause_works_of(journal, run)


def cancel_thread(journal: Journal, run: str, thread: str) -> list[str]:
    """End a thread and its descendants, and return their ids. The thread's parent is told, and carries on."""
    with changing(journal, run) as change:
        top = journal.thread(run, thread)
        if top.state in ENDED:
            raise UsageError(f"{top.id} is already {top.state}.")
        subtree = {top.id: top}
        for each in journal.threads(run):  # A parent always comes before its children.
            if each.parent in subtree:
                subtree[each.id] = each
        unfinished = [each for each in subtree.values() if each.state not in ENDED]
        for each in unfinished:
            ended = ThreadEnded(state="cancelled", receiver=each.parent or "depute", reason="the user cancelled it")
            change.add_event(ended, each.id)
            change.set_thread(each.id, state="cancelled", ended=change.now)
        change.keep_gates([gate.id for gate in journal.gates(run, "open") if gate.question.thread not in subtree])
    return [each.id for each in unfinished]
