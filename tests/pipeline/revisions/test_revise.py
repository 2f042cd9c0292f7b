"""A changed requirement rebuilds what rests on the change, and nothing else."""

import re
import shutil

import pytest

from depute.testing import Failure, Result, ScriptedModel, turns

from support.project import BRANCH
from support.revising import builds_as_told, fates, revise, revising, reword
from support.roles import BUILT, ask, bash, builders, finding, findings, plan, quick, requirement, task, team, write

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def one_model():
    """A work pins its model's address, and the tests here share a work."""
    with ScriptedModel({}) as model:
        yield model


@pytest.fixture
def model(one_model):
    one_model.requests.clear()
    return one_model


@pytest.fixture
def finished(project, model, tmp_path_factory):
    """TASK-02 builds on TASK-01, and TASK-03 stands alone. It is built once, and copied."""
    model.script = team(task(1), task(2, after=[1]), task(3), builder=builds_as_told)
    original = tmp_path_factory.getbasetemp() / f"finished-{model.url.rpartition(':')[2]}"
    if original.exists():
        shutil.copytree(original, project.root, dirs_exist_ok=True)
    else:
        project.prepare(model.script)
        project.auto()
        shutil.copytree(project.root, original)
    model.requests.clear()
    return project


def built(project):
    return sorted({request.task for request in project.model.seen("builder")})


def test_a_changed_criterion_is_shown_at_a_gate_and_then_redoes_its_task_alone(finished, model):
    before = finished.git("rev-parse", BRANCH)
    reword(finished, "Part 2 exists.", "Part 2 says two.")
    revising(model, task(2, after=[1], verify=["grep two part-2.txt"]))

    waiting = finished.depute("revise", "WORK-01", "--json", expect=3)

    assert fates(waiting) == {"kept": ["TASK-01", "TASK-03"], "redone": ["TASK-02"]}
    assert 'AC-2 changes from "Part 2 exists." to "Part 2 says two."' in waiting.json["gates"][0]["summary"]
    assert "$ grep two part-2.txt" in waiting.json["gates"][0]["summary"]
    assert (finished.git("rev-parse", BRANCH), built(finished)) == (before, [])

    done = finished.depute("approve", "WORK-01", "--json")

    assert (done.json["verified"], done.json["revision"]) == (True, 2)
    assert [request.model for request in model.requests] == ["planner", "builder", "builder", "verifier"]
    assert "has landed before" in model.seen("verifier")[0].text
    assert finished.git("rev-parse", f"{BRANCH}~") == before
    assert finished.git("diff", "--name-only", before, BRANCH) == "part-2.txt"
    assert "Depute-Revision: 2\nDepute-Task: TASK-02" in finished.git("log", "-1", "--format=%B", BRANCH)
    assert "| TASK-02 | Add part 2 | redone |" in finished.document("REVISIONS.md").read_text()


def test_a_sentence_adds_a_criterion(finished, model):
    model.script["specifier"] = turns(requirement(["AC-1", "AC-2", "AC-3", "AC-4"]))
    revising(model, task(4, after=[2]))

    done = revise(finished, "A fourth part, please.")

    assert "A fourth part, please." in model.seen("specifier")[0].text
    assert "new criteria start at AC-4" in model.seen("specifier")[0].text
    assert (built(finished), finished.commits(), done.json["verified"]) == (["TASK-04"], 4, True)
    assert "- AC-4: Part 4 exists." in finished.document("Requirement.md").read_text()


def test_a_dropped_criterion_has_its_code_reverted_and_its_id_is_never_used_again(finished, model):
    reword(finished, "- AC-3: Part 3 exists.\n", "")
    revising(model)

    done = revise(finished)

    assert "part-3.txt" not in finished.files()
    assert (done.tasks["TASK-03"], done.json["verified"], built(finished)) == ("removed", True, [])
    assert "no longer wanted" in model.seen("verifier", "TASK-03")[0].text
    assert "AC-3" not in finished.depute("verify", "WORK-01", "--yes").stdout

    reword(finished, "- AC-2: Part 2 exists.\n", "- AC-2: Part 2 exists.\n- AC-3: Something else.\n")
    assert "never used again: make it AC-4" in finished.depute("revise", "WORK-01", expect=2).stderr

    reword(finished, "Something else.", "Part 3 exists.")
    revising(model, task(3))
    assert revise(finished).tasks["TASK-03"] == "done"
    assert (finished.show("part-3.txt"), finished.commits()) == ("3", 5)


