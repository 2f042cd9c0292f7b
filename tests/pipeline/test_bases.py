"""Where a work starts, how it keeps up with that, and how it is read and squashed."""

import re

import pytest

from depute.testing import Result, turns

from support.project import BRANCH
from support.roles import BUILT, bash, builders, requirement, task, team, write

APPENDS = turns(bash("echo 1 > part-1.txt; echo hello work >> greeting.txt"), BUILT)


def test_a_work_starts_from_a_named_base_and_its_diff_applies_there(project):
    project.prepare(
        team(task(1), task(2), builder=builders(TASK_01=turns(bash(r"printf 'caf\351\r\n' > part-1.txt"), BUILT)))
    )
    project.git("switch", "-qc", "release")
    project.commit({"released.txt": ""})
    project.git("switch", "-q", "main")
    assert "no branch, tag or commit" in project.auto("--base", "--all", expect=2).stderr
    project.auto("--base", "release")

    assert "released.txt" in project.files()
    assert re.findall(r"\S+\.txt", project.depute("diff", "WORK-01", "--stat").stdout) == ["part-1.txt", "part-2.txt"]
    assert re.findall(r"(?m)^\+.*", project.depute("diff", "work-1", "task-2").stdout) == ["+++ b/part-2.txt", "+2"]


def test_the_diff_of_a_failed_task_is_its_last_attempt(project):
    project.prepare(team(task(1), builder=turns(write("greeting.txt", "bye\n"), BUILT)))
    project.auto(expect=1)
    shown = project.depute("diff", "WORK-01", "TASK-01")
    assert ("+bye" in shown.stdout, "attempt 3" in shown.stderr, project.depute("diff", "WORK-01").stdout) == (
        True,
        True,
        "",
    )


@pytest.mark.parametrize("squash", [[], ["--squash"]])
def test_a_work_on_uncommitted_changes_leaves_them_alone_and_merges_once_they_are_committed(project, squash):
    project.prepare(team(task(1), builder=APPENDS))
    project.write({"greeting.txt": "hello\nhello staged\n"})
    project.git("add", "greeting.txt")
    project.write(
        {"greeting.txt": "hello\nhello mine\n", "new.txt": "", ".env": "API_KEY=sk-live-0123456789abcdefghij\n"}
    )
    before = project.git("status", "--porcelain=v2", "--branch")

    assert project.auto("--uncommitted").json["verified"]

    assert project.git("status", "--porcelain=v2", "--branch") == before
    assert project.files() & {"new.txt", ".env"} == {"new.txt"}
    assert "+hello mine" not in project.depute("diff", "WORK-01").stdout
    assert "Commit or stash" in project.depute("merge", "WORK-01", *squash, expect=1).stderr
    project.git("add", "greeting.txt", "new.txt")
    project.git("commit", "-qm", "Mine")
    project.depute("merge", "WORK-01", *squash)
    assert (project.root / "greeting.txt").read_text() == "hello\nhello mine\nhello work\n"


def test_sync_merges_a_moved_base_with_no_model_and_keeps_the_work_verified(project, model):
    project.prepare(team(task(1)))
    project.auto()
    assert "level with its base" in project.depute("sync", "WORK-01").stderr
    model.requests.clear()

    for name in ("one.txt", "two.txt"):
        project.commit({name: ""})
        assert project.depute("sync", "WORK-01", "--json").json["verified"]

    assert (model.requests, project.git("merge-base", "main", BRANCH)) == ([], project.git("rev-parse", "main"))
    assert "one.txt" not in project.depute("diff", "WORK-01").stdout


def test_sync_has_a_builder_resolve_a_conflict_and_refuses_markers(project):
    def resolver(request):
        return turns(write("greeting.txt", "hello\nhello both\n"), BUILT)(request) if request.attempt > 1 else BUILT

    project.prepare(team(task(1), builder=builders(TASK_01=APPENDS, TASK_02=resolver)))
    project.auto()
    project.commit({"greeting.txt": "hello\nhello main\n"})
    assert "depute sync WORK-01" in project.depute("merge", "WORK-01", expect=1).stderr

    done = project.depute("sync", "WORK-01", "--json")

    assert (done.json["verified"], done.attempts["TASK-02"]) == (True, 2)
    project.depute("merge", "WORK-01")
    assert project.show("greeting.txt", "main") == "hello\nhello both"


def test_sync_mends_a_base_that_merges_cleanly_and_breaks_the_work(project):
    first = task(1, verify=["test -f part-1.txt -a ! -f clash.txt"])
    project.prepare(team(first, builder=builders(TASK_02=turns(bash("rm clash.txt"), BUILT))))
    project.auto()
    project.commit({"clash.txt": ""})
    assert project.depute("sync", "WORK-01", "--json").tasks == {"TASK-01": "done", "TASK-02": "done"}


def test_a_second_squash_brings_only_what_a_revision_changed(project, model):
    project.prepare(team(task(1), task(2)))
    project.auto()
    project.hook("commit-msg", 'echo "Hooked: yes" >> "$1"')
    project.depute("merge", "WORK-01", "--squash")
    assert (project.git("rev-list", "--count", "main"), "Hooked" in project.git("log", "-1")) == ("2", True)
    assert "already has everything" in project.depute("merge", "WORK-01", "--squash").stdout
    assert "depute merge" not in project.depute("status", "WORK-01").stdout
    assert {"AC-1", "AC-2"} <= set(project.depute("verify", "--yes").stdout.split())

    model.script |= {"specifier": turns(requirement(["AC-1"])), "planner": turns(Result())}
    project.depute("revise", "WORK-01", "Drop part 2.", "--auto")
    project.depute("merge", "WORK-01", "--squash")

    assert project.files("main") & {"part-1.txt", "part-2.txt"} == {"part-1.txt"}
    assert "AC-2" not in project.depute("verify", "--yes").stdout
