import signal

import pytest

from depute.testing import turns

from support import calc
from support.project import BRANCH, CHECKS, wait_for
from support.roles import BUILT, builders, task, team, write

pytestmark = pytest.mark.thorough

CLASH = "echo The two clash; ! test -f part-1.txt -a -f mine"


def finish(project, settings=CHECKS, *options, tasks=None):
    project.prepare(team(*(tasks or [task(1)])), settings=settings)
    project.auto(*options)


def merge(project, expect=0, kept_warm=0):
    """If it is refused, nothing may have changed. Only a worktree that was set up is kept."""
    before = project.git("status", "--porcelain=2", "--branch")
    outcome = project.depute("merge", "WORK-01", expect=expect)
    assert (project.git("status", "--porcelain=2", "--branch") == before) == bool(expect)
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1 + kept_warm
    return outcome


@pytest.mark.parametrize("options", ["when = 'attempt'", "when = 'land'", "paths = ['elsewhere']"])
def test_check_that_is_red_only_on_the_merged_files_refuses_the_merge(project, options):
    finish(project, f"[checks]\napart = {{ run = '{CLASH}', {options} }}")
    project.commit({"mine": ""})

    said = merge(project, expect=1).stderr

    assert 'Running "apart" on the merged files.' in said
    assert 'the check "apart" failed (exit 1). Nothing was changed.' in said
    assert "\n  The two clash\n" in said
    assert f"run `git merge {BRANCH}`" in said


@pytest.mark.parametrize("whose", ["task's", "user's"])
def test_own_command_must_pass_though_it_fails_on_the_target_too(project, whose):
    command = "test -f part-1.txt -a ! -f mine"
    if whose == "task's":
        finish(project, tasks=[task(1, verify=[command])])
    else:
        finish(project, CHECKS, "--verify", command)
    project.commit({"mine": ""})

    assert f'the check "{command}" failed' in merge(project, expect=1).stderr


@pytest.mark.parametrize("adds_one", [False, True])
def test_targets_old_failure_is_said_and_excuses_only_itself(project, adds_one):
    uses_add = write("test_part.py", calc.suite(part=calc.ADD))
    script = team(task(1), builder=turns([write("part-1.txt"), uses_add], BUILT))
    project.prepare(script, {**calc.GREEN, ".gitignore": "__pycache__\n"}, calc.settings())
    project.auto()
    project.commit({"calc.py": calc.BROKEN} if adds_one else calc.HALF_RED)

    outcome = merge(project, expect=int(adds_one))

    if adds_one:
        assert "newly in test_part" in outcome.stderr
    else:
        assert 'The check "test" fails, as it did on main before.' in outcome.stdout


def test_failure_that_may_or_may_not_be_the_old_one_is_said_to_be_unknown(project):
    finish(project, "[checks]\nsilent = 'test ! -f mine'")
    project.commit({"mine": ""})

    assert "Whether the merge adds a failure is not known" in merge(project).stdout


@pytest.mark.parametrize(("when", "code"), [("test -f mine", 0), ("test -f mine -a -f part-1.txt", 1)])
def test_check_may_rewrite_only_a_file_that_it_rewrites_on_the_target_too(project, when, code):
    finish(project, f"[checks]\ntidy = 'if {when}; then echo hello >> greeting.txt; fi'")
    project.commit({"mine": ""})

    assert ("rewrote greeting.txt" in merge(project, expect=code).stderr) == bool(code)


def test_flaky_failure_gets_one_more_run(project, tmp_path):
    finish(project, f"[checks]\ntest = '! test -f part-1.txt -a -f mine || ! mkdir {tmp_path}/once'")
    project.commit({"mine": ""})

    assert 'The check "test" is flaky' in merge(project).stdout


def test_fast_forward_is_checked_only_if_the_branch_has_moved_since_the_final_checks(project):
    finish(project)
    checked = project.git("rev-parse", BRANCH)
    project.git("switch", "--quiet", BRANCH)
    project.commit({"greeting.txt": "bye\n"})
    project.git("switch", "--quiet", "main")

    assert 'the check "test" failed' in merge(project, expect=1).stderr

    project.git("branch", "--force", BRANCH, checked)
    assert merge(project).stderr == ""


def test_checks_that_the_target_has_now_replace_those_that_the_work_began_with(project):
    finish(project, "[checks]\nold = 'test ! -f mine'")
    project.configure(f"[workspace]\nsetup = 'touch ready'\n[checks]\nready = 'test -f ready'\nnew = '{CLASH}'")
    project.commit({"mine": ""})

    said = merge(project, expect=1, kept_warm=1).stderr

    assert ('the check "new" failed' in said, '"old"' in said, said.count('"ready"')) == (True, False, 1)


def test_setup_that_fails_on_the_merged_files_refuses_the_merge(project):
    finish(project, f"[workspace]\nsetup = '{CLASH}'")
    project.commit({"mine": ""})

    assert "no check could run (setup: exit 1)" in merge(project, expect=1).stderr


def held_up(project, tmp_path):
    """Start a merge whose check waits for the file `go`."""
    waits = f"test ! -f mine || {{ touch {tmp_path}/began; until test -f {tmp_path}/go; do sleep 0.1; done; }}"
    finish(project, f"[checks]\ntest = '{waits}'")
    project.commit({"mine": ""})
    process = project.start("merge", "WORK-01")
    wait_for((tmp_path / "began").exists)
    return process


def test_ctrl_c_leaves_nothing_behind(project, tmp_path):
    process = held_up(project, tmp_path)

    process.signal(signal.SIGINT)

    assert (process.wait(), "Stopped. Nothing was changed" in process.stderr) == (1, True)
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1
    assert "part-1.txt" not in project.files("main")


@pytest.mark.parametrize("move", [("commit", "--allow-empty", "--message=Later"), ("switch", "--create", "other")])
def test_target_that_moves_during_the_checks_is_not_merged_into(project, tmp_path, move):
    process = held_up(project, tmp_path)

    project.git(*move)
    (tmp_path / "go").touch()

    assert (process.wait(), "while the merge was being checked" in process.stderr) == (1, True)
    assert "part-1.txt" not in project.files("HEAD")


def test_merge_that_gives_other_files_than_were_checked_is_undone(project):
    finish(project)
    project.commit({"mine": ""})
    project.write({"greeting.txt": "hello, unsaved\n"})
    project.git("config", "branch.main.mergeOptions", "--strategy=ours")

    assert "other files than were checked" in merge(project, expect=1).stderr


def test_uncommitted_file_in_the_way_is_found_before_any_check_runs(project):
    finish(project)
    project.commit({"mine": ""})
    project.write({"part-1.txt": "unsaved\n"})

    said = merge(project, expect=1).stderr

    assert ("not committed in part-1.txt" in said, "Running" in said) == (True, False)


def test_unfinished_work_is_merged_without_the_users_command_that_needs_the_rest(project):
    script = team(task(1), task(2), builder=builders(TASK_02=turns(BUILT)))
    project.prepare(script, settings=f"{CHECKS}[limits]\nattempts = 1")
    project.auto("--verify", "test -f part-2.txt", expect=1)

    assert "2 checks passed on the merged files. WORK-01 is failed" in merge(project).stdout


def test_work_that_is_not_verified_is_merged_and_said_to_be_so(project):
    project.prepare(team())
    project.auto("--quick", "--no-checks")
    project.commit({"greeting.txt": "bye\n"})

    said = merge(project).stdout

    assert "nothing has run on the merged files. WORK-01 is not verified" in said
