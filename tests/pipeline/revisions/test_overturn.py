"""An overturned decision rebuilds what rests on it, whichever role made it."""

from depute.testing import Result, turns

from support.revising import builds_as_told, fates, revising
from support.roles import BUILT, ask, builders, finding, findings, plan, requirement, task, team, write


def stores(request):
    """It asks, unless its brief has the answer."""
    chosen = next((name for name in ("files", "sqlite") if f"Answer: {name}" in request.text), None)
    return turns(*[ask()] * (chosen is None), write("part-1.txt", chosen or "files"), BUILT)(request)


def test_a_builders_decision_redoes_its_task_with_no_planner_and_both_choices_are_kept(project, model):
    project.prepare(team(task(1), task(2), builder=builders(TASK_01=stores)))
    assert "depute overturn WORK-01 D-01 2" in project.auto().stderr
    model.requests.clear()

    for args, complaint in [
        (["D-07", "2"], 'no decision "D-07". Its decisions: D-01'),
        (["D-01", "1"], 'is "files" already'),
        (["D-01", "3"], "has options 1 to 2"),
    ]:
        assert complaint in project.depute("overturn", "WORK-01", *args, expect=2).stderr
    waiting = project.depute("overturn", "work-1", "d1", "2", "--json", expect=3)
    assert fates(waiting) == {"kept": ["TASK-02"], "redone": ["TASK-01"]}
    assert (waiting.json["decisions"][0]["chosen"], model.requests) == ("files", [])

    (decision,) = project.depute("approve", "WORK-01", "--json").json["decisions"]

    assert (decision["id"], decision["chosen"], decision["by"]) == ("D-01", "sqlite", "user")
    assert project.show("part-1.txt") == "sqlite"
    assert {(request.model, request.task) for request in model.requests} == {
        ("builder", "TASK-01"),
        ("verifier", "TASK-01"),
    }
    kept = project.document("DECISIONS.md").read_text()
    assert "Overturned: files, chosen by auto" in kept and "**Chosen by user:** sqlite" in kept


def test_a_planners_decision_redoes_the_tasks_that_the_planner_says_rest_on_it(project, model):
    project.prepare(
        team(task(1), task(2), planner=turns(ask(), plan(task(1), task(2))), builder=builders(TASK_01=stores))
    )
    project.auto()
    model.requests.clear()
    revising(model, task(1), design="A database.")

    project.depute("overturn", "WORK-01", "D-01", "sqlite", "--auto")

    told = model.seen("planner")[0].text
    assert 'now "sqlite", and no longer "files"' in told and "Answer: files" not in told
    assert "A database." in model.seen("builder", "TASK-01")[0].text
    assert not model.seen("specifier") and not model.seen("builder", "TASK-02")
    assert (project.show("part-1.txt"), project.commits()) == ("sqlite", 3)


def test_a_specifiers_decision_revises_the_requirement_first(project, model):
    specifier = turns(ask(), requirement(["AC-1", "AC-2"]))
    project.prepare(team(task(1), task(2), specifier=specifier, builder=builds_as_told))
    project.auto()
    criteria = [{"id": "AC-1", "text": "Part 1 exists."}, {"id": "AC-2", "text": "Part 2 says sqlite."}]
    model.script["specifier"] = turns(Result(title="Add the parts", summary="", criteria=criteria))
    revising(model)

    done = project.depute("overturn", "WORK-01", "D-01", "2", "--auto", "--json")

    assert (done.attempts, project.show("part-2.txt")) == ({"TASK-01": 1, "TASK-02": 2}, "sqlite")


def test_the_decision_of_a_fix_redoes_that_fix(project, model):
    def reviewer(request):
        return findings(*[finding()] * ("\n+1\n" in request.text))

    project.prepare(team(task(1), builder=builders(TASK_02=stores), reviewer=reviewer))
    project.auto()

    done = project.depute("overturn", "WORK-01", "D-01", "2", "--auto", "--json")

    assert (done.attempts, project.show("part-1.txt")) == ({"TASK-01": 1, "TASK-02": 2}, "sqlite")
