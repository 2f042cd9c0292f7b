from support.project import CHECKS
from support.roles import build_part, task, team


def limited(project, requests):
    project.prepare(team(task(1), task(2), task(3)), settings=f"{CHECKS}[limits]\nrequests = {requests}\n")


def test_parallel_tasks_stop_exactly_at_the_request_limit_and_go_on_when_it_is_raised(project):
    limited(project, 6)
    assert project.auto(expect=3).gates == ["budget"]
    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["budget"]
    assert len(project.model.requests) == 6

    done = project.depute("approve", "WORK-01", "--json")

    assert set(done.attempts.values()) == {1}
    assert done.json["usage"]["requests"] == len(project.model.requests) == 11


def test_limits_are_read_afresh_and_a_gate_that_is_no_longer_needed_goes(project):
    limited(project, 3)
    project.auto(expect=3)
    project.configure('[checks]\ntest = "false"\n[limits]\nrequests = 50\n')

    done = project.depute("resume", "WORK-01", "--json")

    assert done.gates == []
    assert "Depute-Check: ! grep" in project.git("log", "-1", "depute/WORK-01")


def test_refusing_more_budget_cancels_and_a_resume_asks_again(project):
    limited(project, 3)
    project.auto(expect=3)
    assert project.depute("reject", "WORK-01", "--note", "Enough.", "--json", expect=1).json["state"] == "cancelled"
    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["budget"]
    assert len(project.model.requests) == 3


def test_the_cost_limit_opens_a_gate_and_budget_raises_it(project):
    project.prepare(team(task(1)), api="openai-responses")
    project.model.script["gpt-6.1-sol"] = build_part
    settings = project.root / "depute.toml"
    settings.write_text(settings.read_text().replace("scripted:builder", "scripted:gpt-6.1-sol"))

    parked = project.auto("--budget", "0.00001", expect=3)
    assert parked.gates == ["budget"]
    assert "--budget" in parked.json["gates"][0]["summary"]
    assert len(project.model.seen("gpt-6.1-sol")) == 1

    assert project.depute("resume", "WORK-01", "--budget", "5", "--json").attempts == {"TASK-01": 1}
