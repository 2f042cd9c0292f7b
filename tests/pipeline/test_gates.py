import json

from depute.testing import turns

from support.roles import plan, requirement, task, team

SERVES_TWO = task(1, criteria=["AC-1", "AC-2"], verify=["test -f part-1.txt", "grep 1 part-1.txt"])


def test_plan_that_is_invalid_goes_back_to_the_planner_before_any_gate(project, model):
    planner = turns(plan(task(1, [2]), task(2, [1])), plan(task(1)), plan(task(1), task(2)))
    project.prepare(team(task(1), task(2), planner=planner))
    project.depute("work", "Add the parts.", expect=3)

    stopped = project.depute("approve", "WORK-01", "--json", expect=3)

    _, first, second = model.seen("planner")[-1].messages
    assert "cycle: TASK-01 -> TASK-02 -> TASK-01" in first
    assert "no task serves AC-2" in second
    assert (stopped.gates, stopped.tasks) == (["plan"], {"TASK-01": "pending", "TASK-02": "pending"})
    assert model.seen("builder") == []


def test_planner_that_never_gives_a_valid_plan_fails_the_work(project, model):
    project.prepare(team(task(1), planner=turns(plan(task(1, [7])))))

    failed = project.auto(expect=1)

    assert "TASK-01 depends on the unknown task TASK-07" in failed.json["reason"]
    assert (len(model.seen("planner")), project.commits()) == (3, 0)


def test_plan_past_the_limit_or_cut_off_is_sent_back_and_one_in_a_code_fence_is_taken(project, model):
    fenced = f"Here it is:\n```json\n{json.dumps(plan(task(1)).fields)}\n```"
    too_long = plan(*(task(number, criteria=["AC-1"]) for number in range(1, 502)))
    project.prepare(team(task(1), planner=turns(too_long, fenced[:-20], fenced)))

    assert project.auto().tasks == {"TASK-01": "done"}
    assert "at most 500" in model.seen("planner")[1].text
    assert "not a JSON result" in model.seen("planner")[2].text


def test_rejected_gate_is_asked_again_after_resume(project, model):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("reject", "WORK-01", "--note", "Be brief", "--no-run")

    for _ in range(2):
        gates = project.depute("resume", "WORK-01", "--json", expect=3).json["gates"]
        assert [(gate["id"], gate["kind"]) for gate in gates] == [("G-2", "requirement")]
    assert (len(model.seen("specifier")), model.seen("planner")) == (2, [])


def test_rejection_redrafts_with_every_note_so_far(project, model):
    def specifier(request):
        return requirement(["AC-1", "AC-2"] if "Two parts" in request.text else ["AC-1"])

    def planner(request):
        return plan(SERVES_TWO) if "One task" in request.text else plan(task(1), task(2))

    project.prepare(team(specifier=specifier, planner=planner))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("reject", "WORK-01", "--note", "Two parts", expect=3)
    again = project.depute("reject", "WORK-01", "--note", "Be brief", "--json", expect=3)
    assert again.gates == ["requirement"]
    assert "- Two parts\n- Be brief\n" in model.seen("specifier")[-1].messages[0]
    assert "- AC-2: Part 2 exists." in project.document("Requirement.md").read_text()

    project.depute("approve", "WORK-01", expect=3)
    assert project.document("TASK-02.md").exists()
    redrafted = project.depute("reject", "WORK-01", "--note", "One task", "--json", expect=3)
    assert (redrafted.gates, redrafted.tasks) == (["plan"], {"TASK-01": "pending"})
    assert not project.document("TASK-02.md").exists()

    done = project.depute("approve", "WORK-01", "--json")
    assert (done.tasks, done.json["decisions"]) == ({"TASK-01": "done"}, [])
    assert (len(model.seen("specifier")), len(model.seen("planner"))) == (3, 2)


def test_edit_at_the_requirement_gate_survives_a_resume_and_reaches_every_role(project, model):
    project.prepare(team(task(1), planner=turns(plan(SERVES_TWO))))
    project.depute("work", "Add the parts.", expect=3)
    path = project.document("Requirement.md")
    edited = path.read_text().replace("Part 1 exists.", "Part 1 is there.") + "* AC-2: It says één.\n"
    path.write_text(edited + "- No id.\n")
    assert "this criterion has no id" in project.depute("approve", "WORK-01", expect=2).stderr
    path.write_bytes(edited.replace("\n", "\r\n").encode("utf-8-sig"))

    assert project.depute("resume", "WORK-01", "--json", expect=3).gates == ["requirement"]
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")

    for role in ("planner", "builder", "verifier"):
        assert "- AC-1: Part 1 is there.\n- AC-2: It says één.\n" in model.seen(role)[0].messages[0]
    assert (len(model.seen("specifier")), len(model.seen("planner"))) == (1, 1)


def test_edit_at_the_plan_gate_voids_the_plan_and_asks_again(project, model):
    def planner(request):
        return plan(task(1), task(2)) if "AC-2" in request.messages[0] else plan(task(1))

    project.prepare(team(task(1), planner=planner))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)
    with project.document("Requirement.md").open("a") as file:
        file.write("- AC-2: Part 2 exists.")

    again = project.depute("approve", "WORK-01", "--json", expect=3)

    assert (again.gates, list(again.tasks), model.seen("builder")) == (["plan"], ["TASK-01", "TASK-02"], [])
    assert project.depute("approve", "WORK-01", "--json").tasks == {"TASK-01": "done", "TASK-02": "done"}
