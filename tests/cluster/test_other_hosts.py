"""A run is seen and steered from a clone that neither submitted it nor worked on it."""

from pathlib import Path

import pytest

from depute.testing import turns

from support.project import BRANCH, CHECKS, wait_for
from support.revising import builds_as_told, revising, reword
from support.roles import BUILT, builders, task, team, write
from support.servers.dashboard import Dashboard

pytestmark = pytest.mark.cluster


def test_the_dashboard_shows_the_documents_and_diffs_and_passes_the_gates(cluster, project):
    cluster.prepare(team(task(1)))
    cluster.start_workers(1)
    project.depute("work", "Add the parts.", expect=3)
    cluster.move_to("laptop")

    assert Path(project.status().json["documents"]) == project.document("")
    reword(project, "Part 1 exists.", "Part 1 is there.")
    project.depute("approve", "WORK-01", expect=3)
    cluster.move_to("desk")
    dashboard = Dashboard(project)
    assert "Build this plan?" in dashboard.get().text
    assert dashboard.post(do="approve", run="WORK-01", about="G-2").status_code == 303
    wait_for(lambda: cluster.journal.run("WORK-01").state == "done")

    cluster.move_to("sofa")
    dashboard = Dashboard(project)
    assert "Part 1 is there." in dashboard.get("runs/WORK-01/criteria").text
    assert "+1" in dashboard.get("runs/WORK-01/tasks/TASK-01").text
    for page in ("", "/timeline", "/cost", "/log", "/threads/T-1"):
        assert dashboard.get(f"runs/WORK-01{page}").status_code == 200


def test_a_persons_own_fix_lands_and_is_verified_elsewhere(cluster, project):
    script = team(task(1), builder=builders(TASK_01=turns(write("wrong.txt"), BUILT)))
    cluster.prepare(script, settings=f"{CHECKS}[limits]\nattempts = 1")
    cluster.start_workers(1)
    project.auto(expect=1)
    cluster.move_to("laptop")
    folder = Path(project.depute("open", "WORK-01", "TASK-01", "--json").json["path"])
    (folder / "wrong.txt").rename(folder / "part-1.txt")

    refusal = cluster.remote / "hooks" / "pre-receive"
    refusal.write_text("#!/bin/sh\nexit 1\n")
    refusal.chmod(0o755)
    assert "git remote" in project.depute("retry", "WORK-01", "TASK-01", "--from", str(folder), expect=2).stderr
    refusal.unlink()
    assert project.depute("retry", "WORK-01", "TASK-01", "--from", str(folder), "--json").json["verified"] is True

    cluster.move_to("desk")
    assert "AC-1" in project.depute("verify", "WORK-01", "--yes").stdout


def test_a_work_is_revised_after_its_merged_branch_was_deleted_on_the_remote(cluster, project, model):
    cluster.prepare(team(task(1), task(2), builder=builds_as_told))
    cluster.start_workers(1)
    project.auto()
    project.depute("merge", "WORK-01")
    project.git("push", "--quiet", "origin", f":{BRANCH}")
    reword(project, "Part 2 exists.", "Part 2 says two.")
    revising(model)

    project.depute("revise", "WORK-01", "--auto")

    assert (project.show("part-1.txt"), project.show("part-2.txt")) == ("1", "two")


def test_a_maps_own_results_file_is_written_only_where_it_was_named(cluster, project):
    files = {".depute/agents/clerk.md": "---\nname: clerk\ndescription: Does it\n---\nDo it.", "rows.csv": "n\n1\n2\n"}
    cluster.prepare({"clerk": turns("Did it.")}, settings="[limits]\nrequests = 1", files=files)
    cluster.start_workers(1)
    project.depute("map", "clerk", "rows.csv", "--task", "Do {n}", "--out", "out.jsonl", expect=3)
    named = project.root / "out.jsonl"
    named.unlink()
    cluster.move_to("laptop")

    results = Path(project.depute("approve", "RUN-01", "--json").json["results_file"])

    assert (results.read_text().count("Did it."), results.suffix) == (2, ".jsonl")
    assert results.is_relative_to(project.root) and not named.exists()
