"""Telling and showing a work's agents more: messages, attachments, and stepping in while it runs."""

import re
import threading

import pytest

from depute.testing import Failure, ToolCall, turns

from support.pictures import PNG, has_picture
from support.project import CHECKS, wait_for
from support.roles import BUILT, bash, build_part, builders, pass_all, task, team, write

BREAKS = turns(write("greeting.txt", "bye\n"), BUILT)


def held(go, then=build_part):
    return lambda request: go.wait(60) and then(request)


def test_a_message_reaches_only_its_task_and_stays_for_later_attempts_and_the_verifier(project, model):
    go = threading.Event()
    second_try = held(go, lambda request: (turns(bash("true"), BUILT) if request.attempt == 1 else build_part)(request))
    project.prepare(team(task(1), task(2), builder=builders(TASK_01=second_try, TASK_02=held(go))))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: len(model.seen("builder")) == 2)

    project.depute("send", "WORK-01", "FOR-ONE", "--task", "task-1")
    project.depute("send", "WORK-01", "FOR-ALL")
    go.set()

    assert driver.wait() == 0
    later = [*model.seen("builder", "TASK-01")[1:], *model.seen("verifier", "TASK-01")]
    assert {(each.text.count("FOR-ONE"), each.text.count("FOR-ALL")) for each in later} == {(1, 1)}
    assert ("FOR-ONE" in (other := model.seen("verifier", "TASK-02")[0].text), "FOR-ALL" in other) == (False, True)
    assert "depute revise" in project.depute("send", "WORK-01", "Too late.", expect=2).stderr


@pytest.mark.parametrize(("verb", "code", "state"), [("retry", 0, "done"), ("skip", 4, "removed")])
def test_a_failed_task_is_retried_or_skipped_while_another_runs(project, verb, code, state):
    go = threading.Event()
    mends = turns(bash("git checkout HEAD greeting.txt; touch part-1.txt"), BUILT)
    script = builders(TASK_01=lambda request: (mends if "HINT" in request.text else BREAKS)(request), TASK_02=held(go))
    project.prepare(
        team(task(1), task(2), task(3, after=[1]), builder=script), settings=f"{CHECKS}[limits]\nattempts = 1"
    )
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: "TASK-01 failed" in driver.stderr + driver.stdout)

    project.depute(verb, "WORK-01", "TASK-01", *(["--note", "HINT"] if verb == "retry" else []))
    wait_for(lambda: project.status().tasks["TASK-03"] == "done")
    go.set()

    assert (driver.wait(), project.status().tasks["TASK-01"]) == (code, state)


def test_retry_with_a_note_works_after_cancel(project, model):
    go = threading.Event()
    project.prepare(
        team(task(1), builder=lambda request: (build_part if "HINT" in request.text else held(go))(request))
    )
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: model.seen("builder"))
    project.depute("cancel", "WORK-01")
    driver.wait()
    go.set()

    assert project.depute("retry", "WORK-01", "--note", "HINT", "--json").json["verified"]
    assert "HINT" in model.seen("builder")[-1].text


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
def test_attachments_reach_the_specifier_and_a_verifier_can_read_the_picture(project, model, tmp_path, api):
    def verifier(request):
        return (
            pass_all(request)
            if request.turn
            else ToolCall("Read", file_path=re.search(r"bug.png: (\S+)", request.text)[1])
        )

    (tmp_path / "bug.png").write_bytes(PNG)
    (tmp_path / "log.txt").write_bytes("\ufeffLOGGED\r\n".encode())
    project.prepare(team(task(1), verifier=verifier), api=api)
    project.auto("--attach", str(tmp_path / "bug.png"), "--attach", str(tmp_path / "log.txt"))

    assert has_picture(model.seen("specifier")[0])
    assert "LOGGED" in model.seen("specifier")[0].text
    assert list(map(has_picture, model.seen("verifier"))) == [False, True]


def test_a_model_that_refuses_pictures_goes_on_without_them(project, tmp_path):
    (tmp_path / "bug.png").write_bytes(PNG)
    script = team(task(1))
    blind = script["specifier"]
    project.prepare(
        script | {"specifier": lambda r: Failure(400, "image_url is not supported") if has_picture(r) else blind(r)}
    )
    assert project.auto("--attach", str(tmp_path / "bug.png")).json["verified"]


def test_a_file_that_no_model_could_take_is_refused(project, tmp_path):
    project.prepare(team(task(1)))
    (tmp_path / "a.zip").write_bytes(b"PK\x03\x04\x00\xff\xfe")
    for name, said in (("a.zip", "neither UTF-8 text nor"), ("none.txt", "none.txt"), (".", str(tmp_path))):
        assert said in project.auto("--attach", str(tmp_path / name), expect=2).stderr


def test_a_request_that_names_a_file_that_no_agent_can_see_gets_a_warning(project, tmp_path):
    project.prepare(team(task(1)))
    project.write({"my notes.md": ""})
    (outside := tmp_path / "spec.md").touch()
    shown = project.depute("work", f'Follow "my notes.md" and {outside}, in greeting.txt and new.txt.', expect=3)
    assert f"names my notes.md, {outside}, which no agent" in " ".join((shown.stdout + shown.stderr).split()).replace(
        " and /", ", /"
    )