def test_a_builder_removes_what_git_cannot_revert(project, model):
    def appends(request):
        return turns(bash("echo 2 > part-2.txt; echo hello 2 >> greeting.txt"), BUILT)(request)

    first = turns(bash("echo 1 > part-1.txt; echo hello 1 >> greeting.txt"), BUILT)
    project.prepare(team(task(1), task(2, after=[1]), builder=builders(TASK_01=first, TASK_02=appends)))
    project.auto()
    reword(project, "- AC-1: Part 1 exists.\n", "")
    revising(model, task(2))
    model.script["builder"] = builders(
        TASK_01=turns(write("greeting.txt", "hello\nhello 2\n"), BUILT), TASK_02=turns(BUILT)
    )

    assert revise(project).json["verified"] is True
    assert "have been reverted in your folder" in model.seen("builder", "TASK-01")[-1].text
    assert (project.show("greeting.txt"), "part-1.txt" in project.files()) == ("hello\nhello 2", False)


def test_a_change_at_the_root_redoes_what_builds_on_it_and_commits_only_what_changes(finished, model):
    reword(finished, "Part 1 exists.", "Part 1 says one.")
    revising(model)

    done = revise(finished)

    assert built(finished) == ["TASK-01", "TASK-02"]
    assert "It builds on TASK-01" in model.seen("builder", "TASK-02")[0].text
    assert (finished.show("part-1.txt"), finished.commits(), done.json["verified"]) == ("one", 4, True)
    assert all(each["commit"] for each in done.json["tasks"])


def test_a_second_revision_undoes_the_first(finished, model):
    original = finished.git("rev-parse", f"{BRANCH}^{{tree}}")
    revising(model)
    reword(finished, "Part 3 exists.", "Part 3 says three.")
    revise(finished)
    assert finished.show("part-3.txt") == "three"

    reword(finished, "Part 3 says three.", "Part 3 exists.")
    done = revise(finished)

    assert finished.git("rev-parse", f"{BRANCH}^{{tree}}") == original
    assert (finished.commits(), done.json["revision"], done.json["verified"]) == (5, 3, True)


def test_a_reworded_criterion_that_the_code_meets_already_still_reaches_git(finished, model):
    reword(finished, "Part 3 exists.", "Part 3 is there.")
    revising(model)
    revise(finished)

    assert (finished.commits(), finished.git("diff", f"{BRANCH}~", BRANCH)) == (4, "")
    assert "Part 3 is there." in finished.depute("verify", "WORK-01", "--yes").stdout


def test_a_kept_task_that_turns_red_is_repaired(finished, model):
    reword(finished, "Part 2 exists.", "Part 2 says two.")
    revising(model)
    careless = turns(bash("echo two > part-2.txt; rm part-3.txt"), BUILT)
    model.script["builder"] = builders(TASK_02=careless, TASK_04=turns(write("part-3.txt", "3\n"), BUILT))

    assert revise(finished).json["verified"] is True
    assert "test -f part-3.txt" in model.seen("builder", "TASK-04")[0].text
    assert (finished.show("part-2.txt"), finished.show("part-3.txt")) == ("two", "3")


