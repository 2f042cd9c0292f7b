import re
from collections import Counter

import pytest

from depute.journal.store import Journal
from depute.testing import Result, turns
from depute.workspace.location import locate

from support.project import BRANCH, wait_for
from support.roles import BUILT, bash, build_part, builders, number_of, pass_all, task, team, write, write_part

pytestmark = pytest.mark.thorough


def slow_suite(log, condition="true"):
    """It is slow only on the base, where it is timed. That makes the queue wait until all the tasks are in it."""
    run = f"echo $(ls part-* 2>/dev/null) >> {log}; test -f part-1.txt -o -f part-2.txt || sleep 8; {condition}"
    return f"[limits]\nattempts = 1\nparallel = 2\n[checks]\nsuite = {{ run = '{run}', when = 'land' }}"


def test_tasks_that_are_ready_together_land_under_one_run_of_the_suite(project, tmp_path):
    project.prepare(team(*map(task, range(1, 5))), settings=slow_suite(tmp_path / "runs"))

    assert project.auto().json["verified"] is True
    assert (tmp_path / "runs").read_text().splitlines() == ["", "part-1.txt part-2.txt part-3.txt part-4.txt"]
    assert (project.commits(), len(project.git("reflog", BRANCH).splitlines())) == (4, 2)


def test_red_batch_is_bisected_and_only_its_culprit_is_sent_back(project, tmp_path):
    builder = builders(TASK_02=turns([write("part-2.txt"), write("poison")], BUILT))
    settings = slow_suite(tmp_path / "runs", "test ! -f poison")
    project.prepare(team(*map(task, range(1, 5)), builder=builder), settings=settings)

    failed = project.auto(expect=1)

    assert failed.tasks == {"TASK-01": "done", "TASK-02": "failed", "TASK-03": "done", "TASK-04": "done"}
    assert (set(failed.attempts.values()), "poison" in project.files()) == ({1}, False)


def in_order(project, *tasks, **scripts):
    """A script under which the tasks join the queue in the order of their numbers."""

    def verifier(request):
        if number_of(request) > 1:
            earlier = f"TASK-{number_of(request) - 1:02}"
            wait_for(lambda: any(each["stage"] == "commit" for each in recorded(project, "stage_started", earlier)))
        return pass_all(request)

    return team(*tasks, builder=builders(**scripts), verifier=verifier)


def recorded(project, kind, task=None):
    journal = Journal.existing(locate(project.root).journal)
    return [each.data for each in journal.events("WORK-01", only=[kind]) if task in (None, each.data["task"])]


def also(command):
    """A builder that writes its part, and runs a command."""
    return lambda request: turns([write_part(request), bash(command)], BUILT)(request)


def listed_checks(project):
    """The project's commands and the task's in each commit's trailers, oldest commit first."""
    trailers = project.git("log", "--reverse", "--format=%(trailers:key=Depute-Check,valueonly)=", f"main..{BRANCH}")
    return [each.strip().splitlines() for each in trailers.split("\n=")[:-1]]


def test_commit_records_only_what_ran_on_its_own_tree(project, tmp_path):
    project.prepare(
        in_order(project, *map(task, (1, 2, 3))), settings=f"{slow_suite(tmp_path / 'runs')}\nquick = 'true'"
    )

    project.auto()

    cleared = recorded(project, "attempt_cleared")
    assert [{result["tree"] for result in each["checks"]} for each in cleared] == [
        {each["snapshot"]["tree"]} for each in cleared
    ]
    assert [[result["name"] for result in each["checks"][1:]] for each in cleared] == [
        ["quick"],
        ["quick"],
        ["quick", "suite"],
    ]
    assert cleared[-1]["checks"][-1]["before"]["state"] == "unknown"


def test_commit_that_is_red_inside_a_green_batch_does_not_land(project, tmp_path):
    settings = f"{slow_suite(tmp_path / 'runs')}\nnever_two = 'test $(ls | grep -c part-) -ne 2'"
    project.prepare(in_order(project, *map(task, (1, 2, 3))), settings=settings)

    failed = project.auto(expect=1)

    assert failed.tasks == {"TASK-01": "done", "TASK-02": "failed", "TASK-03": "failed"}
    assert project.commits() == 1


def test_trailers_drop_a_check_that_has_turned_red_on_the_branch(project):
    def verifier(request):
        if not project.git("ls-files", "poison"):
            project.commit({"poison": ""})
            project.git("branch", "--force", BRANCH, "main")
        return pass_all(request)

    project.prepare(team(task(1), verifier=verifier), settings="[checks]\nclean = 'test ! -f poison'\nother = 'true'")

    project.start("work", "Add the parts.", "--auto").wait()

    assert listed_checks(project) == [["test -f part-1.txt", "true"]]


