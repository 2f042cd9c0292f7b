"""What a release has stored opens, whole, in every later one. `record.py` adds a folder. Never change one."""

from pathlib import Path

import pytest

from depute.journal.schema import FORMAT

from support.stored import restore

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def stored(request, project):
    restore(project, request.param)
    return project


def test_every_format_has_a_folder():
    assert {folder.name for folder in FOLDERS} == {f"format_{number}" for number in range(1, int(FORMAT) + 1)}


def test_a_work_that_was_parked_at_a_question_is_opened_and_finished(stored, model):
    parked = stored.status()
    assert parked.tasks == {"TASK-01": "done", "TASK-02": "waiting", "TASK-03": "pending"}
    assert parked.gates == ["decision"]
    assert len(stored.events()) > 20

    done = stored.depute("answer", "WORK-01", "2", "--json")

    assert (done.json["verified"], stored.commits(), set(done.attempts.values())) == (True, 3, {1})
    assert stored.show("part-2.txt") == "written before the question"
    assert {request.task for request in model.requests} == {"TASK-02", "TASK-03", None}
    assert not model.seen("specifier") and not model.seen("planner")
    stored.depute("verify", "WORK-01", "--yes")


def test_a_work_that_was_parked_at_its_plan_is_built_to_that_plan(stored, model):
    built = stored.depute("approve", "WORK-02", "--json", expect=3)

    assert built.tasks == {"TASK-01": "done", "TASK-02": "waiting", "TASK-03": "pending"}
    assert not model.seen("specifier") and not model.seen("planner")


def test_an_agent_a_script_and_a_map_go_on_from_their_gates_and_repeat_nothing(stored, model):
    assert "Touched." in stored.depute("approve", "RUN-01", "--json").json["result"]
    assert (stored.root / "confirmed").exists()
    assert stored.depute("answer", "RUN-02", "yes", "--json").json["result"] == "Did the filing, yes"
    assert stored.depute("resume", "RUN-03", "--json").json["rows"] == {"total": 2, "done": 2, "failed": 0}

    assert [request.model for request in model.requests] == ["worker", "lead", "clerk"]
