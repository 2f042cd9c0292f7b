import re

import pytest

from depute.testing import turns

from support import calc
from support.calc import BROKEN, GREEN, HALF_RED, MENDED, PYTEST, SOURCE, UNITTEST, suite
from support.project import BRANCH
from support.roles import BUILT, task, team, write

pytestmark = pytest.mark.thorough


def test_without_checks_a_work_is_refused_or_else_unverified(project, model):
    project.prepare(team(), settings="[checks]")

    assert "--no-checks" in project.auto("--quick", expect=2).stderr
    assert (model.requests, project.git("branch", "--list", "depute/*")) == ([], "")

    done = project.auto("--quick", "--no-checks")
    assert (done.json["id"], done.json["verified"], done.json["tasks"][0]["verified"]) == ("WORK-01", False, False)


@pytest.mark.parametrize(
    ("check", "tests"),
    [(UNITTEST, ""), (UNITTEST, suite(add="self.skipTest('')")), (PYTEST, "")],
    ids=["empty", "all skipped", "empty, and so red"],
)
def test_suite_that_runs_no_test_is_no_evidence_even_beside_a_green_linter(project, check, tests):
    project.prepare(team(), {"calc.py": SOURCE, "test_calc.py": tests}, calc.settings(check) + 'lint = "true"')

    done = project.auto("--quick", expect=4)

    assert (done.json["verified"], 'The check "test" ran no test.' in done.json["notes"]) == (False, True)
    assert "Depute-Check: python" not in project.git("log", "-1", "--format=%B", BRANCH)


def test_verify_command_that_runs_no_test_is_not_green(project):
    project.prepare(team(task(1, verify=[f"{UNITTEST} -k missing"])), GREEN, calc.settings())

    assert "ran no test" in project.auto(expect=1).json["reason"]


@pytest.mark.parametrize(("check", "junit"), [(f"{PYTEST} -qq -rN", "out/report.xml"), (UNITTEST, None)])
def test_red_suite_still_catches_a_new_failure_even_if_the_old_one_is_mended(project, model, check, junit):
    def builder(request):
        source = MENDED.replace("a + b", "a - b") if request.attempt == 1 else f"# Tidied.\n{SOURCE}"
        return turns(write("calc.py", source), BUILT)(request)

    project.prepare(team(builder=builder), HALF_RED, calc.settings(check, attempts=2, junit=junit))

    done = project.auto("--quick", expect=4)

    assert re.search(r"newly in \S*test_add", model.seen("builder")[-1].messages[0])
    assert (done.attempts, done.json["verified"]) == ({"TASK-01": 2}, False)


def test_red_suite_that_now_crashes_is_the_builders_fault(project):
    project.prepare(team(builder=turns(write("calc.py", "import os\nos._exit(1)"), BUILT)), HALF_RED, calc.settings())

    assert project.auto("--quick", expect=1).tasks == {"TASK-01": "failed"}


def test_failure_in_the_report_counts_though_the_command_hides_it(project):
    hiding = (
        f'[limits]\nattempts = 1\n[checks]\ntest = {{ run = "{PYTEST} --junitxml=r.xml || true", junit = "r.xml" }}'
    )
    project.prepare(team(builder=turns(write("calc.py", BROKEN), BUILT)), GREEN, hiding)

    assert "1 failure in its report" in project.auto("--quick", expect=1).json["reason"]


def test_linter_that_was_red_before_is_reported_apart(project):
    project.prepare(team(), settings='[checks]\nlint = "echo a.py:1: unused; false"\ntest = "true"')

    done = project.auto("--quick", "--verify", "test -f part-1.txt")

    assert (done.attempts, done.json["verified"]) == ({"TASK-01": 1}, True)
    assert done.json["notes"] == ['The check "lint" fails, as it did before the work began.']


def test_when_nothing_passes_even_auto_asks_before_paying_a_builder(project, model, tmp_path):
    project.prepare(team(task(1)), settings=f'[checks]\ntest = "test -f {tmp_path}/database"')

    assert project.auto(expect=3).gates == ["decision"]
    assert project.depute("approve", "WORK-01", "--json", expect=3).gates == ["decision"]
    assert model.seen("builder") == []
    (tmp_path / "database").touch()

    assert project.depute("approve", "WORK-01", "--json").json["notes"] == []


def test_a_suite_that_passes_does_not_hide_a_dead_one_beside_it(project, model):
    checks = '[checks]\nunit = "echo 5 passed in 0.1s"\nstore = "echo 3 failed in 0.1s; false"'
    project.prepare(team(task(1)), settings=checks)

    assert "Before any change, store failed" in project.auto("--quick", expect=3).json["gates"][0]["summary"]


def test_told_to_go_on_a_check_that_was_red_is_no_fault_and_no_evidence(project):
    project.prepare(team(), settings='[checks]\nold = "false"')
    project.auto("--quick", "--verify", "test -f part-1.txt", expect=3)

    done = project.depute("answer", "WORK-01", "go", "--json", expect=4)

    assert (done.attempts, done.json["verified"]) == ({"TASK-01": 1}, False)
    assert "Depute-Check: false" not in project.git("log", "-1", "--format=%B", BRANCH)


def test_flaky_check_is_run_again_on_the_base_too_and_costs_no_attempt(project, model, tmp_path):
    every_other_time = f"echo >> {tmp_path}/runs; test $(( $(wc -l < {tmp_path}/runs) % 2 )) = 0"
    project.prepare(team(), settings=f'[checks]\ntest = "{every_other_time}"')

    done = project.auto("--quick", "--verify", "test -f part-1.txt")

    assert (done.attempts, (tmp_path / "runs").read_text()) == ({"TASK-01": 1}, "\n" * 4)
    assert "on a second run, so it is flaky" in model.seen("verifier")[0].messages[0]
    assert done.json["notes"] == ['The check "test" is flaky: it failed, and then passed on the same files.']


def test_cheap_checks_run_first_and_the_plan_gate_shows_the_time_in_checks(project, tmp_path):
    slow = f"if test -f part-1.txt; then touch {tmp_path}/slow; else sleep 2; fi"
    project.prepare(team(task(1), task(2, [1])), settings=f'[checks]\nslow = "{slow}"\ncheap = "test ! -f part-1.txt"')
    project.depute("work", "Add the parts.", expect=3)

    summary = project.depute("approve", "WORK-01", "--json", expect=3).json["gates"][0]["summary"]
    project.depute("approve", "WORK-01", expect=3)

    assert int(re.match(r"2 tasks to build, and about (\d+) s in checks", summary)[1]) >= 8
    assert not (tmp_path / "slow").exists()


def test_verify_command_that_was_green_already_is_said_to_show_nothing(project):
    project.prepare(team())

    notes = project.auto("--quick", "--verify", "true", expect=4).json["notes"]

    assert "`true` passed before the work began, so it shows nothing new." in notes


def test_a_verify_command_that_is_not_found_is_pointed_out_before_any_request(project):
    project.prepare(team(), settings="[limits]\nattempts = 1")
    said = project.auto("--quick", "--verify", "pytets -q", expect=1).stderr
    assert said.index("`pytets -q` is not found") < said.index("T-1")
