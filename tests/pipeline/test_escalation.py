from depute.testing import Result, turns

from support.roles import BUILT, build_part, builders, pass_all, plan, quick, task, team, write

ONE_ATTEMPT = "[limits]\nattempts = 1"
WRONG = turns(write("wrong.txt"), BUILT)


def test_auto_fails_a_task_after_three_attempts_blocks_its_dependents_and_finishes_the_rest(project, model):
    project.prepare(team(task(1), task(2, [1]), task(3, [2]), task(4), builder=builders(TASK_01=WRONG)))

    failed = project.auto(expect=1)

    assert failed.tasks == {"TASK-01": "failed", "TASK-02": "blocked", "TASK-03": "blocked", "TASK-04": "done"}
    assert (failed.attempts["TASK-01"], failed.json["verified"], project.commits()) == (3, False, 1)
    assert "That blocks TASK-02, TASK-03." in failed.json["reason"]
    assert model.seen("verifier", "TASK-01") == []
    assert "wrong.txt" in project.files("refs/depute/WORK-01/TASK-01/attempt-3") - project.files()


def test_retry_is_a_fresh_thread_on_the_last_files_told_why(project, model):
    def builder(request):
        return turns(write(f"try-{request.attempt}.txt"), BUILT)(request)

    def verifier(request):
        refusal = Result(verdict="pass", criteria=[{"id": "AC-1", "met": False, "evidence": "It is empty."}])
        return refusal if request.attempt == 2 else pass_all(request)

    project.prepare({"builder": builder, "verifier": verifier})

    done = project.auto("--quick", "--verify", "echo $((6 * 7)); test -f try-2.txt")

    _, second, third = (request.messages[0] for request in model.seen("builder") if request.turn == 0)
    assert "\n42\n" in second
    assert "AC-1 is not met: It is empty." in third
    assert (done.attempts, project.commits()) == ({"TASK-01": 3}, 1)
    assert {"try-1.txt", "try-2.txt", "try-3.txt"} <= project.files()


def test_verifier_whose_pass_leaves_out_a_criterion_lands_nothing(project):
    project.prepare({"builder": build_part, "verifier": turns(Result(verdict="pass", criteria=[]))})

    failed = project.auto(*quick(), expect=1)

    assert "a pass must address AC-1" in failed.json["reason"]
    assert (failed.attempts, project.commits()) == ({"TASK-01": 1}, 0)


def test_gated_run_asks_after_three_attempts_and_a_retry_gives_three_more(project):
    def builder(request):
        ready = "- Use part-1.txt" in request.text and request.attempt == 6
        return build_part(request) if ready else BUILT

    project.prepare(team(builder=builder))

    asked = project.depute("work", "Add it.", "--quick", "--verify", "test -f part-1.txt", "--json", expect=3)
    assert (asked.tasks, asked.attempts) == ({"TASK-01": "waiting"}, {"TASK-01": 3})
    assert [option.split()[0] for option in asked.json["gates"][0]["options"]] == ["Retry,", "Replan", "Skip", "Abort"]

    assert project.depute("answer", "WORK-01", "1", "--note", "Use part-1.txt", "--json").attempts == {"TASK-01": 6}


def test_abort_cancels_and_resume_asks_again_where_free_text_is_a_hint(project):
    def builder(request):
        return build_part(request) if "- Skip the cache" in request.text else BUILT

    project.prepare(team(builder=builder), settings=ONE_ATTEMPT)
    project.depute("work", "Add it.", "--quick", "--no-checks", expect=3)

    aborted = project.depute("answer", "WORK-01", "abort", "--json", expect=1)
    assert (aborted.json["state"], aborted.gates) == ("cancelled", [])
    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["decision"]

    assert project.depute("answer", "WORK-01", "Skip the cache", "--json").tasks == {"TASK-01": "done"}


def test_skip_goes_on_unverified_and_a_later_replan_need_not_bring_the_task_back(project, model):
    def planner(request):
        if "Do it in part 4" in request.text:
            return plan(task(4, [2], criteria=["AC-3"]))
        return plan(*tasks)

    tasks = task(1), task(2, [1]), task(3, [2])
    project.prepare(team(*tasks, planner=planner, builder=builders(TASK_01=WRONG, TASK_03=WRONG)), settings=ONE_ATTEMPT)
    project.gated(expect=3)

    project.depute("answer", "WORK-01", "3", expect=3)
    assert "It was skipped" in model.seen("builder", "TASK-02")[0].messages[0]
    assert project.depute("answer", "WORK-01", "2", "--note", "Do it in part 4", "--json", expect=3).gates == ["plan"]
    done = project.depute("approve", "WORK-01", "--json", expect=4)

    assert done.tasks == {"TASK-01": "removed", "TASK-02": "done", "TASK-03": "removed", "TASK-04": "done"}
    assert (done.json["verified"], done.json["notes"]) == (False, ["Left unmet by skipped tasks: AC-1."])
    assert "wrong.txt" not in project.files()


def test_amendment_does_not_promise_a_skipped_task_that_the_planner_only_repeated(project):
    project.prepare(team(task(1), task(2, [1]), builder=WRONG), settings=ONE_ATTEMPT)
    project.gated(expect=3)
    project.depute("answer", "WORK-01", "skip", expect=3)

    summary = project.depute("answer", "WORK-01", "replan", "--json", expect=3).json["gates"][0]["summary"]

    assert summary.startswith("1 task to build")
    assert "Add part 1" not in summary
