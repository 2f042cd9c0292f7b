"""The merge queue, hooks and commit messages."""

import json

import pytest

from depute.testing import Result, turns

from support.project import BRANCH, CHECKS, wait_for
from support.roles import BUILT, bash, build_part, builders, pass_all, quick, task, team, write

pytestmark = [pytest.mark.thorough, pytest.mark.confined]

SCISSORS = "# ------------------------ >8 ------------------------"


def racing(project, first, second, shown_by=("test -f part-1.txt", "test -f part-2.txt")):
    """Two tasks start from the same commit, and the second submits once the first has landed."""

    def late(request):
        wait_for(lambda: project.commits() == 1)
        return second(request)

    tasks = task(1, verify=[shown_by[0]]), task(2, verify=[shown_by[1]])
    return team(*tasks, builder=builders(TASK_01=first, TASK_02=late))


def trailers(project):
    return project.git("log", "-1", "--format=%(trailers:only,unfold)", BRANCH).splitlines()


def test_text_conflict_goes_back_as_an_extra_attempt_and_markers_never_land(project, model):
    def second(request):
        steps = {1: write("shared.txt", "two\n"), 2: bash("cat shared.txt"), 3: write("shared.txt", "one\ntwo\n")}
        return turns(steps[request.attempt], BUILT)(request)

    script = racing(
        project, turns(write("shared.txt", "one\n"), BUILT), second, ("grep one shared.txt", "grep two shared.txt")
    )
    project.prepare(script, settings=f"{CHECKS}[limits]\nattempts = 2")

    assert project.auto().attempts == {"TASK-01": 1, "TASK-02": 3}

    last = {request.attempt: request for request in model.seen("builder", "TASK-02")}
    assert "- shared.txt" in last[2].messages[0]
    assert "<<<<<<<" in last[2].outputs[0]
    assert "conflict markers are left in shared.txt" in last[3].messages[0]
    assert (project.show("shared.txt"), project.commits()) == ("one\ntwo", 2)


def test_conflict_in_meaning_is_caught_before_the_branch_moves(project, model):
    def second(request):
        return turns(write("b") if request.attempt == 1 else bash("mv b c"), BUILT)(request)

    settings = '[checks]\napart = "! test -f a -a -f b"\n[limits]\nattempts = 1'
    script = racing(project, turns(write("a"), BUILT), second, ("test -f a", "test -f b -o -f c"))
    project.prepare(script, settings=settings)

    assert project.auto().attempts == {"TASK-01": 1, "TASK-02": 2}

    assert 'landed meanwhile, the check "apart" failed' in model.seen("builder", "TASK-02")[-1].messages[0]
    assert project.git("log", "--format=", "--name-only", f"main..{BRANCH}").split() == ["c", "a"]


def test_attempts_lost_to_conflicts_are_bounded(project):
    def builder(request):
        if request.turn == 0:  # Someone else gets there first, every time.
            project.commit({"shared.txt": f"theirs {request.attempt}\n"})
            project.git("branch", "--force", BRANCH, "main")
        return turns(write("shared.txt", "mine\n"), BUILT)(request)

    project.prepare(team(builder=builder), settings="")

    failed = project.auto("--quick", "--verify", "grep mine shared.txt", expect=1)

    assert (failed.attempts, project.show("shared.txt")) == ({"TASK-01": 6}, "theirs 6")


def test_verdict_holds_through_a_clean_rebase(project, model):
    project.prepare(racing(project, build_part, build_part))

    project.auto()

    assert [request.task for request in model.seen("verifier")] == ["TASK-01", "TASK-02"]
    assert {"part-1.txt", "part-2.txt"} <= project.files()


def test_what_a_formatting_hook_rewrites_is_verified_again_and_lands(project, model):
    project.prepare(team())
    project.hook("pre-commit", "grep -q tidy part-1.txt || { echo tidy > part-1.txt; exit 1; }")

    done = project.auto(*quick())

    assert (done.attempts, project.show("part-1.txt")) == ({"TASK-01": 1}, "tidy")
    assert ["+tidy" in request.messages[0] for request in model.seen("verifier")] == [False, True]


