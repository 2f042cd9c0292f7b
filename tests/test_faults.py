"""A full disk, a locked or damaged journal, a deleted worktree: each is explained, and nothing recorded is lost."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from depute.testing import turns

from support.launching.faults import file_size_limit, short_lock_wait
from support.project import BRANCH
from support.roles import BUILT, ask, build_part, quick, task, team, write


def journal_of(project):
    return project.root / ".git" / "depute" / "journal.db"


def delete_builders_worktree(project):
    (folder,) = (path.parent for path in Path(project.env["HOME"]).rglob("early.txt"))
    shutil.rmtree(folder)


@pytest.mark.parametrize("kilobytes", [400, 800, 1200])
def test_work_that_fills_the_disk_stops_with_advice_and_resumes(project, model, kilobytes):
    project.prepare(team(task(1), task(2, [1])))

    stopped = project.start("work", "Add the parts.", "--auto", before=file_size_limit(kilobytes * 1024))

    assert stopped.wait() in (1, 3)  # There may or may not be room left to record the pause.
    assert "If the disk is full, free some space" in stopped.stdout + stopped.stderr
    assert "depute resume WORK-01" in stopped.stdout + stopped.stderr
    recorded = project.events()
    done = project.depute("resume", "WORK-01", "--json")
    assert (done.json["verified"], done.attempts) == (True, {"TASK-01": 1, "TASK-02": 1})
    assert project.events()[: len(recorded)] == recorded
    assert len(model.requests) <= done.json["usage"]["requests"] + 1


def test_checkout_that_fills_the_disk_pauses_with_advice_and_resumes(project):
    project.prepare(team(), {"greeting.txt": "hello\n", "big": "\0" * 6_000_000})

    paused = project.depute("work", "Add it.", *quick(), "--json", expect=3, before=file_size_limit(5_000_000))

    assert "Free some disk space" in paused.json["reason"]
    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}


def test_journal_that_another_program_locks_stops_the_work_until_it_lets_go(project, model):
    holders = []

    def builder(request):
        if not holders:
            holders.append(sqlite3.connect(journal_of(project), isolation_level=None, check_same_thread=False))
            holders[0].execute("BEGIN IMMEDIATE")
        return build_part(request)

    project.prepare(team(builder=builder))

    stopped = project.depute("work", "Add it.", *quick(), expect=1, before=short_lock_wait)

    assert "has been locked by another program" in stopped.stderr
    assert project.status().json["state"] == "paused"
    holders[0].close()
    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}


def test_damaged_journal_is_named_and_left_alone_and_the_work_in_git_survives_it(project):
    project.prepare(team())
    project.auto(*quick())
    journal, refs = journal_of(project), project.git("for-each-ref")
    with closing(sqlite3.connect(journal)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = journal.read_bytes()
    damages = [
        b"\xff" * 100 + whole[100:],
        whole[: len(whole) // 2],
        whole[:8192] + random.Random(1).randbytes(len(whole) - 8192),
        whole.replace(b'"verified": ', b'"verified"; '),
        whole.replace(b'"verified": ', b'"verified"\xff '),
    ]

    for damaged in damages:
        journal.write_bytes(damaged)
        for command in (["status", "WORK-01"], ["resume", "WORK-01"]):
            assert f"{journal} is damaged" in project.depute(*command, expect=1).stderr
        assert journal.read_bytes() == damaged

    project.depute("gc")
    assert project.git("for-each-ref") == refs
    journal.parent.rename(project.scratch / "aside")
    assert project.auto(*quick()).json["id"] == "WORK-02"


@pytest.mark.parametrize("then", [[], [write("late.txt")]], ids=["and stays gone", "and a tool makes it again"])
def test_worktree_deleted_under_its_builder_pauses_and_keeps_what_was_saved(project, then):
    deleted = []

    def builder(request):
        if request.attempt == 2:
            return turns(write("late.txt"), BUILT)(request)
        if len(request.outputs) == 2 and not deleted:
            deleted.append(delete_builders_worktree(project))
        return turns(write("early.txt"), ask(), *then, BUILT)(request)

    project.prepare(team(builder=builder))
    project.depute("work", "Add it.", "--quick", "--verify", "test -f late.txt", expect=3)

    paused = project.depute("answer", "WORK-01", "1", "--json", expect=3)

    assert "was deleted while in use" in paused.json["reason"]
    project.depute("resume", "WORK-01")
    assert project.git("diff", "--name-status", "main", BRANCH).split() == ["A", "early.txt", "A", "late.txt"]
