import threading

from support.project import wait_for
from support.roles import build_part, builders, task, team


def test_longest_remaining_path_starts_first(project, model):
    project.prepare(team(task(1), task(2), task(3, [2]), task(4, [3])), settings="[limits]\nparallel = 1")

    project.auto()

    started = [request.task for request in model.seen("builder") if request.turn == 0]
    assert started == ["TASK-02", "TASK-03", "TASK-01", "TASK-04"]


def test_as_many_tasks_as_the_limit_run_at_once_and_no_more(project):
    both = threading.Barrier(2, timeout=60)

    def meeting(request):
        both.wait()
        return build_part(request)

    builder = builders(TASK_01=meeting, TASK_02=meeting)
    project.prepare(team(task(1), task(2), task(3), builder=builder), settings="[limits]\nparallel = 2")

    first, second, third = project.auto().json["tasks"]

    assert third["started"] >= min(first["ended"], second["ended"])


def test_task_starts_when_its_own_dependencies_have_landed(project, model):
    def slow(request):
        wait_for(lambda: model.seen("builder", "TASK-03"))
        return build_part(request)

    tasks = task(1), task(2), task(3, [2], verify=["test -f part-2.txt -a -f part-3.txt"])
    project.prepare(team(*tasks, builder=builders(TASK_01=slow)), settings="")

    assert project.auto().attempts == {"TASK-01": 1, "TASK-02": 1, "TASK-03": 1}