def test_trailers_list_no_slow_check_when_a_cleared_commit_is_made_again(project):
    def verifier(request):
        project.git("switch", "--quiet", BRANCH)
        return pass_all(request)

    project.prepare(team(task(1), verifier=verifier), settings="[checks]\nslow = { run = 'true', when = 'land' }")
    project.auto(expect=3)
    project.git("switch", "--quiet", "main")

    project.depute("resume", "WORK-01")

    assert listed_checks(project) == [["test -f part-1.txt"]]


CASES = {"cases/a": "", "cases/b": "", "cases/c": "", "test_old.py": "OLD = 1\n"}
REPORT = """\
echo "<testsuite>$(ls cases | sed 's|.*|<testcase name="&"/>|')</testsuite>" > out.xml
"""


def losing(project, tmp_path, when, **scripts):
    """Run three tasks as one batch, with a suite that has a test for each file in `cases`. Gives each task's losses."""
    suite = f"cases = {{ run = 'sh report.sh', junit = 'out.xml', when = '{when}' }}"
    tasks = [task(number, files=[f"part-{number}.txt", "cases", "test_old.py"]) for number in (1, 2, 3)]
    settings = f"{slow_suite(tmp_path / 'runs')}\n{suite}"

    def ruling(request):
        """It allows whatever it is asked to rule on."""
        return Result(design="As planned.", tasks=tasks, outdated=re.findall(r"(?m)^  - (.*)", request.text))

    script = in_order(project, *tasks, **scripts)
    first_plan = script["planner"]
    script["planner"] = lambda request: (ruling if "A ruling is needed" in request.text else first_plan)(request)
    project.prepare(script, {**CASES, "report.sh": REPORT}, settings)
    project.start("work", "Add the parts.", "--auto").wait()
    assert project.commits() == 3
    return {each["task"]: each["lost"] for each in recorded(project, "attempt_flagged")}


def verdicts(model):
    return Counter(request.task for request in model.seen("verifier"))


def test_another_tasks_flag_does_not_excuse_tests_lost_from_a_slow_suite(project, tmp_path, model):
    lost = losing(project, tmp_path, "land", TASK_01=also("echo OLD = 2 > test_old.py"), TASK_02=also("rm cases/b"))

    assert lost == {"TASK-01": [], "TASK-02": ["b"]}
    assert verdicts(model) == {"TASK-01": 1, "TASK-02": 2, "TASK-03": 1}


def test_tasks_own_flag_for_something_else_does_not_excuse_lost_tests(project, tmp_path, model):
    lost = losing(project, tmp_path, "land", TASK_01=also("echo OLD = 2 > test_old.py; rm cases/a"))

    assert lost == {"TASK-01": ["a"]}
    assert "removed or skipped: a" in model.seen("verifier", "TASK-01")[-1].messages[0]


def test_each_of_several_losers_is_flagged_for_its_own_tests(project, tmp_path, model):
    scripts = {"TASK_01": also("rm cases/a"), "TASK_02": also("rm cases/b"), "TASK_03": also("rm cases/c")}

    assert losing(project, tmp_path, "land", **scripts) == {"TASK-01": ["a"], "TASK-02": ["b"], "TASK-03": ["c"]}
    assert set(verdicts(model).values()) == {2}


def test_tests_that_a_task_was_flagged_for_losing_cost_no_second_verdict_or_slow_run(project, tmp_path, model):
    assert losing(project, tmp_path, "attempt", TASK_02=also("rm cases/b")) == {"TASK-02": ["b"]}
    assert set(verdicts(model).values()) == {1}
    assert len((tmp_path / "runs").read_text().splitlines()) == 2


def test_tasks_that_touch_one_lock_file_take_turns(project, model):
    def builder(request):
        if request.task == "TASK-01":
            wait_for(lambda: model.seen("verifier", "TASK-03"))
        return build_part(request)

    tasks = [task(1, files=["web/a/package.json"]), task(2, files=["web/yarn.lock"]), task(3, files=["package.json"])]
    project.prepare(team(*tasks, builder=builder), {"greeting.txt": "hello\n", "web/yarn.lock": ""})

    project.auto()

    assert "part-1.txt" in project.files("refs/depute/WORK-01/TASK-02/attempt-1")
