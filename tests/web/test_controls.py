"""The page's controls and views of what has ended, over HTTP."""

import re

import pytest

from depute.testing import Result, ToolCall, turns

from support.issues import first_on, hosted_project, read
from support.project import CHECKS, wait_for
from support.roles import BUILT, builders, plan, requirement, task, team, write

pytestmark = pytest.mark.thorough

WORK = "runs/WORK-01"


def words(response):
    return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


def settled(project, run="WORK-01"):
    wait_for(lambda: project.status(run).json["state"] != "running")
    return project.status(run)


def stamp(dashboard):
    return re.search(r'id="merge-WORK-01-(\w+)"', dashboard.get(f"{WORK}/merge").text)[1]


def test_a_skipped_task_reads_as_skipped_and_its_work_as_not_verified(project, dashboard):
    script = team(task(1), task(2), builder=builders(TASK_02=turns(write("other.txt"), BUILT)))
    project.prepare(script, settings=f"{CHECKS}\n[limits]\nattempts = 1")
    project.auto(expect=1)

    dashboard.post(WORK, do="skip", run="WORK-01", about="TASK-02")
    settled(project)

    assert re.search("1 of 2 tasks · 1 skipped .* done, not verified", words(dashboard.get()))
    assert "not verified" in project.depute("status").stdout
    assert "Retry TASK-02" in words(dashboard.get(f"{WORK}/tasks/TASK-02"))


def test_a_work_is_synced_and_squashed_but_not_into_a_branch_that_was_not_shown(project, dashboard):
    project.prepare(team(task(1)))
    project.auto()
    project.commit({"mine.txt": ""})
    before = stamp(dashboard)

    dashboard.post(f"{WORK}/merge", do="sync", run="WORK-01")
    settled(project)
    refused = dashboard.post(f"{WORK}/merge", do="merge", run="WORK-01", about=before)
    assert (refused.status_code, "has changed since" in refused.text, "mine.txt" in project.files()) == (
        422,
        True,
        True,
    )
    assert re.findall(r"(?m)^diff --git a/(\S+)", dashboard.get(f"{WORK}/diff").text) == ["part-1.txt"]

    dashboard.post(f"{WORK}/merge", do="merge", run="WORK-01", about=stamp(dashboard), squash="on")
    assert (project.git("log", "-1", "--format=%s"), project.status().json["merged"]) == ("Add the parts", True)
    assert "done, verified merged" in words(dashboard.get())


def test_a_revised_task_shows_all_its_commits_and_an_undrafted_revision_one_way_on(project, model, dashboard):
    project.prepare(team(task(1)))
    project.auto()
    model.script["specifier"] = lambda request: "No result."
    failed = project.depute("revise", "WORK-01", "More.", expect=1).stdout
    assert failed.partition("Next:")[2].split() == [
        "depute",
        "revise",
        "WORK-01",
        '"..."',
        "depute",
        "resume",
        "WORK-01",
    ]
    assert re.findall(r'<form id="(\w+)', dashboard.get(WORK).text) == ["resume", "revise"]

    criteria = [{"id": "AC-1", "text": "Part 1 has more."}]
    model.script["specifier"] = turns(Result(**{**requirement(["AC-1"]).fields, "criteria": criteria}))
    model.script["planner"] = turns(plan(task(1, verify=["test -f more.txt"])))
    model.script["builder"] = turns(write("more.txt", "SECOND"), BUILT)
    project.depute("revise", "WORK-01", "More.", "--auto")

    assert re.search("in 2 commits .*part-1.txt .*more.txt", words(dashboard.get(f"{WORK}/tasks/TASK-01")))


def test_a_redraft_shows_the_note_and_what_changed(project, model, dashboard):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    model.script["specifier"] = turns(requirement(["AC-1", "AC-2"]))

    shown = project.depute("reject", "WORK-01", "--note", "Two, please.", expect=3).stdout

    told = "Your note: Two, please. Changed since the last draft: + AC-2: Part 2 exists."
    assert (told in " ".join(shown.split()), told in words(dashboard.get())) == (True, True)


def test_a_row_is_found_by_its_value_and_its_thread_links_to_its_child_and_takes_a_follow_up(project, model, dashboard):
    def boss(request):
        if "AND-MORE" in request.text:
            return "Followed up."
        return turns(ToolCall("Agent", subagent_type="clerk", prompt="Help."), f"Saw {request.messages[0]}")(request)

    agents = {
        ".depute/agents/boss.md": "---\ntools: Agent(clerk)\n---\nLead.",
        ".depute/agents/clerk.md": "---\ntools: Read\n---\nHelp.",
    }
    project.prepare({"boss": boss, "clerk": turns("Helped.")}, {**agents, "rows.csv": "name,size\nÄpfel,1\npears,2\n"})
    project.depute("map", "boss", "rows.csv", "--task", "{name}!")

    found = dashboard.get("runs/RUN-01/rows?q=äPF")

    assert ("name Äpfel · size 1 Saw Äpfel!" in words(found), "pears" in found.text) == (True, False)
    thread = re.search(r"/threads/(T-\d+)", found.text)[1]
    assert re.search(
        r"Agent Help.*Started T-\d+ clerk .*Saw Äpfel", words(dashboard.get(f"runs/RUN-01/threads/{thread}"))
    )
    dashboard.post("runs/RUN-01", do="send", run="RUN-01", about=thread, words="AND-MORE")
    settled(project, "RUN-01")
    assert "Followed up." in dashboard.get(f"runs/RUN-01/threads/{thread}").text


@first_on("gitea")
def test_a_work_becomes_a_pull_request_that_is_then_merged(project, publish, forge_settings, request):
    hosted = hosted_project(project, publish, forge_settings, "require_ci = false\nwatch_interval = 0.3")
    project.depute("work", "Add a\n\nWrite a.txt.", "--auto")
    dashboard = request.getfixturevalue("dashboard")  # Only now has its environment the token.
    assert "Open a pull request" in words(dashboard.get(f"{WORK}/merge"))

    dashboard.post(f"{WORK}/merge", do="pr", run="WORK-01")
    settled(project)
    assert [each.state for each in hosted.pulls()] == ["open"]
    assert "Merge the pull request" in words(dashboard.get(f"{WORK}/merge"))

    dashboard.post(f"{WORK}/merge", do="pr", run="WORK-01", merge="yes")
    settled(project)
    assert ([each.state for each in hosted.pulls()], read(hosted, "a.txt")) == (["merged"], "Add a\n")
