"""Whatever fails, the work finishes, no commit is doubled, and a stale worker changes nothing."""

import json
import signal
import threading
import time

import pytest

from depute.testing import turns

from support.project import BRANCH, wait_for
from support.roles import BUILT, build_part, task, team, write, write_part

pytestmark = pytest.mark.cluster


class Trap:
    """Holds up the first request for TASK-02, and gives it a wrong file to write once it is let go."""

    def __init__(self):
        self.sprung, self.released = threading.Event(), threading.Event()

    def builder(self, request):
        if request.task == "TASK-02" and not self.sprung.is_set():
            self.sprung.set()
            self.released.wait(180)
            return write("stale.txt")
        return build_part(request)

    def builder_with_a_file(self, request):
        """Is held up only once it has written its part, and then goes on as it should."""
        if request.turn == 1:
            self.builder(request)
        return build_part(request)


def started(cluster, project, builder, workers):
    cluster.prepare(team(task(1), task(2, after=[1]), task(3, after=[2]), builder=builder), heartbeat=8)
    cluster.start_workers(workers)
    return project.start("work", "Add the parts.", "--auto", "--json")


def assert_finished(cluster, project, watching):
    assert watching.wait(240) == 0, watching.stderr
    assert json.loads(watching.stdout)["verified"] is True
    landed = project.git("log", "--format=%(trailers:key=Depute-Task,valueonly)", f"main..{BRANCH}").split()
    assert landed == ["TASK-03", "TASK-02", "TASK-01"]
    assert project.files() == {"depute.toml", "greeting.txt", "part-1.txt", "part-2.txt", "part-3.txt"}
    assert project.git("ls-remote", "origin", BRANCH).split()[0] == project.git("rev-parse", BRANCH)


def test_a_worker_that_is_killed_in_mid_task_is_replaced(cluster, project):
    trap = Trap()
    watching = started(cluster, project, trap.builder, workers=1)
    wait_for(trap.sprung.is_set, 120)

    cluster.workers[0].kill()
    trap.released.set()
    assert project.status().json["state"] == "running"
    assert "already being driven" in project.depute("revise", "WORK-01", "More.", expect=2).stderr
    cluster.start_workers(1)

    assert_finished(cluster, project, watching)
    assert cluster.takers()["TASK-02/1"][:2] == cluster.workers


def test_a_worker_that_is_stopped_hands_its_builders_files_on(cluster, project):
    trap = Trap()
    watching = started(cluster, project, trap.builder_with_a_file, workers=1)
    wait_for(trap.sprung.is_set, 120)

    cluster.workers[0].signal(signal.SIGTERM)
    assert cluster.workers[0].wait() == 0
    trap.released.set()
    cluster.start_workers(1)

    assert_finished(cluster, project, watching)
    assert set(project.status().attempts.values()) == {1}


def test_a_worker_that_is_frozen_past_its_lease_is_refused_when_it_wakes(cluster, project):
    trap, woken = Trap(), threading.Event()

    def builder(request):
        if request.task == "TASK-03":
            woken.wait(180)  # So that the run is still under way when the stale worker wakes.
        return trap.builder(request)

    watching = started(cluster, project, builder, workers=1)
    wait_for(trap.sprung.is_set, 120)
    stale = cluster.workers[0]
    stale.signal(signal.SIGSTOP)
    trap.released.set()
    cluster.start_workers(1)
    wait_for(lambda: "TASK-03/1" in cluster.takers(), 180)

    stale.signal(signal.SIGCONT)
    wait_for(lambda: "WORK-01 left" in stale.stderr and "TASK-02/1 left" in stale.stderr, 120)
    woken.set()

    assert_finished(cluster, project, watching)
    assert "stale.txt" not in json.dumps([event.data for event in cluster.journal.events("WORK-01")])


def test_postgresql_and_temporal_may_each_be_restarted(cluster, project, postgres_server, temporal):
    restarted = set()

    def builder(request):
        if request.task not in restarted:
            restarted.add(request.task)
            if request.task == "TASK-01":
                postgres_server.restart()
            if request.task == "TASK-02":
                temporal.stop()
                temporal.start()
        return turns(write_part(request), BUILT)(request)

    assert_finished(cluster, project, started(cluster, project, builder, workers=2))


def test_builders_keep_their_files_while_postgresql_is_down_for_longer_than_a_heartbeat(
    cluster, project, postgres_server
):
    trap = Trap()
    watching = started(cluster, project, trap.builder_with_a_file, workers=2)
    wait_for(trap.sprung.is_set, 120)
    postgres_server.stop()
    try:
        trap.released.set()
        wait_for(lambda: any("left: The journal" in each.stderr for each in cluster.workers))
        time.sleep(10)
    finally:
        postgres_server.start()

    assert_finished(cluster, project, watching)
    assert set(project.status().attempts.values()) == {1}
    assert "TASK-03 landed" in watching.stderr


def test_a_branch_that_is_deleted_on_the_remote_is_put_back_with_all_that_had_landed(cluster, project):
    trap = Trap()

    def builder(request):
        if request.task == "TASK-02" and not trap.sprung.is_set():
            trap.builder(request)
        return build_part(request)

    watching = started(cluster, project, builder, workers=1)
    wait_for(trap.sprung.is_set, 120)
    project.git("push", "--quiet", "origin", f":{BRANCH}")
    trap.released.set()
    assert (watching.wait(), "has been deleted" in watching.stderr) == (3, True)

    cluster.workers[0].kill()
    cluster.start_workers(1)
    outdated = ["-C", str(project.scratch / "worker-2" / "project"), "branch", BRANCH, "main"]
    project.git(*outdated)

    assert_finished(cluster, project, project.start("resume", "WORK-01", "--json"))
