from pathlib import Path

import pytest

from depute.testing import turns

from support.project import BRANCH
from support.roles import BUILT, build_part, builders, plan, quick, task, team, write

pytestmark = pytest.mark.thorough

SETTINGS = """
[limits]
attempts = 1
[checks]
test = "! grep -v hello greeting.txt"
[workspace]
setup = "touch installed"
copy = [".env"]
"""


def rude(request):
    greeting = "hello\n" if "Be polite." in request.text else "go away\n"
    return turns([write("greeting.txt", greeting), write("part-1.txt")], BUILT)(request)


@pytest.fixture
def night(project):
    project.prepare(team(task(1), task(2, [1]), task(3), builder=builders(TASK_01=rude)), settings=SETTINGS)
    project.write({".env": "SECRET=1\n"})


@pytest.fixture
def morning(night, project, model):
    assert project.auto(expect=1).tasks == {"TASK-01": "failed", "TASK-02": "blocked", "TASK-03": "done"}
    model.requests.clear()


def test_status_says_why_and_what_to_type_and_a_hint_revives_the_dependents(morning, project, model):
    shown = project.depute("status", "WORK-01").stdout
    for line in ("go away", 'retry WORK-01 --note "..."', "open WORK-01 TASK-01", "skip WORK-01 TASK-01"):
        assert f" {line}\n" in shown
    assert "needs TASK-01" in project.depute("retry", "WORK-01", "TASK-02", expect=2).stderr
    assert 'Did you mean "TASK-0' in project.depute("retry", "WORK-01", "TASK-09", expect=2).stderr
    project.depute("resume", "WORK-01", expect=1)
    assert model.requests == []

    project.depute("retry", "WORK-01", expect=1)
    done = project.depute("retry", "WORK-01", "--note", "Be polite.", "--json")

    assert (done.attempts, done.json["verified"]) == ({"TASK-01": 3, "TASK-02": 1, "TASK-03": 1}, True)
    assert "no failed task" in project.depute("retry", "WORK-01", expect=2).stderr


def test_persons_own_fix_is_checked_verified_and_landed_with_no_builder(morning, project, model):
    folder = Path(project.depute("open", "WORK-01", "1").stdout.strip())
    assert {"installed", ".env", "part-1.txt", "part-3.txt"} <= {path.name for path in folder.iterdir()}
    (folder / "mine.txt").touch()
    assert project.depute("open", "WORK-01", "task-01").stdout.strip() == str(folder)

    refused = project.depute("retry", "WORK-01", "TASK-01", "--from", str(folder), "--json", expect=1)
    assert refused.json["reason"].startswith('TASK-01 failed: in your own fix, the check "test" failed')
    (folder / "greeting.txt").write_text("hello, you\n")
    project.git("-C", str(folder), "commit", "--all", "--message", "Half of it")
    (folder / "part-1.txt").write_text("mine\n")
    project.depute("retry", "WORK-01", "TASK-01", "--from", str(folder))

    assert (project.show("greeting.txt"), project.show("part-1.txt"), project.commits()) == ("hello, you", "mine", 3)
    assert project.files() & {"installed", ".env", "mine.txt"} == {"mine.txt"}
    assert (model.seen("builder", "TASK-01"), len(model.seen("verifier", "TASK-01"))) == ([], 1)


def test_fix_may_come_from_the_users_own_checkout_and_from_no_other_folder(morning, project, tmp_path):
    project.write({"part-1.txt": "mine\n"})
    before = project.git("status", "--porcelain=v2")

    assert "not a checkout of this" in project.depute("retry", "WORK-01", "1", "--from", str(tmp_path), expect=2).stderr
    project.depute("retry", "WORK-01", "1", "--from", ".")

    assert (project.show("part-1.txt"), "part-3.txt" in project.files()) == ("mine", True)
    assert project.git("status", "--porcelain=v2") == before


def test_skip_goes_on_and_says_what_stays_unmet_until_the_task_is_tried_again(morning, project):
    skipped = project.depute("skip", "work1", "task-1", "--json", expect=4)

    assert [each["id"] for each in skipped.json["tasks"] if each["skipped"]] == ["TASK-01"]
    assert "AC-1: Part 1 exists." in skipped.stderr
    assert (skipped.tasks["TASK-02"], skipped.json["verified"]) == ("done", False)
    assert "nothing to skip" in project.depute("skip", "WORK-01", "TASK-02", expect=2).stderr

    again = project.depute("retry", "WORK-01", "TASK-01", "--note", "Be polite.", "--json")
    assert (again.json["verified"], again.json["notes"]) == (True, [])


@pytest.mark.parametrize(
    ("command", "state", "code"), [(["retry", "--note", "Be polite."], "done", 0), (["skip", "TASK-01"], "removed", 4)]
)
def test_commands_also_answer_the_question_of_a_gated_work(night, project, command, state, code):
    assert project.gated(expect=3).gates == ["decision"]

    noted = project.depute(command[0], "WORK-01", *command[1:], "--no-run", "--json")

    assert (noted.gates, noted.json["state"]) == ([], "paused")
    assert project.depute("resume", "WORK-01", "--json", expect=code).tasks["TASK-01"] == state


def test_work_that_was_aborted_at_a_task_can_be_retried(night, project):
    project.depute("work", "Add it.", *quick(), expect=3)
    project.depute("answer", "WORK-01", "abort", expect=1)

    assert project.depute("retry", "WORK-01", "--note", "Be polite.", "--json").tasks == {"TASK-01": "done"}


def test_retry_runs_a_failed_check_again_on_the_same_tree(project, tmp_path):
    needs_service = f'[limits]\nattempts = 1\n[checks]\ntest = "test ! -f part-1.txt -o -f {tmp_path}/up"'
    project.prepare(team(builder=build_part), settings=needs_service)
    project.auto(*quick(), expect=1)
    (tmp_path / "up").touch()

    assert project.depute("retry", "WORK-01", "--json").json["verified"] is True


def test_planner_that_failed_is_tried_again_with_the_note(project, model):
    def planner(request):
        return plan(task(1, [] if "No cycles." in request.text else [1]))

    project.prepare(team(task(1), planner=planner))
    project.auto(expect=1)

    project.depute("retry", "WORK-01", "--note", "No cycles.")

    assert (len(model.seen("specifier")), "Depute-Task" in project.git("log", "-1", BRANCH)) == (1, True)


def test_opened_folder_keeps_a_persons_ignored_file_whatever_is_done_with_the_work(morning, project):
    project.write({".git/info/exclude": "*.local\n"})
    folder = Path(project.depute("open", "WORK-01", "TASK-01").stdout.strip())
    (folder / "notes.local").write_text("mine")

    assert "notes.local" in project.depute("gc").stdout
    assert "Run: touch installed" in project.depute("open", "WORK-01", "TASK-01").stderr
    project.depute("retry", "WORK-01", "--no-run")
    project.depute("cancel", "WORK-01")
    project.depute("resume", "WORK-01", expect=1)
    folder.with_suffix(".json").write_text("{")
    assert project.depute("open", "WORK-01", "TASK-01").stdout.strip() != str(folder)
    project.depute("gc")

    assert (folder / "notes.local").read_text() == "mine"
