import shutil
import tomllib

import pytest

from depute.pipeline import new_project
from depute.pipeline.state.role_results import NewPlan
from depute.testing import Result, turns

from support.roles import BUILT, builders, task, team, write

CHECKS = {"test": {"run": "test -f installed && sh suite.sh", "timeout": 60}, "lint": "test ! -f litter"}


def scaffolder(request):
    suite = "exit 1" if request.attempt == 1 else "true"
    return turns([write("part-1.txt"), write("manifest"), write("suite.sh", suite)], BUILT)(request)


@pytest.fixture
def empty(project):
    shutil.rmtree(project.root / ".git")
    planned = Result(design="Shell.", tasks=[task(1), task(2)], setup="cp manifest installed", checks=CHECKS)
    project.model.script = team(task(1), task(2), planner=turns(planned), builder=builders(TASK_01=scaffolder))
    project.configure("# My models.\n[checks]")


def test_new_project_gets_the_planned_checks_from_its_first_task_on(empty, project):
    project.depute("work", "--new", "Start it.", expect=3)
    gate = project.depute("approve", "WORK-01", "--json", expect=3).json["gates"][0]["summary"]
    assert "Setup: cp manifest installed\nCheck test: test -f installed" in gate
    assert "TASK-02: Add part 2 (after TASK-01)" in gate

    done = project.depute("approve", "WORK-01", "--json")
    project.depute("merge", "WORK-01")

    assert (done.attempts, done.json["verified"], done.json["notes"]) == ({"TASK-01": 2, "TASK-02": 1}, True, [])
    written = (project.root / "depute.toml").read_text()
    assert written.startswith("# My models.")
    assert (tomllib.loads(written)["checks"], tomllib.loads(written)["workspace"]["setup"]) == (
        CHECKS,
        "cp manifest installed",
    )
    assert (project.git("status", "--porcelain"), "installed" in project.files("main")) == ("", False)


def test_scaffolding_that_a_person_wrote_lands_with_the_planned_checks(empty, project):
    project.configure("[limits]\nattempts = 1\n[checks]")
    project.auto("--new", expect=1)
    project.write({"part-1.txt": "", "manifest": "", "suite.sh": "true"})

    project.depute("retry", "WORK-01", "TASK-01", "--from", ".")

    assert tomllib.loads(project.show("depute.toml"))["checks"] == CHECKS


def test_amendment_may_add_a_check_but_neither_drop_nor_loosen_one():
    earlier = NewPlan(design="", tasks=[task(1)], checks={"test": "pytest", "lint": "ruff check"})
    amendment = NewPlan(design="", tasks=[task(2)], checks={"test": "true", "types": "mypy"})

    checks = new_project.with_earlier_checks(amendment, earlier).checks

    assert {name: check.run for name, check in checks.items()} == {
        "test": "pytest",
        "lint": "ruff check",
        "types": "mypy",
    }


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"main.py": ""}, "has main.py"), ({"depute.toml": "modle = 1"}, "modle")],
)
def test_refusal_leaves_the_folder_without_a_repository(empty, project, files, cause):
    project.write(files)

    assert cause in project.depute("work", "--new", "Start it.", expect=2).stderr
    assert not (project.root / ".git").exists()
