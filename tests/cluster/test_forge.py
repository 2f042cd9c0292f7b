"""Issues and pull requests, worked on by a cluster whose remote is not the forge."""

import threading

import pytest

from depute.testing import turns

from support.issues import builder, hosted_project
from support.project import wait_for
from support.roles import BUILT, write

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("forge_kind", ["github"])]


@pytest.fixture
def host(cluster, project, publish, forge_settings):
    def host(limits="", **roles):
        project.git("remote", "rename", "origin", "hub")
        settings = cluster.settings.replace("origin", str(cluster.remote))
        more = f"require_ci = false\n[limits]\n{limits}\n{settings}heartbeat = 8\n"
        hosted = hosted_project(project, publish, forge_settings, more, **roles)
        project.git("push", "--quiet", "hub", "main")
        return hosted

    return host


@pytest.fixture
def start_worker(cluster, project):
    return lambda: cluster.start_workers(1, slots=2, origin=project.git("remote", "get-url", "origin"))


def test_orchestrate_keeps_to_its_submitters_budget_and_goes_on_from_another_worker(
    cluster, project, model, host, start_worker
):
    hosted = host("requests = 3")
    for name in "ab":
        hosted.maintainer.open_issue(f"Add {name}", f"Write {name}.txt.")
    start_worker()
    settings = (project.root / "depute.toml").read_text()
    project.write({"depute.toml": settings.replace("requests = 3", "requests = 11")})

    assert project.depute("orchestrate", "1", "2", "--auto", "--json", expect=3).gates == ["budget"]
    assert len(model.requests) == 11
    cluster.workers[0].kill()
    start_worker()
    project.write({"depute.toml": settings.replace("requests = 3", "requests = 100")})

    assert [row["state"] for row in project.depute("resume", "RUN-01", "--json").json["issues"]] == ["done", "done"]
    assert len(hosted.pulls()) == 2


def test_cancelling_an_orchestrate_whose_worker_has_died_stops_its_works(cluster, project, host, start_worker):
    building, released = threading.Event(), threading.Event()

    def held_up(request):
        building.set()
        released.wait(60)
        return builder(request)

    host(builder=held_up).maintainer.open_issue("Add a", "Write a.txt.")
    start_worker()
    project.start("orchestrate", "1", "--auto")
    wait_for(building.is_set)
    cluster.workers[0].kill()
    released.set()

    assert project.depute("cancel", "RUN-01", "--json").json["state"] == "cancelled"
    assert project.status().json["reason"] == "RUN-01 has stopped."


def test_a_persons_pull_request_is_remediated(project, host, start_worker):
    hosted = host(builder=turns(write("CHANGES"), BUILT))
    hosted.maintainer.push("topic", {"a.txt": "mine\n"})
    hosted.maintainer.open_pull("topic")
    start_worker()

    project.depute("work-on", "--remediate", "1", "--auto", "--merge")

    assert hosted.pull(1).state == "merged"
