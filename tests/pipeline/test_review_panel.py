import pytest

from depute.testing import turns

from support.project import BRANCH, CHECKS
from support.roles import BUILT, builders, finding, findings, task, team, write

FIXER = turns(write("part-1.txt", "mended\n"), BUILT)


def reviewed(project, reviewer, settings="", **roles):
    """One task writes code, so one reviewer reads it for correctness and security."""
    first = turns([write("part-1.txt", "1\n"), write("code.py")], BUILT)
    builder = builders(TASK_01=first, TASK_02=roles.pop("fixer", FIXER), TASK_03=turns(write("more.txt"), BUILT))
    project.prepare(team(task(1), builder=builder, reviewer=reviewer, **roles), settings=f"{CHECKS}\n{settings}")


def heard(model):
    return sorted(request.domain for request in model.seen("reviewer") if request.turn == 0)


def test_serious_finding_is_fixed_once_the_new_head_is_reviewed_and_a_slight_one_is_kept(project, model):
    def reviewer(request):
        return findings() if "+mended" in request.text else findings(finding(), finding("low", "A slight matter"))

    reviewed(project, reviewer)
    project.write({".depute/rubric.md": "Our own rubric."})

    done = project.auto()

    assert (done.tasks, done.json["verified"]) == ({"TASK-01": "done", "TASK-02": "done"}, True)
    assert heard(model) == ["correctness and security"] * 2
    assert "F-1, high, at part-1.txt:1: It is wrong." in model.seen("builder", "TASK-02")[0].messages[0]
    assert "Our own rubric." in model.seen("reviewer")[0].prompt
    assert "Now fixed by TASK-02." in project.document("REVIEW.md").read_text()
    assert [(path.name, "A slight matter" in path.read_text()) for path in project.document("TODO").iterdir()] == [
        ("F-2.md", True)
    ]


def test_after_its_round_a_high_finding_waits_for_a_person_and_a_medium_one_is_waived(project, model):
    reviewed(project, turns(findings(finding(), finding("medium", "A lesser matter"))), '[review]\nfix_from = "medium"')

    summary = project.auto(expect=3).json["gates"][0]["summary"]
    assert ("F-1 high" in summary, "F-2" in summary) == (True, False)
    assert project.depute("answer", "WORK-01", "Try harder.", "--json", expect=3).tasks["TASK-03"] == "done"
    assert "The user adds: Try harder." in model.seen("builder", "TASK-03")[0].messages[0]

    assert project.depute("answer", "WORK-01", "waive", "--json").json["notes"] == [
        "F-1 (high) was waived by user: It is wrong.",
        "F-2 (medium) was waived by auto: A lesser matter",
    ]


def test_fix_that_does_not_land_leaves_its_finding_open(project, model):
    rude = turns(write("greeting.txt", "go away\n"), BUILT)
    reviewed(project, turns(findings(finding())), "[limits]\nattempts = 1", fixer=rude)

    assert project.auto(expect=3).gates == ["decision"]
    assert heard(model) == ["correctness and security"]

    project.git("switch", "--quiet", BRANCH)
    project.commit({"part-1.txt": "mended\n"})
    project.git("switch", "--quiet", "main")
    model.script["reviewer"] = turns(findings())
    done = project.depute("answer", "WORK-01", "check", "--json", expect=4)
    assert (done.tasks["TASK-02"], "1 commit that depute did not land" in done.json["notes"][0]) == ("removed", True)
    assert "Now fixed by hand." in project.document("REVIEW.md").read_text()


@pytest.mark.parametrize("command", ["resume", "retry"])
def test_reviewer_that_fails_stops_the_work_and_only_it_is_asked_again(project, model, command):
    reviewed(project, lambda request: "Looks fine to me." if request.domain == "security" else findings())
    project.write({".depute/domains/security.md": "A domain of the project has a reviewer of its own."})

    assert "The security reviewer gave no review" in project.auto(expect=1).json["reason"]
    model.requests.clear()
    model.script["reviewer"] = turns(findings())

    assert project.depute(command, "WORK-01", "--json").json["verified"] is True
    assert [request.domain for request in model.requests] == ["security"]


def test_finding_must_cite_a_line_that_exists_and_a_way_to_fail(project, model):
    wrong = findings(finding(line=2), finding(file="../part-1.txt"))
    reviewed(project, turns(wrong, findings(finding(scenario=" ")), findings()))

    assert list(project.auto().tasks) == ["TASK-01"]
    told = model.seen("reviewer")[-1].text
    assert all(cause in told for cause in ("has 1 lines, and no line 2", "no file ../part-1.txt", "must not be empty"))


def test_auditor_gets_the_whole_story_once_and_its_findings_are_handled_alike(project, model):
    reviewed(project, turns(findings()), "[review]\ncross_check = true", auditor=turns(findings(finding("critical"))))

    assert project.auto().tasks["TASK-02"] == "done"
    (audit,) = model.seen("auditor")
    assert all(
        part in audit.text for part in ("AC-1: Part 1", "One file a part.", "Made the change.", "+1", "- critical:")
    )
