from depute.testing import turns

from support.project import BRANCH, wait_for
from support.roles import BUILT, build_part, builders, task, team, write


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


def test_task_is_not_verified_by_a_check_that_ran_only_for_another_in_its_batch(project, tmp_path):
    settings = slow_suite(tmp_path / "runs").replace("when =", "paths = ['part-1.txt'], when =")
    project.prepare(team(task(1, verify=[]), task(2, verify=[])), settings=settings)

    assert [each["verified"] for each in project.auto().json["tasks"]] == [True, False]
    assert len(project.git("reflog", BRANCH).splitlines()) == 2


def test_tasks_that_touch_one_lock_file_take_turns(project, model):
    def builder(request):
        if request.task == "TASK-01":
            wait_for(lambda: model.seen("verifier", "TASK-03"))
        return build_part(request)

    tasks = [task(1, files=["web/a/package.json"]), task(2, files=["web/yarn.lock"]), task(3, files=["package.json"])]
    project.prepare(team(*tasks, builder=builder), {"greeting.txt": "hello\n", "web/yarn.lock": ""})

    project.auto()

    assert "part-1.txt" in project.files("refs/depute/WORK-01/TASK-02/attempt-1")
