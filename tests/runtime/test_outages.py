import socket
import threading

import pytest

from depute.testing import Failure

from support.project import wait_for
from support.roles import build_part, task, team


def failing_first(*failures):
    left = list(failures)
    return lambda request: left.pop(0) if left else build_part(request)


@pytest.mark.parametrize(
    "failure",
    [Failure(429), Failure(529), Failure(500), Failure(0)],
    ids=lambda f: f.status,
)
def test_an_outage_is_waited_out_and_spends_no_attempt(project, failure):
    project.prepare(team(task(1), builder=failing_first(failure)))
    outcome = project.auto()
    assert outcome.attempts == {"TASK-01": 1}
    assert outcome.json["usage"]["requests"] == 5
    assert [event["provider"] for event in project.events() if event["type"] == "provider_paused"] == ["scripted"]


def test_threads_that_wait_for_a_provider_are_shown_as_queued(project):
    project.prepare(team(task(1), builder=failing_first(Failure(429, retry_after=3600))))
    driver = project.start("work", "Add the parts.", "--auto")
    wait_for(lambda: "is paused until" in driver.stderr)

    wait_for(lambda: project.depute("threads", "WORK-01", "--json").json["threads"][-1]["state"] == "queued")
    assert len(project.model.seen("builder")) == 1


def test_a_server_that_is_too_slow_for_a_reply_is_not_asked_for_ever(project):
    over = threading.Event()
    project.prepare(team(builder=lambda _: over.wait(60) and "Too late."))
    settings = project.root / "depute.toml"
    settings.write_text(settings.read_text().replace("base_url", "timeout = 0.5\nbase_url"))

    paused = project.auto("--quick", expect=3)
    over.set()

    assert "timeout = 0.5 under [providers.scripted]" in paused.json["reason"]
    assert len(project.model.requests) == 3


def test_an_address_that_never_answers_pauses_the_run_until_it_is_mended(project):
    project.prepare(team(task(1)))
    settings = project.root / "depute.toml"
    right = settings.read_text()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        wrong = f"http://127.0.0.1:{closed.getsockname()[1]}"
        settings.write_text(right.replace(project.model.url, wrong))
        assert f"cannot connect to {wrong}" in project.auto(expect=3).json["reason"]

    settings.write_text(right)
    assert project.depute("resume", "WORK-01", "--reload", "--json").json["verified"] is True
