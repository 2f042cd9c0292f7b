"""`depute verify`, on commits that are written by hand."""

import json
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pytest

from support.project import wait_for

pytestmark = pytest.mark.confined


@pytest.fixture(autouse=True)
def started(project):
    project.commit({"greeting.txt": "hello\n"})


def message(task, criteria, *commands, work=1, revision=1, token="aa", more=()):
    lines = [f"Work: WORK-{work:02}", f"Revision: {revision}", f"Task: TASK-{task:02}", f"Criteria: {criteria}"]
    lines += [f"Token: {token}", *more, *(f"Check: {json.dumps(command)}" for command in commands)]
    return "A task\n\n" + "\n".join(f"Depute-{line}" for line in lines)


def land(project, *args, **options):
    project.git("commit", "--quiet", "--allow-empty", "--message", message(*args, **options))


def verify(project, *args, expect=0):
    return project.depute("verify", "--yes", "--json", *args, expect=expect).json


def commands(project, *args):
    """By criterion, without running them."""
    return [
        (each["id"], *(command["command"] for task in each["tasks"] for command in task["commands"]))
        for each in project.depute("verify", "--json", *args, expect=3).json["criteria"]
    ]


def leftovers(project):
    folders = Path(project.env["HOME"]).rglob("verify-*")
    return [*folders, *project.git("worktree", "list").splitlines()[1:]]


def test_only_the_newest_commit_of_a_task_holds(project):
    land(project, 1, "AC-1", "old")
    land(project, 2, "AC-2", "dropped")
    land(project, 3, "AC-1, AC-3", "kept", more=["Criterion: AC-1 As it was."])
    land(project, 1, "AC-1", "earlier", revision=2)
    land(project, 1, "AC-1", "new", revision=2, more=["Criterion: AC-1 As it is."])
    land(project, 2, "none", "removal", revision=2)
    land(project, 1, "AC-1", "picked late")
    land(project, 1, "AC-1", "namesake", token="bb")

    assert commands(project) == [("AC-1", "new", "kept"), ("AC-3", "kept"), ("AC-1", "namesake")]
    table = project.depute("verify", "--yes", "--work", "aa", expect=1).stdout
    assert "AC-1 fails: As it is." in table and "namesake" not in table


def test_ranges_works_and_squashes_choose_the_evidence(project):
    land(project, 1, "AC-1", "first")
    project.git("switch", "--quiet", "--create", "depute/WORK-02")
    project.commit({"new.txt": ""})
    land(project, 1, "AC-1", "test -f new.txt", work=2)
    land(project, 2, "AC-2", "true", work=2)
    project.git("switch", "--quiet", "main")
    second = [("AC-1", "test -f new.txt"), ("AC-2", "true")]

    assert commands(project, "main..depute/WORK-02") == second
    assert [each["state"] for each in verify(project, "WORK-02")["criteria"]] == ["holds", "holds"]
    project.git("merge", "--quiet", "--squash", "depute/WORK-02")
    project.git("commit", "--quiet", "--no-edit")
    project.git("branch", "-D", "depute/WORK-02")
    assert commands(project, "WORK-02") == second
    listed = f"All (#3)\n\n* {message(1, 'AC-1', 'a', work=3)}\n\n* {message(2, 'AC-2', 'b', work=3)}"
    project.git("commit", "--allow-empty", "--cleanup=verbatim", "--message", listed.replace("\n", "\r\n"))
    assert commands(project, "--work", "WORK-03") == [("AC-1", "a"), ("AC-2", "b")]


def test_commit_from_before_proof_says_when_its_commands_passed_without_it_too(project):
    land(project, 1, "AC-1", more=["Check: true", "Result: from=task before=passed after=passed"])

    assert "AC-1 holds, but nothing newly shows it" in project.depute("verify", "--yes").stdout


