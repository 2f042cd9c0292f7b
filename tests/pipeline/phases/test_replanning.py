from depute.testing import Result, turns

from support.project import wait_for
from support.roles import BUILT, ask, build_part, builders, plan, task, team, write

STUCK = Result(what="Nothing.", why="", replan="The groundwork is missing.")
GROUNDWORK = task(9, criteria=[])


def amending(first, amendment):
    return lambda request: amendment(request) if "needs amending" in request.text else plan(*first)


def stuck_at_first(request):
    return STUCK if request.attempt == 1 else build_part(request)


def test_amendment_is_gated_and_a_rejected_one_is_redrafted(project, model):
    def amendment(request):
        return plan(GROUNDWORK, task(2, [9])) if "Lay it first" in request.text else plan(task(2, title="Bad idea"))

    tasks = task(1), task(2, [1])
    project.prepare(team(*tasks, planner=amending(tasks, amendment), builder=builders(TASK_02=stuck_at_first)))

    asked = project.gated(expect=3)
    assert (asked.gates, asked.tasks) == (["plan"], {"TASK-01": "done", "TASK-02": "waiting"})
    assert "because of TASK-02: The groundwork is missing." in asked.json["gates"][0]["summary"]
    assert "TASK-01 has landed" in model.seen("planner")[-1].messages[0]
    assert project.depute("reject", "WORK-01", "--note", "Lay it first", "--json", expect=3).gates == ["plan"]

    project.document("Requirement.md").write_text("- AC-1: Something else.")
    assert "building has begun" in project.depute("approve", "WORK-01", expect=2).stderr
    project.document("Requirement.md").unlink()
    project.depute("approve", "WORK-01")

    landed = project.git("log", "--reverse", "--format=%s", "main..depute/WORK-01")
    assert landed.splitlines() == ["Add part 1", "Add part 9", "Add part 2"]


def test_replanning_is_bounded(project, model):
    project.prepare(team(task(1), builder=turns(STUCK)))

    failed = project.auto(expect=1)

    assert "amended 3 times and now stands" in failed.json["reason"]
    assert len(model.seen("planner")) == 4


def test_replan_lets_running_tasks_land_and_carries_parked_and_failed_ones_over(project, model):
    def slow(request):
        wait_for(lambda: "REPLAN" in project.document("activity.log").read_text())
        return build_part(request)

    def failing(request):
        return build_part(request) if "Mended" in request.text else turns(BUILT)(request)

    tasks = task(1), task(2), task(3), task(4), task(5, [4])
    amendment = turns(plan(task(1), task(3), task(4, description="Mended."), task(5, [4])))
    builder = builders(
        TASK_01=stuck_at_first,
        TASK_02=slow,
        TASK_03=turns(write("part-3.txt"), ask(irreversible=True), BUILT),
        TASK_04=failing,
    )
    project.prepare(team(*tasks, planner=amending(tasks, amendment), builder=builder), settings="[limits]\nattempts=1")

    parked = project.auto(expect=3)

    brief = model.seen("planner")[-1].messages[0]
    assert all(each in brief for each in ("TASK-02 has landed", "TASK-04 is failed", "TASK-05 is blocked"))
    assert [name for name, state in parked.tasks.items() if state != "done"] == ["TASK-03"]
    assert project.depute("answer", "WORK-01", "1", "--json").attempts["TASK-03"] == 1
    assert (len(model.seen("builder", "TASK-03")), project.commits()) == (3, 5)


def test_parked_task_that_an_amendment_changes_starts_again_on_its_files(project, model):
    def asking(request):
        return BUILT if "Changed" in request.text else turns(write("part-2.txt", "early\n"), ask())(request)

    tasks = task(1), task(2)
    planner = amending(tasks, turns(plan(task(1), task(2, description="Changed."))))
    project.prepare(team(*tasks, planner=planner, builder=builders(TASK_01=stuck_at_first, TASK_02=asking)))

    assert project.gated(expect=3).gates == ["plan"]
    done = project.depute("approve", "WORK-01", "--json")

    assert (done.attempts, done.gates) == ({"TASK-01": 2, "TASK-02": 2}, [])
    assert project.show("part-2.txt") == "early"


def test_planner_that_cannot_amend_fails_only_the_task_that_asked(project):
    tasks = task(1), task(2)
    builder = builders(TASK_01=turns(STUCK))
    project.prepare(team(*tasks, planner=amending(tasks, turns("No idea.")), builder=builder))

    failed = project.auto(expect=1)

    assert failed.tasks == {"TASK-01": "failed", "TASK-02": "done"}
    assert "it needs a new plan, and the planner gave none" in failed.json["reason"]