def test_a_revision_after_a_merge_builds_on_what_the_user_has_today(finished, model):
    finished.depute("merge", "WORK-01")
    finished.git("branch", "--delete", BRANCH)
    finished.commit({"part-3.txt": "mine\n"})
    mine = finished.git("rev-parse", "HEAD")
    reword(finished, "Part 2 exists.", "Part 2 says two.")
    revising(model)

    assert revise(finished).json["verified"] is True
    assert (finished.git("rev-parse", "HEAD"), finished.git("rev-parse", f"{BRANCH}~")) == (mine, mine)
    finished.depute("merge", "WORK-01")
    assert (finished.show("part-2.txt", "main"), finished.show("part-3.txt", "main")) == ("two", "mine")


def test_a_rejected_revision_changes_nothing(finished, model):
    spent = ("usage", "usage_by_model", "documents")

    def state():
        status = {key: value for key, value in finished.status().json.items() if key not in spent}
        documents = [finished.document(name).read_text() for name in ("Requirement.md", "PLAN.md", "DECISIONS.md")]
        return status, documents, finished.git("for-each-ref"), finished.document("TASK-04.md").exists()

    before = state()
    reword(finished, "Part 3 exists.", "Part 3 says three.")
    model.script["planner"] = turns(ask(), plan(task(4, criteria=[])))
    finished.depute("revise", "WORK-01", expect=3)
    finished.depute("answer", "WORK-01", "2", expect=3)

    finished.depute("reject", "WORK-01", "--note", "No.")

    assert state() == before
    assert built(finished) == []
    assert "says three" in finished.document("Requirement.dropped.md").read_text()


def test_an_undecided_revision_can_be_refined_by_asking_again_or_by_an_edit(finished, model):
    revising(model)
    reword(finished, "Part 3 exists.", "Part 3 says three.")
    finished.depute("revise", "WORK-01", expect=3)
    reword(finished, "Part 2 exists.", "Part 2 says two.")
    assert fates(finished.depute("approve", "WORK-01", "--json", expect=3))["redone"] == ["TASK-02", "TASK-03"]

    model.script["specifier"] = turns(requirement(["AC-1", "AC-2", "AC-3"]))
    again = finished.depute("revise", "WORK-01", "As it was.", "--json", expect=3)

    assert "Part 2 says two." in model.seen("specifier")[0].text
    assert fates(again) == {"kept": ["TASK-01", "TASK-02", "TASK-03"]}


def test_a_parked_work_keeps_its_open_question_through_a_revision(project, model):
    asking = turns(write("part-1.txt", "1\n"), ask(), BUILT)
    project.prepare(team(task(1), task(2), builder=lambda r: (asking if r.task == "TASK-01" else builds_as_told)(r)))
    question = project.gated(expect=3).json["gates"]
    reword(project, "Part 2 exists.", "Part 2 says two.")
    revising(model)

    assert project.depute("revise", "WORK-01", "--json", expect=3).gates == ["plan"]
    assert project.depute("approve", "WORK-01", "--json", expect=3).json["gates"] == question
    assert project.depute("answer", "WORK-01", "1", "--json").attempts == {"TASK-01": 1, "TASK-02": 2}
    assert (project.show("part-1.txt"), project.show("part-2.txt")) == ("1", "two")


def test_a_failed_work_is_freed_by_dropping_the_criterion_that_it_failed_on(project, model):
    project.prepare(team(task(1), task(2, after=[1]), builder=builders(TASK_01=turns(BUILT))))
    assert project.auto(expect=1).tasks == {"TASK-01": "failed", "TASK-02": "blocked"}
    reword(project, "- AC-1: Part 1 exists.\n", "")
    revising(model, task(2))

    done = revise(project)

    assert (done.tasks, done.json["verified"]) == ({"TASK-01": "removed", "TASK-02": "done"}, True)


def test_a_work_that_has_no_plan_yet_is_planned_from_the_revised_requirement(project, model):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    model.script |= team(task(1), task(2))

    assert revise(project, "Two parts.").tasks == {"TASK-01": "done", "TASK-02": "done"}


def test_a_quick_work_can_be_revised(project, model):
    project.prepare(team(task(1)))
    project.auto(*quick())
    project.document("Requirement.md").write_text("# Parts\n\n- AC-1: Add the parts.\n- AC-2: Part 2 exists.\n")
    revising(model, task(2))

    assert revise(project).attempts == {"TASK-01": 1, "TASK-02": 1}


