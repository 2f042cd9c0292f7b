"""A work that a release has left midway through a procedure is finished, and no answered request is made again."""

from pathlib import Path

import pytest

from support import parked
from support.calc import DOUBLE, MENDED
from support.issues import read
from support.project import BRANCH
from support.stored import restore

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("format_*")), ids=lambda f: f.name),
]


def asked(model):
    """The role, the task or domain, and the turn of each request. Sorted, because threads run side by side."""
    return sorted((request.model, request.task or request.domain, request.turn) for request in model.requests)


def landed(project):
    return project.git("log", "--reverse", "--format=%(trailers:key=Depute-Task,valueonly)", f"main..{BRANCH}").split()


def test_a_fix_round_goes_on_from_its_builders_question_and_is_reviewed_again(project, model, folder):
    restore(project, folder / "fix_round", parked.FIX_ROUND)
    assert project.status().tasks == {"TASK-01": "done", "TASK-02": "waiting"}

    done = project.depute("answer", "WORK-01", "yes", "--json")

    assert (done.json["verified"], landed(project), set(done.attempts.values())) == (True, ["TASK-01", "TASK-02"], {1})
    assert "abs" not in project.show("double.py")
    assert "double(-4), -8" in project.show("test_double_more.py")
    assert asked(model) == [
        ("builder", "TASK-02", 2),
        ("builder", "TASK-02", 3),
        ("reviewer", "correctness and security", 0),
        ("verifier", "TASK-02", 0),
    ]
    assert all("+    return 2 * a\n" in request.text for request in model.seen("reviewer"))
    project.depute("verify", "WORK-01", "--yes")


def test_an_edit_that_awaited_a_ruling_lands_when_it_is_allowed(project, model, folder):
    restore(project, folder / "ruling_asked", parked.RULING)
    assert "its edit of test_calc.py" in project.status().json["gates"][0]["summary"]

    done = project.depute("approve", "WORK-01", "--json")

    assert (done.json["verified"], landed(project), done.attempts) == (True, ["TASK-01"], {"TASK-01": 1})
    assert "which the user allowed" in done.json["notes"][0]
    assert DOUBLE in project.show("test_calc.py")
    assert asked(model) == [("verifier", "TASK-01", 0)]


def test_an_edit_that_awaited_a_ruling_does_not_land_when_it_is_refused(project, model, folder):
    restore(project, folder / "ruling_asked", parked.RULING)

    spent = project.depute("reject", "WORK-01", "--note", "Leave that test.", "--json", expect=3)

    assert "has not landed" in spent.json["gates"][0]["summary"]
    assert (landed(project), asked(model)) == ([], [])


def test_a_ruling_that_was_given_is_not_asked_for_again(project, model, folder):
    restore(project, folder / "ruling_given", parked.RULING_AND_DOUBT)
    assert [gate["summary"] for gate in project.status().json["gates"]] == [parked.DOUBT]

    done = project.depute("answer", "WORK-01", "yes", "--json")

    assert (done.json["verified"], landed(project), done.attempts) == (True, ["TASK-01"], {"TASK-01": 1})
    assert "which the user allowed" in done.json["notes"][0]
    assert (project.show("calc.py"), len(done.json["decisions"])) == (MENDED.strip(), 2)
    assert asked(model) == [("verifier", "TASK-01", 1)]


def assert_revised(project, done):
    assert (done.json["verified"], done.json["revision"]) == (True, 2)
    assert done.attempts == {"TASK-01": 1, "TASK-02": 2, "TASK-03": 1}
    assert sorted(landed(project)) == ["TASK-01", "TASK-02", "TASK-02", "TASK-03"]
    assert "3 * int(a)" in project.show("triple.py")
    assert "triple('4'), 12" in project.show("test_triple_more.py")
    project.depute("verify", "WORK-01", "--yes")


def test_a_revision_that_was_parked_at_its_gate_is_built_as_it_was_drafted(project, model, folder):
    restore(project, folder / "revision_gate", parked.REVISION)
    (gate,) = project.status().json["gates"]
    assert gate["impact"] == {"kept": ["TASK-01"], "redone": ["TASK-02"], "added": ["TASK-03"], "removed": []}

    project.depute("approve", "WORK-01", expect=3)
    done = project.depute("answer", "WORK-01", "yes", "--json")

    assert_revised(project, done)
    assert asked(model) == [
        *[("builder", "TASK-02", turn) for turn in range(4)],
        *[("builder", "TASK-03", turn) for turn in range(2)],
        ("verifier", "TASK-02", 0),
        ("verifier", "TASK-03", 0),
    ]


def test_a_revision_that_was_parked_in_its_rebuild_goes_on_from_there(project, model, folder):
    restore(project, folder / "revision_rebuild", parked.REVISION)
    assert project.status().tasks == {"TASK-01": "done", "TASK-02": "waiting", "TASK-03": "done"}

    done = project.depute("answer", "WORK-01", "yes", "--json")

    assert_revised(project, done)
    assert asked(model) == [("builder", "TASK-02", 2), ("builder", "TASK-02", 3), ("verifier", "TASK-02", 0)]


def test_a_batch_that_was_half_recorded_is_not_landed_again(project, model, folder):
    restore(project, folder / "half_landed", parked.BATCH)
    tip, commits = project.git("rev-parse", BRANCH), project.git("rev-list", f"main..{BRANCH}").split()
    assert (len(commits), list(project.status().tasks.values()).count("done")) == (3, 1)

    done = project.depute("resume", "WORK-01", "--json")

    assert (done.json["verified"], project.git("rev-parse", BRANCH), asked(model)) == (True, tip, [])
    assert done.attempts == {"TASK-01": 1, "TASK-02": 1, "TASK-03": 1}
    assert sorted(task["commit"] for task in done.json["tasks"]) == sorted(commits)
    project.depute("verify", "WORK-01", "--yes")


def test_a_task_that_its_verifier_had_passed_lands_on_that_verdict(project, model, folder):
    restore(project, folder / "passed_uncommitted", parked.ONE_TASK)
    assert landed(project) == []

    done = project.depute("resume", "WORK-01", "--json")

    assert (done.json["verified"], landed(project), done.attempts) == (True, ["TASK-01"], {"TASK-01": 1})
    assert asked(model) == []
    project.depute("verify", "WORK-01", "--yes")


@pytest.mark.forge
@pytest.mark.parametrize("forge_kind", ["github"])
@pytest.mark.parametrize("command", ["resume WORK-01", "work-on 1 --auto --merge"])
def test_a_pull_request_that_awaited_ci_is_merged_and_nothing_is_posted_twice(project, model, folder, publish, command):
    hosted = restore(project, folder / "awaiting_ci", parked.ISSUE, publish)
    head = hosted.pull(2).head
    hosted.status(head, "success")

    done = project.depute(*command.split(), "--json")

    assert (done.json["id"], done.json["verified"], asked(model)) == ("WORK-01", True, [])
    assert [(pull.state, pull.head) for pull in hosted.pulls()] == [("merged", head)]
    assert (hosted.issue(1).state, hosted.issue(1).labels) == ("closed", {"depute:merged"})
    assert (len(hosted.comments(1)), len(hosted.comments(2))) == (1, 1)
    assert "2 * a" in read(hosted, "double.py")
