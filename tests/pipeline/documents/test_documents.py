import re
import shutil

from depute.testing import turns

from support.roles import BUILT, ask, build_part, builders, task, team


def test_documents_tell_the_whole_course_and_are_made_again_if_deleted(project):
    def second(request):
        return turns(ask(), BUILT)(request) if request.attempt == 1 else build_part(request)

    project.prepare(team(task(1, title='Add "a" | <b>'), task(2, [1]), builder=builders(TASK_02=second)))
    project.gated(expect=3)
    assert "depute answer WORK-01 CHOICE --gate G-3" in project.document("DECISIONS.md").read_text()
    commit = project.depute("answer", "WORK-01", "2", "--json").json["tasks"][1]["commit"]

    folder = project.document("")
    read = {path.name: path.read_text() for path in folder.iterdir()}
    tasks = {"TASK-01.md", "TASK-02.md", "TASK-01_result.md", "TASK-02_result.md"}
    assert set(read) == {"Requirement.md", ".Requirement.md", "PLAN.md", "DECISIONS.md", "activity.log", *tasks}
    assert 'TASK_01["TASK-01: Add #34;a#34; | #60;b#62;"]\n' in read["PLAN.md"]
    assert "TASK_01 --> TASK_02" in read["PLAN.md"]
    assert f"| Add part 2 | TASK-01 | AC-2 | done | {commit[:8]} |" in read["PLAN.md"]
    assert "- AC-2: Part 2 exists." in read["TASK-02.md"]
    assert 'Sent back: the check "test -f part-2.txt" failed (exit 1).' in read["TASK-02_result.md"]
    assert "**Chosen by user:** sqlite" in read["DECISIONS.md"]
    assert "| Add the parts | done |" in (folder.parent / "WORK-LIST.md").read_text()
    assert project.git("status", "--porcelain") == ""

    form = r"\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ\] ([A-Z_]+ — .+)"
    entries = [re.fullmatch(form, line)[1] for line in read["activity.log"].splitlines()]
    landmarks = [
        "ORCHESTRATOR_START — state=running",
        "GATE_WAIT — gate=G-1 kind=requirement",
        "GATE_APPROVED — gate=G-1 kind=requirement by=user",
        "STAGE_DONE — stage=specifier",
        "STAGE_START — stage=builder task=TASK-02 attempt=1",
        "DECISION_WAIT — gate=G-3 kind=decision task=TASK-02",
        "DECISION — id=D-01 task=TASK-02 by=user chosen=sqlite",
        f"COMMIT — task=TASK-02 commit={commit}",
        "ORCHESTRATOR_DONE — state=done",
    ]
    assert list(dict.fromkeys(entry for entry in entries if entry in landmarks)) == landmarks
    assert entries.count("STAGE_START — stage=specifier") == 1

    shutil.rmtree(project.root / ".depute")
    project.depute("resume", "WORK-01")
    assert {path.name: path.read_text() for path in folder.iterdir()} == read


def test_status_of_a_copied_project_names_its_own_documents_and_an_edit_that_is_not_built(project):
    project.prepare(team(task(1)))
    assert project.auto().json["notes"] == []
    project.cwd = shutil.copytree(project.root, project.scratch / "copy")
    folder = project.cwd / ".depute/works/WORK-01"
    (folder / "Requirement.md").write_text(project.document("Requirement.md").read_text() + "- AC-2: More.\n")

    status = project.status().json

    assert status["documents"] == str(folder)
    assert "`depute revise WORK-01` takes it" in status["notes"][0]
