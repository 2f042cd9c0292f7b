"""Stopping, watching and carrying on a work from other processes."""

import json
import re
import signal
import threading

import pytest

from depute.testing import turns

from support.launching.races import approve_as_the_driver_parks
from support.project import wait_for
from support.roles import BUILT, quick, task, team, write


@pytest.fixture
def held(project, model):
    """A driver whose builder has written a file, and gets its next reply when `held.release` is set."""
    release = threading.Event()

    def builder(request):
        if request.turn:
            release.wait(60)
        return turns(write("part-1.txt"), BUILT)(request)

    project.prepare(team(builder=builder))
    driver = project.start("work", "Add it.", *quick())
    driver.release = release
    wait_for(lambda: len(model.seen("builder")) == 2)
    yield driver
    release.set()


def resumes_without_repeating_itself(project):
    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}
    assert [request.turn for request in project.model.seen("builder")] == [0, 1, 1]
    assert "part-1.txt" in project.files()


def test_ctrl_c_stops_cleanly_and_says_how_to_resume(project, held):
    held.signal(signal.SIGINT)

    assert held.wait() == 3
    assert "Traceback" not in held.stderr
    assert held.stdout.endswith("Next:\n  depute resume WORK-01\n")
    held.release.set()
    resumes_without_repeating_itself(project)


def test_cancel_stops_a_live_driver_and_keeps_its_work(project, held):
    assert project.depute("cancel", "WORK-01", "--json").json["state"] == "cancelled"

    assert held.wait() == 1
    assert "part-1.txt" in project.files("refs/depute/WORK-01/TASK-01/attempt-1")
    held.release.set()
    resumes_without_repeating_itself(project)


def test_live_run_can_be_watched_but_not_driven_or_merged_by_a_second_process(project, held):
    status = project.status()
    assert (status.json["state"], status.tasks) == ("running", {"TASK-01": "running"})
    for command in ("resume", "merge"):
        assert "already being driven" in project.depute(command, "WORK-01", expect=2).stderr
    follower = project.start("log", "WORK-01", "--follow", "--json")
    wait_for(lambda: follower.stdout)

    held.release.set()

    assert (held.wait(), follower.wait()) == (0, 0)
    assert [json.loads(line) for line in follower.stdout.splitlines()] == project.events()
    assert "\x1b" not in held.stdout + held.stderr
    assert "TASK-01 attempt 1: verifier" in held.stderr
    assert "Landed: 1 commit on depute/WORK-01, verified.\nSpent: 3 requests" in held.stdout
    assert held.stdout.endswith("  depute merge WORK-01\n  depute verify WORK-01\n")


def test_cancel_of_a_parked_work_closes_its_gate_and_resume_opens_it_again(project, model):
    project.prepare(team(task(1)))
    assert "depute approve WORK-01" in project.depute("work", "Add the parts.", expect=3).stdout

    assert project.depute("cancel", "WORK-01", "--json").gates == []

    assert "no open gate" in project.depute("approve", "WORK-01", expect=2).stderr
    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["requirement"]
    assert project.depute("approve", "WORK-01", "--no-run", "--json").json["state"] == "paused"
    assert len(model.requests) == 1


def test_two_resumes_at_once_do_the_work_once(project, model):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01", "--no-run")

    rivals = [project.start("resume", "WORK-01") for _ in range(2)]

    assert min(rival.wait() for rival in rivals) == 0
    assert ["Traceback" in rival.stderr for rival in rivals] == [False, False]
    assert (len(model.seen("builder")), len(model.seen("verifier")), project.commits()) == (2, 1, 1)


def test_status_and_log_read_a_finished_work(project):
    project.prepare(team())
    assert project.depute("status", "--json").json == {"runs": []}
    done = project.auto(*quick())

    assert project.status().json == done.json
    assert project.depute("status").stdout.startswith("WORK-01 done  Add the parts.")
    assert "WORK-09" in project.depute("status", "WORK-09", expect=2).stderr
    numbers = [event["seq"] for event in project.events()]
    assert numbers == sorted(set(numbers))
    own = project.events("WORK-01", "--thread", "T-1")
    assert {event["thread"] for event in own} == {"T-1"}
    assert next(event["name"] for event in own if event["type"] == "tool_result") == "Write"
    assert "Task: TASK-01" in project.depute("log", "WORK-01", "--thread", "T-2").stdout
    assert "T-9" in project.depute("log", "WORK-01", "--thread", "T-9", expect=2).stderr


def test_driver_that_is_answered_as_it_parks_keeps_the_run_so_that_no_cancel_is_overruled(project):
    project.prepare(team(task(1)))

    project.depute("work", "Add the parts.", before=approve_as_the_driver_parks)

    assert [event["state"] for event in project.events() if event["type"] == "run_changed"] == ["running", "done"]


def test_cancel_of_a_finished_work_says_that_it_did_nothing(project):
    project.prepare(team())
    project.auto(*quick())
    assert "already done" in project.depute("cancel", "WORK-01").stderr


def test_times_in_json_are_all_of_one_form(project):
    project.prepare(team())
    (task,) = project.auto(*quick()).json["tasks"]
    thread = project.depute("threads", "WORK-01", "--json").json["threads"][0]

    times = [project.events()[0]["time"], task["started"], thread["started"], thread["ended"], task["ended"]]

    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", each) for each in times)
    assert times == sorted(times)
