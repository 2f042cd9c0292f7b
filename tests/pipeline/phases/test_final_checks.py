from depute.testing import turns

from support.roles import BUILT, bash, builders, task, team, write

ONE_ATTEMPT = '[limits]\nattempts = 1\n[checks]\ntest = "true"'
TAKES_PART_1 = turns(bash("mv part-1.txt part-2.txt"), BUILT)


def test_red_final_tree_becomes_a_fix_task(project, model):
    builder = builders(TASK_02=TAKES_PART_1, TASK_03=turns(write("part-1.txt"), BUILT))
    project.prepare(team(task(1), task(2, [1]), builder=builder))

    done = project.auto()

    assert (done.tasks["TASK-03"], done.json["verified"]) == ("done", True)
    assert "$ test -f part-1.txt" in model.seen("builder", "TASK-03")[0].messages[0]
    assert "Make test -f part-1.txt pass again" in project.document("PLAN.md").read_text()


def test_after_one_fix_task_a_person_is_asked_and_their_hint_is_used(project, model):
    def fixer(request):
        return turns(write("part-1.txt" if "Put it back." in request.text else "other.txt"), BUILT)(request)

    builder = builders(TASK_02=TAKES_PART_1, TASK_03=fixer)
    project.prepare(team(task(1), task(2, [1]), builder=builder), settings=ONE_ATTEMPT)

    assert "TASK-03 did not mend that" in project.auto(expect=3).json["gates"][0]["summary"]
    assert project.depute("answer", "WORK-01", "Put it back.", "--json").attempts["TASK-03"] == 2


def test_verify_option_is_told_to_the_planner_and_a_work_that_leaves_it_red_is_not_done(project, model):
    project.prepare(team(task(1)), settings=ONE_ATTEMPT)
    project.auto("--verify", "test -f other.txt", expect=3)

    failed = project.depute("answer", "WORK-01", "end", "--json", expect=1)

    assert "test -f other.txt" in model.seen("planner")[0].messages[0]
    assert failed.json["reason"] == 'On the final tree, the check "test -f other.txt" failed (exit 1).'
    assert failed.json["verified"] is False
