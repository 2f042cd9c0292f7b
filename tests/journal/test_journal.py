import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import update

from depute.errors import UsageError
from depute.journal import claims, lease, schema
from depute.journal.changes import changing, create_run
from depute.journal.database import JournalError
from depute.journal.events import Noted
from depute.journal.records import Answer, Question
from depute.journal.scope import Scope
from depute.journal.store import Journal
from depute.journal.writer import Writer

from support.servers import postgres

ON_A_FILE = pytest.mark.parametrize("address", ["sqlite"], indirect=True)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.cluster)])
def address(request, tmp_path):
    return tmp_path if request.param == "sqlite" else request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def journal(address):
    journal = Journal(address)
    create_run(journal, "work", "A title", {"request": {}})
    yield journal
    journal.database.close()


def acquire(journal):
    with changing(journal, "WORK-01") as change:
        return lease.acquire(change.connection, "WORK-01")


def set_holder(journal, **values):
    with journal.database.transaction() as connection:
        connection.execute(update(schema.leases).values(values))


@pytest.mark.cluster
def test_a_journal_works_through_pgbouncer(postgres_server):
    with postgres.pooled(postgres_server.new_database()) as address:
        journals = [Journal(address), Journal(address)]
        for number in range(12):  # A client would prepare a statement at its sixth use.
            create_run(journals[number % 2], "work", f"Number {number}", {"request": {}})
        assert [each.run("WORK-12").title for each in journals] == ["Number 11"] * 2
        for each in journals:
            each.database.close()


def test_the_migrations_make_the_schema_that_the_code_uses(journal):
    with journal.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@ON_A_FILE
def test_commits_are_synced_through_a_write_ahead_log(journal):
    with journal.database.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


@ON_A_FILE
def test_a_journal_from_a_newer_depute_is_refused_untouched(journal, tmp_path):
    with journal.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '99'")
    journal.database.close()
    before = journal.database.path.read_bytes()

    with pytest.raises(UsageError, match=r"format 99.*Upgrade depute"):
        Journal(tmp_path)
    assert journal.database.path.read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "journal.db").write_bytes(b"not a database" * 100)
    with pytest.raises(JournalError, match=r"journal\.db.*not a database"):
        Journal(tmp_path)
    assert (tmp_path / "journal.db").read_bytes() == b"not a database" * 100


def test_runs_started_at_once_on_a_new_journal_get_their_own_numbers(address):
    with ThreadPoolExecutor(6) as pool:
        ids = pool.map(lambda _: create_run(Journal(address), "work", "", {"request": {}}), range(6))
    assert sorted(ids) == [f"WORK-0{n}" for n in range(1, 7)]


@pytest.mark.parametrize("typed", ["WORK-01", "work-1", "Work01", " WORK-001 "])
def test_an_id_is_found_however_it_is_typed(journal, typed):
    assert journal.run(typed).id == "WORK-01"


def test_the_first_answer_to_a_gate_wins(journal, address):
    with changing(journal, "WORK-01") as change:
        gate = change.open_gate("key", Question("decision", "Which?", ["a", "b"]))

    def answer(chosen):
        with changing(Journal(address), "WORK-01") as change:
            return chosen if change.answer_gate(gate.id, Answer(chosen=chosen)) else None

    with ThreadPoolExecutor(4) as pool:
        winners = list(filter(None, pool.map(answer, "abcd")))
    assert winners == [journal.gate("WORK-01", "key").answer.chosen]
    assert [(event.seq, event.type) for event in journal.events("WORK-01")] == [
        (1, "gate_opened"),
        (2, "gate_answered"),
    ]


def test_a_live_local_holder_keeps_its_lease_even_past_its_expiry(journal):
    acquire(journal)
    set_holder(journal, expires=1)
    with pytest.raises(lease.Busy):
        acquire(journal)


def test_a_dead_local_holder_is_replaced_at_once(journal):
    first = acquire(journal)
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    set_holder(journal, pid=ended.pid)
    assert acquire(journal).token == first.token + 1


def test_a_later_process_with_the_holders_id_is_not_the_holder(journal):
    acquire(journal)
    set_holder(journal, born=1)
    assert not lease.is_held(journal, "WORK-01")


def test_a_remote_holder_is_replaced_only_when_its_lease_expires_and_is_then_fenced_off(journal):
    stale = acquire(journal)
    set_holder(journal, host="elsewhere")
    with pytest.raises(lease.Busy, match="elsewhere"):
        acquire(journal)
    set_holder(journal, expires=1)
    acquire(journal)

    async def write():
        await Writer(journal, "WORK-01", stale).write(lambda change: change.add_event(Noted(text="stale")))

    with pytest.raises(lease.LeaseLost):
        asyncio.run(write())
    assert journal.events("WORK-01") == []


def test_writes_that_come_together_share_one_commit_and_keep_their_order(journal):
    writer = Writer(journal, "WORK-01", acquire(journal))

    async def write():
        await asyncio.gather(*(writer.write(lambda c, n=n: c.add_event(Noted(text=str(n)))) for n in range(50)))

    asyncio.run(write())
    events = journal.events("WORK-01")
    assert [event.data["text"] for event in events] == [str(n) for n in range(50)]
    assert len({event.time for event in events}) == 1


def test_reading_goes_on_while_another_writes(journal):
    with changing(journal, "WORK-01") as change:
        change.set_run(title="uncommitted")
        assert journal.run("WORK-01").title == "A title"


def test_the_first_result_of_a_step_stands(journal):
    for value, first in [("mine", None), ("theirs", ("mine",))]:
        with changing(journal, "WORK-01") as change:
            assert change.add_step("key", "name", value) == first


def test_a_nul_in_text_is_stored(journal):
    with changing(journal, "WORK-01") as change:
        change.set_state("paused", "a\0b")
    assert journal.run("WORK-01").reason[::2] == "ab"
    assert journal.events("WORK-01")[0].data["reason"] == "a\0b"
    assert [row.state for row in journal.event_fields("WORK-01", ["run_changed"], ["state"])] == ["paused"]


def test_a_steps_key_does_not_depend_on_its_position():
    old, new = Scope(), Scope()
    before = [old.child("build", 1).key, old.child("build", 1).key, old.child("build", 2).key]
    new.child("added in an upgrade")
    second = new.child("build", 2).key
    assert [new.child("build", 1).key, new.child("build", 1).key, second] == before
    assert len(set(before)) == 3


@pytest.mark.parametrize("fate", [{"expires": 0}, {"expires": 1}, {"born": 1}, {"token": 9}], ids=str)
def test_claims_share_a_limit_until_their_holder_lets_go_freezes_dies_or_is_replaced(journal, fate):
    first = acquire(journal)
    with changing(journal, "WORK-01") as change:
        second = lease.acquire(change.connection, "WORK-01/TASK-01/1")
    assert claims.claim(journal, "threads", first, 2, limit=3)
    assert claims.claim(journal, "threads", second, 1, limit=3)
    assert not claims.claim(journal, "threads", second, 2, limit=3)
    assert claims.claim(journal, "checks", second, 3, limit=3)

    with journal.database.transaction() as connection:
        connection.execute(update(schema.leases).filter_by(resource="WORK-01").values(fate))

    assert claims.claim(journal, "threads", second, 3, limit=3)
