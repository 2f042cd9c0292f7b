"""What a person types into a document is taken, or kept and reported."""

import shutil

import pytest

from depute.testing import turns

from support.revising import revising, reword
from support.roles import BUILT, ask, plan, requirement, task, team, write

pytestmark = pytest.mark.thorough

MINE = "MY-EDIT: keep the old API."


def edit(project, name, text=MINE):
    with project.document(name).open("a") as document:
        document.write(f"\n{text}\n")


def holding(project, text=MINE):
    folder = project.document("").parent
    return sorted(path.name for path in folder.rglob("[!.]*") if path.is_file() and text.encode() in path.read_bytes())


def reach_plan_gate(project, script):
    project.prepare(script)
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)


@pytest.mark.parametrize("answer", [("approve",), ("reject", "--note", "Shorter.")])
def test_edit_at_the_plan_gate_goes_to_the_planner_once_and_the_new_plan_is_asked_about(project, model, answer):
    reach_plan_gate(project, team(task(1)))
    edit(project, "PLAN.md")
    edit(project, "TASK-01.md", "Use tabs.")
    assert "edited WORK-01/PLAN.md, WORK-01/TASK-01.md" in project.depute("resume", "WORK-01", expect=3).stdout

    again = project.depute(answer[0], "WORK-01", *answer[1:], "--json", expect=3)

    brief = model.seen("planner")[-1].text
    assert (f"+{MINE}" in brief, "+Use tabs." in brief, again.gates) == (True, True, ["plan"])
    assert "kept as PLAN.sent.md, TASK-01.sent.md" in again.stderr
    assert "PLAN.sent.md" in holding(project)
    assert project.depute("approve", "WORK-01", "--json").json["notes"] == []
    assert len(model.seen("planner")) == 2


def test_plan_that_was_only_saved_again_is_no_edit_and_one_that_cannot_be_read_is_refused(project, model):
    reach_plan_gate(project, team(task(1)))
    text = project.document("PLAN.md").read_text()
    project.document("PLAN.md").write_bytes((text + "Café\n").encode("cp1252"))
    assert "Save it as UTF-8" in project.depute("approve", "WORK-01", expect=2).stderr
    project.document("PLAN.md").write_bytes(text.replace("\n", " \r\n").rstrip().encode("utf-8-sig"))

    assert project.depute("approve", "WORK-01", "--json").json["notes"] == []
    assert len(model.seen("planner")) == 1


def test_edit_of_a_revisions_plan_stops_its_approval(project, model):
    project.prepare(team(task(1)))
    project.auto()
    reword(project, "Part 1 exists.", "Part 1 is there.")
    revising(model, task(1, description="Write it anew."))
    project.depute("revise", "WORK-01", expect=3)
    edit(project, "TASK-01.md")

    assert "edited TASK-01.md" in project.depute("approve", "WORK-01", expect=2).stderr

    project.depute("reject", "WORK-01", "--note", "No.")
    assert holding(project) == ["TASK-01.edited.md"]


def test_edits_of_every_other_document_are_kept_and_reported(project):
    project.prepare(team(task(1), builder=turns(ask(), write("part-1.txt"), BUILT)))
    project.gated(expect=3)
    for name in ("PLAN.md", "TASK-01.md", "TASK-01_result.md", "DECISIONS.md", "activity.log", "../WORK-LIST.md"):
        edit(project, name)

    notes = " ".join(project.depute("answer", "WORK-01", "1", "--json").json["notes"])

    kept = ["DECISIONS.edited.md", "PLAN.edited.md", "TASK-01.md", "TASK-01_result.edited.md", "WORK-LIST.edited.md"]
    assert holding(project) == [*kept, "activity.edited.log"]
    assert "You have edited WORK-01/TASK-01.md" in notes
    assert "WORK-01/DECISIONS.edited.md" in notes
    assert "| done |" in project.document("PLAN.md").read_text()


def test_task_of_a_rejected_draft_goes_and_a_persons_file_of_a_like_name_stays(project, model):
    reach_plan_gate(project, team(task(1), planner=turns(plan(task(1), task(2, criteria=["AC-1"])))))
    edit(project, "TASK-02 notes 2.md")
    edit(project, "TASK-09.md")
    model.script["planner"] = turns(plan(task(1)))

    project.depute("reject", "WORK-01", "--note", "One task.", expect=3)

    assert not project.document("TASK-02.md").exists()
    assert holding(project) == ["TASK-02 notes 2.md", "TASK-09.md"]


def test_edit_of_the_requirement_while_it_is_drafted_again_is_kept(project, model):
    def specifier(_):
        edit(project, "Requirement.md")
        return requirement(["AC-1", "AC-2"])

    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    model.script["specifier"] = specifier

    again = project.depute("reject", "WORK-01", "--note", "More.", expect=3)

    assert (holding(project), "Requirement.edited.md" in again.stdout) == (["Requirement.edited.md"], True)
    assert "AC-2" in project.document("Requirement.md").read_text()


def test_comment_in_the_requirement_outlives_its_approval_and_its_revision(project, model):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    edit(project, "Requirement.md", f"<!-- {MINE} -->")
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")
    project.depute("resume", "WORK-01")
    assert holding(project) == ["Requirement.md"]
    model.script["specifier"] = turns(requirement(["AC-1", "AC-2"]))
    revising(model, task(2))

    project.depute("revise", "WORK-01", "Add part 2.", "--auto")

    assert len(holding(project)) == 1


@pytest.mark.parametrize("is_edited", [False, True])
def test_documents_with_no_recorded_hash_are_still_told_from_edits(project, model, is_edited):
    reach_plan_gate(project, team(task(1)))
    shutil.rmtree(project.document("../.written"))
    if is_edited:
        edit(project, "PLAN.md")

    outcome = project.depute("approve", "WORK-01", "--json", expect=3 if is_edited else 0)

    assert (outcome.json["notes"], MINE in model.seen("planner")[-1].text) == ([], is_edited)


def test_documents_are_as_private_as_the_journal_even_in_a_folder_that_was_not(project):
    project.prepare(team(task(1)))
    folder = project.root / ".depute/works"
    folder.mkdir(parents=True, mode=0o755)

    project.auto()

    paths = [folder, *(path for path in folder.rglob("*") if path.is_file())]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert project.git("add", "--all", "--dry-run") == ""