def test_the_review_sits_again_and_its_findings_in_changed_files_are_void(project, model):
    found = [finding("low", "One is untidy."), finding("low", "Two is untidy.", file="part-2.txt")]
    project.prepare(team(task(1), task(2), builder=builds_as_told, reviewer=turns(findings(*found))))
    project.auto()
    reviews = len(model.seen("reviewer"))
    model.script["reviewer"] = turns(findings())
    reword(project, "Part 2 exists.", "Part 2 says two.")
    revising(model)

    revise(project)

    assert len(model.seen("reviewer")) == 2 * reviews
    assert re.findall(r"Now (\w+)", project.document("REVIEW.md").read_text()) == ["left", "void"]
    assert [path.name for path in project.document("TODO").iterdir()] == ["F-1.md"]


def test_a_revision_that_cannot_be_drafted_leaves_the_work_as_it_was(finished, model):
    renumbered = [{"id": "AC-1", "text": "Part 2 exists."}]
    model.script["specifier"] = turns(Result(title="Parts", summary="", criteria=renumbered))

    failed = finished.depute("revise", "WORK-01", "Only part 2.", "--auto", "--json", expect=1)

    assert "don't renumber" in failed.json["reason"]
    model.script["specifier"] = turns(Failure(400))
    assert finished.depute("resume", "WORK-01", "--json").json["verified"] is True
    assert "Say what should change" in finished.depute("revise", "WORK-01", " ", expect=2).stderr
    assert finished.commits() == 3


def test_a_task_cannot_stay_as_it_is_once_its_criterion_is_dropped(finished, model):
    reword(finished, "- AC-1: Part 1 exists.\n", "")
    model.script["planner"] = turns(plan(task(2, after=[1])), plan(task(2)))

    revise(finished)

    assert "TASK-01 serves AC-1, which is dropped" in model.seen("planner")[1].text
    assert "part-1.txt" not in finished.files()


def test_a_new_task_that_shares_an_unchanged_criterion_replaces_nothing(finished, model):
    reword(finished, "- AC-3: Part 3 exists.\n", "- AC-3: Part 3 exists.\n- AC-4: Part 4 exists.\n")
    revising(model, task(4, criteria=["AC-3", "AC-4"]))

    assert fates(finished.depute("revise", "WORK-01", "--json", expect=3)).keys() == {"kept", "added"}


def test_the_users_own_command_does_not_bring_back_what_they_have_dropped(project, model):
    project.prepare(team(task(1), task(2)))
    project.auto("--verify", "ls part-2.txt")
    reword(project, "- AC-2: Part 2 exists.\n", "")
    revising(model, retire=["ls part-2.txt"])

    assert revise(project).tasks == {"TASK-01": "done", "TASK-02": "removed"}
    assert "part-2.txt" not in project.files()


def test_a_removal_that_is_skipped_leaves_the_work_unverified(finished, model):
    reword(finished, "- AC-3: Part 3 exists.\n", "")
    revising(model)
    model.script |= {"verifier": turns(Result(verdict="fail", criteria=[])), "builder": turns(BUILT)}
    finished.depute("revise", "WORK-01", "--auto", expect=1)

    done = finished.depute("skip", "WORK-01", "TASK-03", "--json", expect=4).json

    assert done["verified"] is False and "still on the branch" in done["notes"][0]


def test_an_edit_made_while_a_revision_is_drafted_is_kept(finished, model):
    reword(finished, "Part 3 exists.", "Part 3 says three.")
    model.script["planner"] = turns(ask(), plan())
    finished.depute("revise", "WORK-01", expect=3)
    reword(finished, "Part 2 exists.", "Part 2 says two.")

    assert "Requirement.dropped.md" in finished.depute("answer", "WORK-01", "1", expect=3).stderr
    assert "says two" in finished.document("Requirement.dropped.md").read_text()
