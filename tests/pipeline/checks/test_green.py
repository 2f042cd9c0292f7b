"""What the pipeline does with checks that hide failures, rewrite files, or fail now and then."""

import pytest

from depute.testing import turns

from support import calc
from support.calc import BROKEN, GREEN, UNITTEST
from support.project import BRANCH
from support.roles import BUILT, task, team, write

ONE_ATTEMPT = "[limits]\nattempts = 1\n"


def failing_on(runs, counter):
    """A check that the change makes fail on these of its runs."""
    count = f"echo >> {counter}; n=$(wc -l < {counter})"
    return f'[checks]\ntest = "test -f part-1.txt || exit 0; {count}; for bad in {runs}; do test $n -ne $bad; done"'


def test_failure_in_a_pipe_is_refused_and_shown_with_the_users_own_command(project, model):
    check = f"{UNITTEST} >/dev/null 2>&1 | cat"
    project.prepare(team(builder=turns(write("calc.py", BROKEN), BUILT)), GREEN, calc.settings(check, attempts=2))

    project.auto("--quick", expect=1)

    told = model.seen("builder")[-1].messages[0]
    assert (f"exit 0, though `{check}` failed with exit 1" in told, "_depute" in told) == (True, False)


@pytest.mark.sandbox
def test_steps_report_from_inside_the_sandbox(project):
    project.prepare(team(), settings=f'{ONE_ATTEMPT}[checks]\ntest = "test ! -f part-1.txt | cat"')

    failed = project.auto("--quick", expect=1)

    assert ("exit 0, though" in failed.json["reason"], "no sandbox" in failed.stderr) == (True, False)


def test_check_that_mends_the_change_itself_is_not_green(project):
    project.prepare(
        team(), settings=f'{ONE_ATTEMPT}[checks]\nformat = "test ! -f part-1.txt || echo tidy > part-1.txt"'
    )

    assert "rewrote part-1.txt, so its result does not hold" in project.auto("--quick", expect=1).json["reason"]


def test_file_that_the_checks_rewrite_on_the_base_too_is_no_fault_of_the_change(project):
    verify = "test -f part-1.txt && echo mine > badge.svg"
    settings = f'{ONE_ATTEMPT}[checks]\ntest = "echo new > badge.svg"'
    project.prepare(team(task(1, verify=[verify])), {"badge.svg": "old\n"}, settings)

    done = project.auto()

    assert (done.tasks, project.git("show", f"{BRANCH}:badge.svg").strip()) == ({"TASK-01": "done"}, "old")
    assert "rewrites badge.svg on the base" in done.stderr


def test_rewritten_file_that_is_part_of_the_change_is_not_forgiven(project):
    builder = turns(write("badge.svg", "mine\n"), BUILT)
    project.prepare(team(builder=builder), {"badge.svg": "old\n"}, f'{ONE_ATTEMPT}[checks]\nt = "echo new > badge.svg"')

    assert "rewrote badge.svg" in project.auto("--quick", expect=1).json["reason"]


def test_change_that_makes_a_steady_check_flaky_is_refused_however_often_it_is_sent(project, tmp_path):
    project.prepare(team(), settings=f"[limits]\nattempts = 2\n{failing_on('1 3', tmp_path / 'runs')}")

    failed = project.auto("--quick", expect=1)

    assert "so the change made it flaky" in failed.json["reason"]
    assert (failed.attempts, (tmp_path / "runs").read_text()) == ({"TASK-01": 2}, "\n" * 3)


def test_one_failure_in_five_runs_is_flaky_and_costs_no_attempt(project, tmp_path):
    project.prepare(team(), settings=ONE_ATTEMPT + failing_on("1", tmp_path / "runs"))

    done = project.auto("--quick", "--verify", "test -f part-1.txt")

    assert (done.tasks, (tmp_path / "runs").read_text()) == ({"TASK-01": "done"}, "\n" * 5)
    assert any('"test" is flaky' in note for note in done.json["notes"])


def test_check_that_turns_out_to_vary_on_the_base_too_is_only_flaky(project, tmp_path):
    # The runs: the base passes. The change fails, passes and fails. The base fails.
    check = f"echo >> {tmp_path}/runs; n=$(wc -l < {tmp_path}/runs); test $n -eq 1 -o $n -eq 3"
    project.prepare(team(), settings=f'{ONE_ATTEMPT}[checks]\ntest = "{check}"')

    done = project.auto("--quick", "--verify", "test -f part-1.txt")

    assert (done.tasks, (tmp_path / "runs").read_text()) == ({"TASK-01": "done"}, "\n" * 5)


def test_baseline_says_whether_an_old_failure_could_hide_a_new_one(project):
    checks = '[checks]\ntest = "true"\nsilent = "false"\nlint = "echo a.py:1: unused; false"'
    project.prepare(team(), settings=checks)

    said = " ".join(project.auto("--quick", "--verify", "test -f part-1.txt", expect=4).stderr.split())

    assert '"silent" already fails on the base (exit 1). Unless that is mended, the work will not be verified' in said
    assert '"lint" already fails on the base (exit 1). New failures will still be caught.' in said
