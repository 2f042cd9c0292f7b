"""The same commands, carried out by workers that share no disk."""

import csv
import threading
import time
from unittest.mock import ANY

import psycopg
import pytest

from depute.testing import turns

from support.project import BRANCH, CHECKS, Project, wait_for
from support.revising import builds_as_told, revising, reword
from support.roles import BUILT, ask, build_part, builders, number_of, requirement, task, team, write, write_part
from support.servers.postgres import free_port

pytestmark = pytest.mark.cluster


def test_three_workers_each_build_some_of_twelve_tasks_and_end_on_the_tree_of_a_local_run(cluster, project, model):
    tasks = [task(number, after=[number - 4] * (number > 4)) for number in range(1, 13)]
    three_at_once = threading.Barrier(3, timeout=60)

    def builder(request):
        if request.turn == 0 and number_of(request) in together:
            three_at_once.wait()
        return build_part(request)

    together = ()
    (project.scratch / "alone").mkdir()
    alone = Project(project.scratch / "alone", project.env, model)
    alone.prepare(team(*tasks, builder=builder))
    alone.auto()
    together = (1, 2, 3)
    cluster.prepare(team(*tasks, builder=builder), settings=f"{CHECKS}[limits]\nparallel = 3")
    cluster.start_workers(3)

    done = project.auto()

    def files(of):
        return [line for line in of.git("ls-tree", "-r", BRANCH).splitlines() if not line.endswith("depute.toml")]

    assert (done.json["verified"], done.json["usage"]["requests"], project.commits()) == (True, 38, 12)
    assert files(project) == files(alone)
    assert {worker for takers in cluster.takers().values() for worker in takers} == set(cluster.workers)
    assert not (project.root / ".git" / "depute" / "journal.db").exists()
    project.depute("merge", "WORK-01")


def test_gates_are_answered_from_any_host_and_a_parked_run_holds_no_worker(cluster, project, model):
    asking = turns(write("part-1.txt", "1\n"), ask(), BUILT)
    specifier = lambda request: requirement(["AC-1", "AC-2"] if "Two" in request.text else ["AC-1"])  # noqa: E731
    cluster.prepare(
        team(task(1), task(2), specifier=specifier, builder=builders(TASK_01=asking, TASK_02=builds_as_told))
    )
    cluster.start_workers(1)
    project.depute("work", "Add the parts.", expect=3)
    reword(project, "Part 1 exists.", "Part 1 is there.")
    project.depute("reject", "WORK-01", "--note", "Two", expect=3)
    assert "AC-2" in project.document("Requirement.md").read_text()
    project.depute("approve", "WORK-01", expect=3)
    assert project.depute("approve", "WORK-01", "--json", expect=3).tasks == {"TASK-01": "waiting", "TASK-02": "done"}

    cluster.workers[0].kill()
    cluster.start_workers(1)
    cluster.move_to("laptop")
    assert project.depute("answer", "WORK-01", "2", "--json").json["verified"] is True
    assert project.show("part-1.txt") == "1"

    reword(project, "Part 2 exists.", "Part 2 says two.")
    revising(model)
    project.depute("revise", "WORK-01", "--auto")
    assert project.show("part-2.txt") == "two"


def test_the_rows_of_a_map_spread_over_workers_and_share_one_limit(cluster, project, model):
    two_at_once = threading.Barrier(2, timeout=60)

    def clerk(request):
        if request in model.requests[:2]:  # Temporal gives rows out in no fixed order.
            two_at_once.wait()
        return f"Did {request.messages[0][3:]}"

    files = {
        ".depute/agents/clerk.md": "---\nname: clerk\ndescription: Does it\n---\nDo it.",
        "rows.csv": "n\n1\n2\n3\n4\n5\n",
    }
    cluster.prepare({"clerk": clerk}, settings="[limits]\nrequests = 3", files=files)
    cluster.start_workers(2)

    assert project.depute("map", "clerk", "rows.csv", "--task", "Do {n}", "--json", expect=3).gates == ["budget"]
    assert len(model.requests) == 3
    done = project.depute("approve", "RUN-01", "--json")

    with open(done.json["results_file"], encoding="utf-8-sig") as results:  # noqa: PTH123
        assert [row["result"] for row in csv.DictReader(results)] == [f"Did {n}" for n in range(1, 6)]
    assert done.json["results_file"].startswith(str(project.root))
    assert {worker for takers in cluster.takers("RUN-01").values() for worker in takers} == set(cluster.workers)


def test_a_run_waits_in_the_queue_for_a_worker_and_can_be_cancelled_there(cluster, project, model):
    cluster.prepare(team(task(1)))
    watching = project.start("work", "Add the parts.", "--auto")
    wait_for(cluster.has_a_queued_run)
    watching.kill()
    assert project.status().json.items() >= {"state": "running", "reason": "It waits for a `depute worker`."}.items()
    first = cluster.journal.run("WORK-01").control.submission
    again = project.start("resume", "WORK-01")
    wait_for(lambda: cluster.journal.run("WORK-01").control.submission != first and cluster.has_a_queued_run())
    again.kill()

    assert project.depute("cancel", "WORK-01", "--json").json["state"] == "cancelled"
    cluster.start_workers(1)
    wait_for(lambda: "the run is cancelled" in cluster.workers[0].stderr)
    assert model.requests == []


