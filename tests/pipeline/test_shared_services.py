"""Parallel tasks whose tests need the same server."""

import pytest

from support.project import wait_for
from support.roles import build_part, task, team
from support.servers import postgres

TASKS = [task(number) for number in range(1, 5)]

# A task's run keeps its database until four exist at once, so two that shared a name could not both pass.
DATABASE_TESTS = """
set -e
sql() { psql --no-psqlrc --no-align --tuples-only --command "$1" "${2:-postgres}"; }
sql "create database $DB_NAME"
sql "create table parts (name text)" "$DB_NAME"
while ls part-* && test "$(sql "select count(*) from pg_roles where rolname = 'met'")" = 0; do
    test "$(sql "select count(*) from pg_database where datname like 'test_%'")" -lt 4 || sql "create role met" || true
    sleep 0.2
done
sql "drop database $DB_NAME"
"""


def together(model):
    """Builders who all begin before any of them ends."""

    def builder(request):
        wait_for(lambda: all(model.seen("builder", each["id"]) for each in TASKS))
        return build_part(request)

    return builder


@pytest.mark.sandbox
def test_four_tasks_whose_tests_share_one_postgresql_land_at_the_first_attempt(project, model):
    with postgres.server() as server:
        port = server.port
        settings = f"""
            sandbox = "required"
            [limits]
            attempts = 1
            [checks]
            test = {{ run = "PATH={postgres.programs()}:$PATH sh database.sh", timeout = 60 }}
            [workspace]
            env = {{ DB_NAME = "test_${{DEPUTE_SLOT}}", PGHOST = "127.0.0.1", PGPORT = "{port}", PGUSER = "tests" }}
        """
        project.prepare(team(*TASKS, builder=together(model)), {"database.sh": DATABASE_TESTS}, settings)

        done = project.auto()

    assert (list(done.attempts.values()), project.commits()) == ([1] * 4, 4)
    assert done.json["verified"] and not any("flaky" in note for note in done.json["notes"])


def test_parallel_checks_of_one_keeps_checks_apart(project, model, tmp_path):
    log = tmp_path / "log"
    settings = f'[limits]\nparallel_checks = 1\n[checks]\ntest = "echo in >> {log}; sleep 0.2; echo out >> {log}"'
    project.prepare(team(*TASKS, builder=together(model)), settings=settings)

    project.auto()

    marks = log.read_text().split()
    assert len(marks) > 2 * len(TASKS)
    assert marks == ["in", "out"] * (len(marks) // 2)
