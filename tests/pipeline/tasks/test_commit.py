"""A task's commit, in the project's manner and through its hooks."""

import json
import shutil

import pytest

from depute.testing import Result, ToolCall, turns

from support.project import BRANCH, CHECKS, STARTER
from support.roles import BUILT, bash, build_part, task, team, write

pytestmark = pytest.mark.thorough

IN_AND_OUT_OF_THE_SANDBOX = pytest.mark.parametrize("_", ["open", pytest.param("confined", marks=pytest.mark.confined)])


def subject(project):
    return project.git("log", "-1", "--format=%s", BRANCH)


def builds(project):
    return sum("commit message" not in request.text and not request.turn for request in project.model.seen("builder"))


def test_the_planner_sees_recent_subjects_and_every_line_fits_and_reads_back(project):
    command = "test -f part-1.txt # " + "né\\ " * 40 + "x" * 150
    handoff = Result(what=f"See https://example.invalid/{'a' * 150}", why="Asked.")
    script = team(task(1, verify=[command]), builder=turns(write("part-1.txt"), handoff))
    project.prepare(script, settings=f"{CHECKS}[commits]\nsign_off = true\n")
    project.git("commit", "--allow-empty", "--message", "chore(deps): bump a thing")

    project.auto()

    assert "chore(deps): bump a thing" in project.model.seen("planner")[0].text
    lines = project.git("log", "-1", "--format=%B", BRANCH).splitlines()
    assert (max(len(line.encode()) for line in lines) <= 100, lines[-1]) == (
        True,
        "Signed-off-by: Test <test@example.invalid>",
    )
    assert project.git("log", "-1", "--format=%(trailers:key=Depute-Task,valueonly)", BRANCH) == "TASK-01"
    assert json.dumps(command) in json.dumps(project.depute("verify", BRANCH, "--yes", "--json").json)


def test_a_hook_that_wants_conventional_commits_gets_one_without_a_request(project):
    project.prepare(team(task(1, title="Fix the first part.")))
    project.hook("commit-msg", 'head -1 "$1" | grep -qE "^(feat|fix): [a-z].*[^.]$"')
    assert project.auto().attempts == {"TASK-01": 1}
    assert (subject(project), len(project.model.seen("builder"))) == ("fix: fix the first part", 2)


def test_a_message_that_is_refused_is_reworded_with_no_new_build(project):
    def builder(request):
        return (
            Result(what="Did it.", why="", subject="[core] Part 1")
            if "NEEDS-A-TAG" in request.text
            else build_part(request)
        )

    project.prepare(team(task(1), builder=builder))
    project.hook("commit-msg", 'grep -q "^\\[" "$1" || { echo NEEDS-A-TAG; exit 1; }')
    assert project.auto().attempts == {"TASK-01": 1}
    assert (subject(project), builds(project), len(project.model.seen("verifier"))) == ("[core] Part 1", 1, 1)


@pytest.mark.parametrize(
    ("name", "script", "words"),
    [
        ("commit-msg", '! grep Depute- "$1"', "not with depute's trailers"),
        ("commit-msg", 'grep -q ^Signed-off-by "$1" || { echo No Signed-off-by; exit 1; }', "sign_off = true"),
        ("commit-msg", "exit 1", "refused every message"),
        ("pre-commit", "echo failed after $$ ms; exit 1", "whatever the change is"),
        ("pre-commit", "git diff --cached --quiet || no-such-linter", "no-such-linter"),
    ],
)
def test_a_hook_that_no_builder_could_satisfy_spends_no_attempt(project, name, script, words):
    project.prepare(team(task(1)))
    project.hook(name, script)
    assert words in project.auto(expect=3).json["reason"]

    project.hook(name, "true")
    assert (project.depute("resume", "WORK-01", "--json").attempts, builds(project)) == ({"TASK-01": 1}, 1)


