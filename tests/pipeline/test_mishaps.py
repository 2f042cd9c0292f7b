"""What changes around a work while it runs: its branch, its limits, and whatever `setup` depends on."""

import pytest

from depute.testing import turns

from support.project import BRANCH, CHECKS
from support.roles import BUILT, ask, bash, build_part, builders, quick, task, team, write, write_part

pytestmark = [pytest.mark.thorough, pytest.mark.confined]


def asks_first(request):
    return turns(ask(irreversible=True), write_part(request), BUILT)(request)


def test_work_whose_landed_commit_was_taken_off_the_branch_is_not_verified(project):
    project.prepare(team(task(1, verify=["ls part-*"]), task(2, [1]), builder=builders(TASK_02=asks_first)))
    project.auto(expect=3)
    project.git("branch", "--force", BRANCH, "main")

    done = project.depute("answer", "WORK-01", "1", "--json", expect=4)

    assert done.json["verified"] is False
    assert "TASK-01" in done.json["notes"][0]


def test_work_whose_builder_committed_on_the_branch_itself_is_not_verified(project):
    unjudged = bash(f"git switch {BRANCH} && echo x > extra.txt && git add . && git commit -m Mine && rm extra.txt")
    project.prepare(
        team(task(1), builder=turns(unjudged, write("part-1.txt"), BUILT)), settings=f'sandbox = "off"\n{CHECKS}'
    )

    done = project.auto(expect=4)

    assert done.json["verified"] is False
    assert "1 commit that depute did not land" in done.json["notes"][0]


def test_lowering_attempts_lets_the_one_under_way_finish(project):
    def builder(request):
        return BUILT if request.attempt == 1 else asks_first(request)

    project.prepare(team(task(1), builder=builder))
    project.auto(expect=3)
    project.configure(f"{CHECKS}[limits]\nattempts = 1")

    assert project.depute("answer", "WORK-01", "1", "--json").attempts == {"TASK-01": 2}


def test_raising_attempts_does_not_overrule_an_answer(project):
    project.prepare(team(builder=turns(BUILT)), settings="[limits]\nattempts = 1")
    project.depute("work", "Add it.", "--quick", "--no-checks", expect=3)
    project.configure("[limits]\nattempts = 2")

    skipped = project.depute("answer", "WORK-01", "skip", "--json")

    assert (skipped.tasks, skipped.attempts) == ({"TASK-01": "removed"}, {"TASK-01": 1})


def test_setup_that_failed_runs_again_on_fresh_copies_and_without_its_leavings(project):
    settings = '[workspace]\ncopy = [".env"]\nsetup = "mkdir made && grep right .env"'
    project.prepare(team(task(1)), {".gitignore": ".env\n"}, settings)
    project.write({".env": "wrong\n"})
    project.auto(expect=3)
    project.write({".env": "right\n"})

    project.depute("resume", "WORK-01")


def test_setup_that_fails_without_the_change_too_pauses_and_spends_no_attempt(project):
    outage = project.shared / "outage"
    builder = turns(bash(f"touch part-1.txt uv.lock {outage}"), BUILT)
    project.prepare(team(task(1), builder=builder), settings=f'{project.sharing}setup = "test ! -e {outage}"')

    assert "The setup command failed" in project.auto(expect=3).json["reason"]
    outage.unlink()

    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}


def test_change_that_breaks_setup_is_refused(project):
    builder = turns([write("part-1.txt"), write("uv.lock")], BUILT)
    settings = '[workspace]\nsetup = "test ! -e uv.lock"\n[limits]\nattempts = 1'
    project.prepare(team(task(1), builder=builder), settings=settings)

    assert "failed (setup: exit 1)" in project.auto(expect=1).json["reason"]


@pytest.mark.parametrize("commit", ["true", "git add . && git commit -qm Start"])
def test_files_of_a_repository_that_a_builder_made_inside_the_project_land(project, commit):
    scaffold = bash(f"git init -q app && cd app && echo x > main.txt && {commit}")
    project.prepare({**team(), "builder": turns(scaffold, BUILT)})

    project.auto("--quick", "--verify", "test -f app/main.txt")

    assert project.show("app/main.txt") == "x"


def test_change_that_adds_a_file_which_setup_left_in_another_worktree_lands(project):
    settings = """
        [workspace]
        setup = "case $PWD in */check-*) echo made > made.txt;; esac"
        [checks]
        test = { run = "true", when = "land" }
    """
    builder = turns(write("made.txt", "mine\n"), BUILT)
    project.prepare(team(task(1, verify=[]), builder=builder), settings=settings)

    project.auto(expect=4)  # With no command to run before it, landing is the first to use that worktree.

    assert project.show("made.txt") == "mine"


@pytest.mark.parametrize("text", ["#\t\nAdd part 1.", "\x1b[0m\nAdd part 1."])
def test_quick_request_whose_first_line_has_no_words_is_titled_by_the_rest(project, text):
    project.prepare(team(builder=build_part))

    assert "Add part 1." in project.depute("work", text, *quick(), "--json").json["title"]
