"""The installed command, in a terminal."""

import signal
import sqlite3
import threading
from contextlib import closing

import pexpect
import pytest

from depute.testing import Result, turns

from support.project import wait_for
from support.roles import (
    BUILT,
    ask,
    bash,
    build_part,
    builders,
    finding,
    findings,
    plan,
    requirement,
    task,
    team,
    write,
)

pytestmark = pytest.mark.slow

VERDICT = r"\[l\]ater\? "


def reply(child, question, answer):
    child.expect(question)
    child.sendline(answer)


def exit_status(child):
    child.expect(pexpect.EOF)
    assert "Traceback" not in child.before
    return child.wait()


def test_gates_are_asked_on_the_spot_under_a_live_tree(project, model, terminal):
    typed_ahead, tree_seen = threading.Event(), threading.Event()

    def specifier(request):
        typed_ahead.wait(60)
        return requirement(["AC-1"])

    def builder(request):
        tree_seen.wait(60)
        return build_part(request) if "- Write it" in request.text else turns(ask(), BUILT)(request)

    project.prepare(team(task(1), specifier=specifier, builder=builder), settings="[limits]\nattempts = 1")
    child = terminal("work", "Add the parts.")
    reply(child, "T-1 specifier", "y")  # What is typed before a gate is shown is no answer to it.
    typed_ahead.set()

    child.expect("AC-1: Part 1 exists.")
    reply(child, VERDICT, "maybe")
    reply(child, VERDICT, "r")
    reply(child, "What should change", "Be brief")
    child.expect("G-2 requirement")
    with project.document("Requirement.md").open("a") as file:
        file.write("\nIn French.\n")
    reply(child, VERDICT, "a")
    child.expect("test -f part-1.txt")
    reply(child, VERDICT, "yes")
    child.expect(r"TASK-01 Add part 1 .*builder · attempt 1 · \d+s.*T-4 builder")
    tree_seen.set()
    reply(child, VERDICT, "7")
    child.expect("options 1 to 2")
    reply(child, VERDICT, "2")
    child.expect("has not landed")
    reply(child, VERDICT, "1")
    reply(child, "A hint", "Write it")

    assert exit_status(child) == 0
    assert "depute merge WORK-01" in child.before
    assert "- Be brief" in model.seen("specifier")[1].messages[0]
    assert "In French." in model.seen("planner")[0].messages[0]
    assert [each["chosen"] for each in project.status().json["decisions"]] == ["sqlite", "Retry, with a hint"]


def test_question_may_be_answered_elsewhere_or_left_for_later(project, terminal):
    asking = turns(ask("First?", irreversible=True), ask("Second?", irreversible=True), write("part-1.txt"), BUILT)
    project.prepare(team(task(1), task(2), builder=builders(TASK_01=asking)))
    child = terminal("work", "Add the parts.", "--auto")

    child.expect(VERDICT)
    project.depute("answer", "WORK-01", "1", "--no-run")
    child.expect("no longer waits for you")
    reply(child, VERDICT, "l")

    assert exit_status(child) == 3
    assert "depute answer WORK-01 CHOICE" in child.before
    assert project.status().tasks == {"TASK-01": "waiting", "TASK-02": "done"}


def test_ctrl_c_at_a_gate_leaves_it_open(project, terminal):
    project.prepare(team(task(1)))
    child = terminal("work", "Add the parts.")

    child.expect(VERDICT)
    child.sendintr()

    assert exit_status(child) == 3
    assert "depute approve WORK-01" in child.before
    assert project.status().gates == ["requirement"]


def test_work_in_the_background_parks_and_leaves_the_terminal_to_the_shell(project):
    project.prepare(team(task(1)))
    command = "set -m; depute work 'Add the parts.' & wait $!"
    child = pexpect.spawn("bash", ["-c", command], cwd=project.root, env=project.env, encoding="utf-8", timeout=60)

    assert child.expect(["depute approve WORK-01", VERDICT]) == 0
    assert exit_status(child) == 3


def test_prompt_that_was_suspended_does_not_resume_a_work_cancelled_meanwhile(project, terminal):
    project.prepare(team(task(1)))
    child = terminal("work", "Add the parts.")
    child.expect(VERDICT)
    wait_for(lambda: project.status().json["state"] == "waiting")
    child.kill(signal.SIGSTOP)
    project.depute("approve", "WORK-01", "--no-run")
    project.depute("cancel", "WORK-01")
    child.kill(signal.SIGCONT)

    assert child.expect(["depute resume WORK-01", "G-2 plan"]) == 0
    assert exit_status(child) == 1


def test_fault_at_a_prompt_ends_the_command(project, terminal):
    project.prepare(team(task(1)))
    child = terminal("work", "Add the parts.")
    child.expect(VERDICT)
    wait_for(lambda: project.status().json["state"] == "waiting")
    with closing(sqlite3.connect(project.root / ".git" / "depute" / "journal.db")) as journal:
        journal.execute("CREATE TRIGGER full BEFORE UPDATE ON gates BEGIN SELECT RAISE(FAIL, 'disk is full'); END")
    child.sendline("a")

    child.expect("disk is full", timeout=10)
    assert exit_status(child) == 1


def test_no_text_from_a_model_a_repository_or_a_user_steers_the_terminal(project, terminal):
    steers = ["\x1b]0;", "\x07", "\x1b[31337X", "\x1b[8m", "\x9b", "\u202e"]
    evil = "x".join(steers)
    criteria = [{"id": "AC-1", "text": evil}]
    script = {
        "specifier": turns(Result(title=evil, summary=evil, criteria=criteria, non_goals=[evil])),
        "planner": turns(plan(task(1, title=evil, description=evil, verify=[f"echo '{evil}'; test -f part-1.txt"]))),
        "builder": lambda request: turns(
            ask(evil, [evil, "other"]),
            bash(f"echo '{evil}' > 'test_{evil}.py'" + "; touch part-1.txt" * (request.attempt > 1)),
            Result(what=evil, why=evil, incomplete=evil),
        )(request),
        "verifier": turns(Result(verdict="pass", criteria=[{"id": "AC-1", "met": True, "evidence": evil}])),
        "reviewer": turns(findings(finding("low", evil))),
    }
    project.prepare(
        script, {f"test_{evil}.py": "", ".claude/agents/a.md": f"---\nname: a\ndescription: A\n---\n{evil}"}
    )

    live = terminal("work", evil, "--auto")
    live.expect(pexpect.EOF)
    looks = ["status", "status WORK-01", "log WORK-01", "log WORK-01 --thread T-3", "threads WORK-01", "agents show a"]
    done = [project.depute(*look.split()) for look in looks]
    done.append(project.depute("verify", "WORK-01", "--yes", expect=4))  # Its builder left something undone.
    done.append(project.depute("overturn", "WORK-01", "D-01", f"Not {evil}", expect=3))

    assert "verified" in live.before and "31337X" in live.before
    for shown in [live.before, *(each.stdout + each.stderr for each in done)]:
        assert [each for each in steers if each in shown] == []
