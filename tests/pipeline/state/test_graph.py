import pytest

from depute.pipeline.state import graph
from depute.pipeline.state.role_results import Plan, Requirement, Task

from support.roles import requirement, task

TWO = Requirement(**requirement(["AC-1", "AC-2"]).fields)


def problems(*tasks, landed=(), skipped=()):
    plan = Plan(design="", tasks=tasks)
    return graph.problems(plan, TWO, {each["id"]: Task(**each) for each in landed}, [Task(**each) for each in skipped])


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([task(1), task(2, [1])], []),
        ([task(1), task(2), task(2)], ["TASK-02 is used more than once"]),
        ([task(1), task(2, [9])], ["TASK-02 depends on the unknown task TASK-09"]),
        ([task(1), task(2), task(3)], ["TASK-03 serves the unknown criterion AC-3"]),
        ([task(1)], ["no task serves AC-2"]),
        ([], ["no task serves AC-1", "no task serves AC-2"]),
        ([task(1, [1]), task(2)], ["these tasks depend on each other in a cycle: TASK-01 -> TASK-01"]),
    ],
)
def test_each_fault_of_a_plan_is_named(tasks, expected):
    assert problems(*tasks) == expected


def test_cycle_is_named_without_the_tasks_outside_it():
    found = problems(task(1, [2]), task(2, [3]), task(3, [1], criteria=[]), task(4, [1], criteria=[]))
    assert found == ["these tasks depend on each other in a cycle: TASK-01 -> TASK-02 -> TASK-03 -> TASK-01"]


def test_amendment_may_leave_out_a_landed_task_but_not_change_it():
    assert problems(task(2, [1]), landed=[task(1)]) == []
    assert problems(task(1, description="More."), task(2), landed=[task(1)]) == [
        "TASK-01 has landed and can't be changed, so give further work a new id"
    ]


def test_amendment_need_not_bring_back_a_skipped_task_that_a_landed_one_stood_on():
    assert problems(landed=[task(2, [1])], skipped=[task(1)]) == []


def test_tasks_that_have_landed_count_towards_the_limit():
    assert problems(*map(task, range(2, 502)), landed=[task(1)]) == [
        "a plan may have at most 500 tasks, with the 1 that have landed"
    ]