def test_only_a_worker_needs_the_key_and_one_without_it_pauses_the_run(cluster, project):
    cluster.prepare(team(task(1)), settings=f"notify = 'echo $DEPUTE_TEXT >>{project.scratch}/told'\n{CHECKS}")
    settings = (project.root / "depute.toml").read_text()
    project.write(
        {"depute.toml": settings.replace("[providers.scripted]", '[providers.scripted]\napi_key_env = "KEY"')}
    )
    cluster.start_workers(1)

    assert "KEY is not set" in project.auto(expect=3).json["reason"]
    wait_for(lambda: "KEY is not set" in "".join(path.read_text() for path in project.scratch.glob("told")))
    found = {each["name"]: each["state"] for each in project.depute("doctor", "--quick", "--json").json["diagnoses"]}
    assert [found[name] for name in ("specifier", "journal", "temporal", "remote")] == ["warning", "ok", "ok", "ok"]

    cluster.workers[0].kill()
    project.env["KEY"] = "a-dummy-key"
    cluster.start_workers(1)
    del project.env["KEY"]
    assert project.depute("resume", "WORK-01", "--json").json["verified"] is True


def test_a_parked_work_is_copied_into_the_cluster_whole_and_finishes_there(cluster, project):
    script = team(task(1), task(2), builder=builders(TASK_01=turns(write("part-1.txt", "1\n"), ask(), BUILT)))
    project.prepare(script)
    project.gated(expect=3)
    before = project.events(), project.status().json
    cluster.prepare(script)
    assert "copy-journal" in project.depute("status").stderr
    assert "copy-journal" in project.auto(expect=2).stderr

    project.git("update-ref", "refs/depute/uncommitted/RUN-01/1", "HEAD")

    assert project.depute("copy-journal", "--json").json == {"runs": 1, "events": ANY}

    pushed = project.git("ls-remote", "origin", "refs/depute/*")
    assert ("refs/depute/WORK-01/" in pushed, "uncommitted" in pushed) == (True, False)
    assert (project.events(), project.status().json) == before
    assert "already holds runs" in project.depute("copy-journal", expect=2).stderr
    cluster.start_workers(1)
    assert project.depute("answer", "WORK-01", "1", "--json").json["verified"] is True
    assert (project.show("part-1.txt"), project.show("part-2.txt")) == ("1", "2")


def test_threads_and_checks_keep_to_their_limits_across_workers_and_a_conflict_is_rebuilt(cluster, project, model):
    at_work, most = [], []

    def builder(request):
        at_work.append(request)
        time.sleep(0.3)
        most.append(len(at_work))
        at_work.remove(request)
        return turns([write_part(request), write("shared.txt", request.task)], BUILT)(request)

    busy = project.shared / "busy"
    alone = f"mkdir {busy} && sleep 0.3 && rmdir {busy}"
    cluster.prepare(
        team(task(1), task(2), builder=builder),
        settings=f'[checks]\ntest = "{alone}"\n[limits]\nthreads = 1\nparallel_checks = 1\n{project.sharing}',
    )
    cluster.start_workers(2)

    done = project.auto()

    refusals = [event["objection"]["kind"] for event in project.events() if event["type"] == "attempt_refused"]
    assert (done.json["verified"], max(most), refusals) == (True, 1, ["conflict"])
    assert "flaky" not in done.stderr
    assert {worker for takers in cluster.takers().values() for worker in takers} == set(cluster.workers)


def test_a_server_that_is_wrong_or_down_refuses_the_work_before_anything_is_made(cluster, project, postgres_server):
    cluster.prepare(team(task(1)))
    right, foreign = (project.root / "depute.toml").read_text(), postgres_server.new_database()
    with psycopg.connect(foreign) as connection:
        connection.execute("CREATE TABLE customers (name text)")
    faults = [
        (cluster.database, foreign, "holds tables that are not depute's"),
        (cluster.database, f"{cluster.database}_gone", "does not exist"),
        (cluster.temporal, f"127.0.0.1:{free_port()}", "cannot be reached"),
        ('remote = "origin"', 'remote = "nowhere"', "git remote, nowhere, fails"),
    ]
    for setting, wrong, cause in faults:
        project.write({"depute.toml": right.replace(setting, wrong)})
        assert cause in project.auto(expect=2).stderr

    assert (cluster.journal.runs(), project.git("ls-remote", "origin", "refs/depute/*")) == ([], "")


def test_a_new_database_gives_out_no_id_that_the_remote_remembers(cluster, project):
    cluster.prepare(team(task(1)))
    project.git("push", "--quiet", "origin", "HEAD:refs/depute/WORK-07/TASK-01/attempt-1")
    project.start("work", "Add the parts.")

    wait_for(cluster.has_a_queued_run)

    assert [run.id for run in cluster.journal.runs()] == ["WORK-08"]
