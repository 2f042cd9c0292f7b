"""The manual's examples do what it says, with only the model scripted."""

import shlex

import pytest

from depute.testing import Result, turns

from support.agents import agent, delegate, then_relay
from support.manual import example, follow
from support.revising import revising
from support.roles import BUILT, ask, bash, builders, task, team, write
from support.servers.dashboard import journal_of

pytestmark = pytest.mark.slow

MAKEFILE = {"Makefile": "test:\n\ttrue\n"}


def test_the_demo(project):
    project.cwd = project.scratch
    assert follow(project, example("getting-started", "depute demo")).endswith("green owes 18.83\n")


def test_a_first_work(project):
    project.prepare(team(task(1)), MAKEFILE, settings="[checks]")

    for step in ("depute init", "depute work", "depute reject"):
        follow(project, example("getting-started", step))
    project.depute("approve", "WORK-01")
    printed = follow(project, example("getting-started", "depute merge"))

    assert "Leave Nested fields alone." in project.model.seen("specifier")[-1].text
    assert "+++ b/part-1.txt" in printed and (project.root / "part-1.txt").exists()


def test_the_readmes_steps_run_as_they_are_written(project):
    project.prepare(team(task(1)), MAKEFILE, settings="[checks]")
    steps = [shlex.split(line, comments=True)[1:] for line in example("README", "depute init").splitlines()]

    for step in steps:
        code = project.start(*step).wait()
        while code == 3:  # A person would say yes on the spot.
            code = project.start("approve", "WORK-01").wait()
        assert code == 0, project.processes[-1].stderr

    assert (project.root / "part-1.txt").exists()


def test_the_morning_after(project):
    script = team(task(1), task(2), builder=builders(TASK_02=turns(write("wrong.txt"), BUILT)))
    project.prepare(script, settings="[limits]\nattempts = 1")
    project.auto(expect=1)
    project.env["EDITOR"] = "touch_part"

    assert "test -f part-2.txt" in follow(project, example("commands", "jq"))
    follow(project, example("pipeline", "cherry-pick"))
    assert project.git("diff", "--cached", "--name-only") == "wrong.txt"
    project.git("reset", "--hard")

    follow(project, 'touch_part() { touch "$1/part-2.txt"; }\n' + example("everyday", "depute open"))
    assert project.status().json["verified"]

    follow(project, example("projects", "depute-damaged"))
    assert (project.root / "part-2.txt").exists()


def test_a_new_project(project):
    checked = Result(design="A file.", tasks=[task(1)], checks={"test": "test -f part-1.txt"})
    project.model.script = team(task(1), planner=turns(checked))
    project.configure("[checks]")
    project.cwd = project.scratch

    follow(project, example("everyday", "--new").replace("cd ledger", "cd ledger && cp ../project/depute.toml ."))

    project.cwd /= "ledger"
    assert project.status().gates == ["requirement"]


def test_a_known_bug(project):
    test = "from dates import OFFSET\n\ndef test_epoch():\n    assert OFFSET == 0\n"
    files = {"dates.py": "OFFSET = 1\n", "conftest.py": "", "tests/test_dates.py": test, ".gitignore": "*cache*\n"}
    mends = builders(
        TASK_01=lambda request: turns(write("dates.py", f"OFFSET = {2 - request.attempt}  \n"), BUILT)(request)
    )
    project.prepare(team(builder=mends), files)

    follow(project, example("everyday", "1970"))

    assert (project.status().attempts, project.status().json["verified"]) == ({"TASK-01": 2}, True)


def test_a_budget(project):
    project.prepare(team(task(1)))
    project.write({"request.md": "Add the parts."})
    follow(project, example("everyday", "--budget"))
    assert journal_of(project).run("WORK-01").budget == 5


def test_changing_your_mind(project):
    def specifier(request):
        told = "Export to TSV" in request.text
        return Result(title="Export", summary="", criteria=[{"id": "AC-1", "text": "TSV." if told else "XML."}])

    project.prepare(team(task(1), specifier=specifier, builder=turns(ask(), bash("date +%N >part-1.txt"), BUILT)))
    project.auto()
    revising(project.model, task(1))
    by_sentence, by_edit, overturn = example("revising", "depute revise").splitlines()

    follow(project, by_sentence)
    project.document("Requirement.md").write_text(project.document("Requirement.md").read_text().replace("TSV", "CSV"))
    follow(project, f"{by_edit}\n{overturn}")

    summary = project.status().json["gates"][0]["summary"]
    assert "CSV" in summary and "sqlite" in summary


def test_agents_a_map_and_a_script(project):
    lead = then_relay(delegate("researcher"))
    script = {"lead": lead, "researcher": turns("Caches."), "upgrader": turns("Upgraded.")}
    script["auditor"] = lambda request: Result(safe=False) if "upgrade" in request.text else request.messages[0]
    files = agent("researcher") | agent("auditor") | agent("upgrader")
    files[".claude/agents/lead.md"] = example("agents", "name: lead", "markdown")
    files |= {"services.csv": "service,owner\nmail,ops\n", "upgrade.py": example("scripts", "Verdict", "python")}
    project.prepare(script, files)

    assert "Caches." in follow(project, example("agents", "depute run"))
    follow(project, example("map", "depute map"))
    follow(project, example("scripts", "depute flow"))

    assert "Audit mail, which ops runs." in (project.root / "audit.csv").read_text()
    assert project.depute("answer", "RUN-03", "Yes", "--json").json["result"] == "Upgraded."


def test_the_example_of_a_test(tmp_path):
    names = {}
    exec(example("testing", "def test_", "python"), names)
    names["test_a_wrong_greeting_is_sent_back"](tmp_path)