@IN_AND_OUT_OF_THE_SANDBOX
def test_hooks_see_the_works_branch_and_cannot_move_it(project, _):
    project.prepare(
        team(task(1)),
        settings='[checks]\nlast = {run = "! test -e part-1.txt", when = "land"}\n[limits]\nattempts = 1',
    )
    project.hook("prepare-commit-msg", 'sed -i "1s,^,$(git branch --show-current) ," "$1"')
    project.auto(expect=1)
    assert project.commits() == 0
    assert project.git("log", "-1", "--format=%s", "refs/depute/WORK-01/TASK-01/attempt-1-commit").startswith(BRANCH)


@IN_AND_OUT_OF_THE_SANDBOX
@pytest.mark.parametrize("place", ["generated", "absolute", "linked", "not committed", "not executable"])
def test_a_hook_that_runs_in_the_users_checkout_runs_here_too(project, place, _):
    def builder(request):
        return turns(write("part-1.txt", "FORBIDDEN" if request.attempt == 1 else "fine"), BUILT)(request)

    files = STARTER | {".gitignore": "hooks/_\n", "hooks/rule": "#!/bin/sh\n! git diff --cached | grep FORBIDDEN\n"}
    project.prepare(team(task(1), builder=builder), files)
    (project.root / "hooks/rule").chmod(0o755)
    if place == "linked":
        (project.root / ".git/hooks/pre-commit").symlink_to("../../hooks/rule")
    elif place == "not executable":
        project.git("config", "core.fileMode", "false")
        project.git("mv", "hooks/rule", "hooks/pre-commit")
        project.commit({})
        project.git("config", "core.hooksPath", "hooks")
    else:
        if place == "not committed":
            project.git("rm", "--cached", "--force", "hooks/rule")
            project.git("commit", "--message", "Untrack it")
        project.write(
            {"hooks/_/pre-commit": '#!/bin/sh\nrule=$(dirname "$0")/../rule; test ! -f "$rule" || sh "$rule"\n'}
        )
        (project.root / "hooks/_/pre-commit").chmod(0o755)
        project.git("config", "core.hooksPath", str(project.root / "hooks/_") if place == "absolute" else "hooks/_")

    assert project.auto().attempts == {"TASK-01": 2}
    assert "hooks/_/pre-commit" not in project.files()


def test_a_new_scripts_mode_lands_though_the_users_git_ignores_modes(project):
    builder = turns(bash("printf '#!/bin/sh\\n' > part-1.txt; chmod +x part-1.txt"), BUILT)
    project.prepare(team(task(1, verify=["./part-1.txt"]), builder=builder))
    project.git("config", "core.fileMode", "false")
    assert project.auto().attempts == {"TASK-01": 1}


def test_autocrlf_and_a_tracked_file_that_is_ignored_land_as_git_would_commit_them(project):
    calls = [
        write("part-1.txt", "1\n"),
        write("notes.txt", "one\n2\n"),
        write("kept.log", "new\n"),
        ToolCall("Grep", pattern="new"),
    ]
    project.prepare(team(task(1), builder=turns(*calls, BUILT)), {"notes.txt": "one\ntwo\n", "kept.log": "old\n"}, "")
    project.commit({".gitignore": "*.log\n"})
    project.git("config", "core.autocrlf", "true")
    project.git("config", "core.safecrlf", "true")

    assert project.auto().json["verified"] is True

    assert project.git("diff", "--numstat", "main", BRANCH).split() == [
        "1",
        "1",
        "kept.log",
        "1",
        "1",
        "notes.txt",
        "1",
        "0",
        "part-1.txt",
    ]
    assert project.model.seen("builder")[-1].outputs[-1].startswith("kept.log:1:new")


def test_a_git_that_is_too_old_is_refused_before_anything_is_spent(project):
    project.prepare(team(task(1)))
    real = shutil.which("git", path=project.env["PATH"])
    (project.shared / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *version) echo git version 2.34.1;; *) exec {real} "$@";; esac\n'
    )
    (project.shared / "git").chmod(0o755)
    project.env["PATH"] = f"{project.shared}:{project.env['PATH']}"
    assert "needs git 2.36 or later" in project.auto(expect=2).stderr
