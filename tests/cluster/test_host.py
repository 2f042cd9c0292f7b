import asyncio

import pytest

from depute.cluster.host import WorkerHost
from depute.journal import claims, lease
from depute.journal.changes import changing, create_run
from depute.journal.database import JournalError
from depute.journal.store import Journal
from depute.journal.summary import ControlState
from depute.runtime.slots import SharedSlots


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path)
    create_run(journal, "work", "A title", {"request": {}})
    yield journal
    journal.database.close()


def take(journal, given):
    """As the worker to which Temporal has given this run."""
    with changing(journal, "WORK-01") as change:
        return WorkerHost(given, None).take_lease(change)


def test_an_orchestrate_takes_over_its_own_works_and_leaves_those_that_another_drives(journal):
    first = take(journal, "RUN-01")
    assert take(journal, "RUN-01").token > first.token
    with pytest.raises(lease.Busy):
        take(journal, "RUN-02")

    with changing(journal, "WORK-01") as change:
        change.update(ControlState, submission="on its own")
    take(journal, "WORK-01")

    with pytest.raises(lease.Busy):
        take(journal, "RUN-01")


def test_a_slot_that_was_freed_while_the_journal_was_down_is_free_once_it_is_back(journal, monkeypatch):
    with changing(journal, "WORK-01") as change:
        mine, theirs = (lease.acquire(change.connection, name) for name in ("WORK-01", "WORK-01/row/1"))

    def down():
        raise JournalError

    async def free_and_take():
        slots = SharedSlots(journal, mine, "threads", 1)
        await slots.acquire()
        with monkeypatch.context() as patch:
            patch.setattr(journal.database, "transaction", down)
            slots.release()
        assert not claims.claim(journal, "threads", theirs, 1, limit=1)
        await asyncio.wait_for(SharedSlots(journal, theirs, "threads", 1).acquire(), 30)

    asyncio.run(free_and_take())