def test_each_command_runs_once_on_the_commit_and_the_report_is_valid(project, tmp_path):
    counted = f'echo x >> {project.shared}/runs; test -f ready -a -f .env -a ! -f mine.txt -a "$KIND" = test'
    land(project, 1, "AC-1, AC-2", counted, more=["Setup: touch ready"])
    land(project, 2, "AC-2", counted, r"printf '<]]>&\0\033[2J\357\277\277\377 last'; false")
    land(project, 3, "AC-3", "echo no tests ran in 0.1s")
    land(project, 4, "AC-4")
    land(project, 5, "AC-5", more=["Check: sleep 60", "Result: timeout=0.1"])
    settings = project.sharing + 'copy = [".env"]\nenv = { KIND = "test" }'
    project.write({"mine.txt": "", ".env": "", "depute.toml": settings})
    status = project.git("status", "--porcelain")

    found = verify(project, "--junit", str(tmp_path / "report.xml"), expect=1)

    assert [each["state"] for each in found["criteria"]] == ["holds", "fails", "fails", "unproven", "fails"]
    assert (project.shared / "runs").read_text() == "x\n"
    cases = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
    assert [[mark.tag for mark in case[:-1]] for case in cases] == [
        [],
        ["failure"],
        ["failure"],
        ["skipped"],
        ["failure"],
    ]
    assert "last" in cases[1][0].text
    assert (project.git("status", "--porcelain"), leftovers(project)) == (status, [])


def test_without_a_terminal_the_commands_are_shown_inertly_and_not_run(project):
    project.write({"depute.toml": project.sharing})
    land(project, 1, "AC-1", f"touch {project.shared}/ran\n\x1b[1A\u202e", more=['Setup: "a\\rb"'])
    project.write({"depute.toml": 'sandbox = "off"'})

    shown = project.depute("verify", expect=3).stderr

    assert r"/ran\n\u001b[1A\u202e" in shown and r'"a\rb"' in shown and "There is no sandbox" in shown
    assert not (project.shared / "ran").exists()


def test_in_a_terminal_it_asks_first(project):
    project.write({"depute.toml": project.sharing})
    land(project, 1, "AC-1", f"touch {project.shared}/ran")
    for answer, code in (("", 3), ("y", 0)):
        argv = ["-m", "depute", "verify"]
        with pexpect.spawn(sys.executable, argv, cwd=project.root, env=project.env, timeout=60) as child:
            child.expect_exact("[y/N]")
            child.sendline(answer)
            child.expect(pexpect.EOF)
            assert (child.wait(), (project.shared / "ran").exists()) == (code, not code)


def test_failed_setup_is_told_once(project):
    land(project, 1, "AC-1", "true", ": too", more=["Setup: echo no network; false"])

    table = project.depute("verify", "--yes", expect=1).stdout

    assert (table.count("not run"), table.count("no network")) == (2, 1)


def test_stopping_it_removes_the_worktree(project):
    project.write({"depute.toml": project.sharing})
    land(project, 1, "AC-1", f"touch {project.shared}/began; sleep 60")
    process = project.start("verify", "--yes")
    wait_for((project.shared / "began").exists)

    process.signal(signal.SIGTERM)

    assert (process.wait(), leftovers(project), "Traceback" in process.stderr) == (1, [], False)


def test_damage_and_a_shallow_clone_are_reported(project):
    land(project, 1, "AC-1", "false")
    land(project, 2, "AC-2", "true")
    land(project, 3, "AC-2", more=['Check: "open'])
    land(project, 4, "AC-4", "false", revision="\x1b[2J")
    project.git("clone", "--quiet", "--depth=3", project.root.as_uri(), "../clone")
    project.cwd = project.scratch / "clone"

    found = verify(project, expect=4)

    assert [(each["id"], each["state"]) for each in found["criteria"]] == [("AC-2", "unproven")]
    words = ["Depute-Revision can't be", "not a valid JSON string", "git fetch --unshallow"]
    assert all(word in problem for word, problem in zip(words, found["problems"], strict=True))


def test_bad_usage_and_no_evidence_say_why(project):
    def refusal(*args):
        return project.depute("verify", "--yes", *args, expect=2).stderr

    assert "no commit there has depute's trailers" in refusal()
    land(project, 1, "AC-1")
    assert "no criterion has a command" in refusal()
    assert "no evidence of WORK-07" in refusal("WORK-07")
    assert "more than one end" in refusal("HEAD~...HEAD")
    assert "--junit" in refusal("--junit", "missing/report.xml")
    for revision in ("nowhere", "HEAD:greeting.txt", "greeting.txt", "--all", ""):
        assert "is no commit" in refusal("--", revision)
