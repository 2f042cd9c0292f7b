"""What each role is told, and what it is not."""

import json

from depute.testing import Result, turns

from support.project import CHECKS, STARTER
from support.roles import BUILT, ask, builders, number_of, pass_all, plan, requirement, task, team, write, write_part

ROLES = ("specifier", "planner", "builder", "verifier")


def test_decision_enters_the_briefs_of_the_asker_and_what_follows_from_it(project, model):
    def verifier(request):
        return ask("By the verifier?") if (request.task, request.turn) == ("TASK-03", 0) else pass_all(request)

    tasks = task(1), task(2, [1]), task(3), task(4, [3])
    script = {
        "specifier": turns(ask("By the specifier?"), requirement(["AC-1", "AC-2", "AC-3", "AC-4"])),
        "planner": turns(ask("By the planner?", recommended=2), plan(*tasks)),
        "builder": builders(TASK_01=turns(ask("By the builder?"), write("part-1.txt"), BUILT)),
        "verifier": verifier,
    }
    project.prepare(script, settings="[limits]\nparallel = 1")

    done = project.depute("work", "Add the parts.", "--auto")

    def told(role, name=None):
        return [asker for asker in ROLES if f"By the {asker}?" in model.seen(role, name)[0].messages[0]]

    assert told("planner") == ["specifier"]
    assert told("builder", "TASK-02") == told("verifier", "TASK-01") == ["specifier", "planner", "builder"]
    assert told("builder", "TASK-03") == ["specifier", "planner"]
    assert told("builder", "TASK-04") == ["specifier", "planner", "verifier"]
    assert "D-02 By the planner?\n     Chosen by auto: sqlite" in done.stdout
    assert project.document("DECISIONS.md").read_text().count("**Chosen by auto:**") == 4


def test_irreversible_decision_parks_only_the_tasks_that_need_it(project, model):
    asking = turns(write("part-1.txt", "early\n"), ask(irreversible=True), BUILT)
    project.prepare(team(task(1), task(2, [1]), task(3), builder=builders(TASK_01=asking)))

    parked = project.auto(expect=3)
    assert parked.tasks == {"TASK-01": "waiting", "TASK-02": "pending", "TASK-03": "done"}
    assert "options 1 to 2" in project.depute("answer", "WORK-01", "3", expect=2).stderr
    done = project.depute("answer", "WORK-01", "Use Redis", "--json")

    assert [(each["chosen"], each["by"]) for each in done.json["decisions"]] == [("Use Redis", "user")]
    assert [request.outputs[1:] for request in model.seen("builder", "TASK-01")] == [[], [], ["Use Redis"]]
    assert "Answer: Use Redis" in model.seen("builder", "TASK-02")[0].messages[0]
    assert project.show("part-1.txt") == "early"


def test_handoff_fades_with_distance_and_never_reaches_a_verifier(project, model):
    def builder(request):
        fields = {field: f"<{field} {number_of(request)}>" for field in ("what", "why", "caution", "incomplete")}
        return turns(write_part(request), Result(**fields))(request)

    project.prepare(team(task(1), task(2, [1]), task(3, [2]), task(4, [3]), builder=builder), settings="")

    done = project.auto(expect=4)

    brief = model.seen("builder", "TASK-04")[0].messages[0]
    told = [f"{field} {n}" for n in (1, 2, 3) for field in ("what", "why", "caution", "incomplete")]
    assert [each for each in told if each in brief] == ["what 2", "what 3", "why 3", "caution 3", "incomplete 3"]
    assert [request.task for request in model.seen("verifier") if "<what" in request.text] == []
    assert "AC-4 is unproven: its builder left undone: <incomplete 4>." in done.json["notes"]


def test_roles_get_their_own_sections_and_agents_md_in_place_of_claude_md(project, model):
    rules = "| Section | planner | builder |\n|-|-|-|\n| § 1 | x | |\n| § 2 | | x |\n\n## 1. A\nPLAN\n## 2. B\nBUILD\n"
    files = {"rules.md": rules.replace("\n", "\r\n"), "AGENTS.md": "SHARED", "CLAUDE.md": "SHADOWED"}
    project.prepare(team(task(1)), STARTER | files, f'references = ["rules.md"]\n{CHECKS}')

    project.auto()

    words = ("PLAN", "BUILD", "SHARED", "SHADOWED")
    assert {role: [word for word in words if word in model.seen(role)[0].text] for role in ROLES} == {
        "specifier": ["SHARED"],
        "planner": ["PLAN", "SHARED"],
        "builder": ["BUILD", "SHARED"],
        "verifier": ["SHARED"],
    }


def test_fixed_part_of_each_request_is_at_most_8_kb_with_claude_md_in_it(project, model):
    project.prepare(team(task(1)), STARTER | {"CLAUDE.md": "HOUSE RULES"}, api="anthropic")

    project.auto()

    for role in ROLES:
        first = model.seen(role)[0]
        assert "HOUSE RULES" in first.prompt
        assert len(json.dumps([first.body["system"], first.body["tools"]]).encode()) <= 8000, role