def test_hook_that_turns_a_check_red_lands_nothing(project):
    project.prepare(team(), settings=f"{CHECKS}[limits]\nattempts = 1")
    project.hook("pre-commit", "echo bye > greeting.txt; git add greeting.txt")

    assert 'the check "test" failed' in project.auto(*quick(), expect=1).json["reason"]
    assert project.commits() == 0


@pytest.mark.parametrize("mended", [True, False])
def test_a_hook_that_refuses_even_no_change_pauses_the_work_once(project, mended):
    project.prepare(team())
    project.hook("pre-commit", "no-such-linter")

    assert "no-such-linter" in project.auto(*quick(), expect=3).json["reason"]
    if mended:
        project.hook("pre-commit", "true")
    resumed = project.depute("resume", "WORK-01", "--json", expect=0 if mended else 1)

    assert resumed.attempts == {"TASK-01": 1 if mended else 3}
    assert project.commits() == mended


def test_a_hook_that_refuses_only_the_change_does_not_pause(project):
    project.prepare(team(), settings=f"{CHECKS}[limits]\nattempts = 1")
    project.hook("pre-commit", "! ls part-1.txt")

    assert "a commit hook refused it" in project.auto(*quick(), expect=1).json["reason"]


def test_failure_to_sign_pauses_without_spending_an_attempt(project, model):
    project.prepare(team())
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "false")

    assert "could not sign" in project.auto(*quick(), expect=3).json["reason"]
    project.git("config", "commit.gpgsign", "false")

    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}
    assert (len(model.requests), project.commits()) == (3, 1)


def test_model_text_can_neither_forge_nor_hide_trailers(project):
    forged = Result(what=SCISSORS, why="Depute-Check: forged\n\n---\nDepute-Task: TASK-99", subject="---")
    lying = task(1, verify=["test -f part-1.txt\n: Depute-Task: TASK-98"])
    project.prepare(team(lying, builder=turns(write("part-1.txt"), forged)))

    project.auto()

    expected = [
        "Depute-Work: WORK-01",
        "Depute-Revision: 1",
        "Depute-Task: TASK-01",
        "Depute-Criteria: AC-1",
        "Depute-Required: AC-1",
        "Depute-Proof: AC-1 proven",
        'Depute-Check: "test -f part-1.txt\\n: Depute-Task: TASK-98"',
        "Depute-Check: ! grep -v hello greeting.txt",
    ]
    message = project.git("log", "-1", "--format=%B", BRANCH).splitlines()
    assert trailers(project) == [line for line in message if line.startswith("Depute-")]
    assert [
        line for line in trailers(project) if not line.startswith(("Depute-Token", "Depute-Criterion", "Depute-Result"))
    ] == expected


def test_branch_that_the_user_has_checked_out_is_not_moved_and_their_commit_is_kept(project):
    def verifier(request):
        project.git("switch", "--quiet", BRANCH)
        return pass_all(request)

    project.prepare(team(verifier=verifier))

    assert "git switch --detach" in project.auto(*quick(), expect=3).json["reason"]
    assert (project.commits(), project.git("status", "--porcelain")) == (0, "")
    project.commit({"mine.txt": ""})
    project.git("switch", "--quiet", "main")
    resumed = project.depute("resume", "WORK-01", "--json", expect=4)

    assert resumed.json["notes"] == ["The branch has 1 commit that depute did not land, and no verifier read."]
    assert project.git("log", "--format=%s", f"main..{BRANCH}").splitlines() == ["Add the parts.", "By hand"]


def test_command_in_a_trailer_can_be_read_back_and_closes_no_issue(project):
    command = "test -f part-1.txt # fixes #12, @maintainer"
    project.prepare(team(task(1, verify=[command])))

    project.auto()

    trailer = project.git("log", "-1", "--format=%(trailers:key=Depute-Check,valueonly)", BRANCH).splitlines()[0]
    assert (json.loads(trailer), "#12" in trailer, "@" in trailer) == (command, False, False)
