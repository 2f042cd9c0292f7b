import re
import subprocess

import pytest

from depute.testing import turns

from support.project import BRANCH
from support.roles import BUILT, quick, team, write

pytestmark = pytest.mark.thorough


@pytest.fixture(autouse=True)
def finished(project):
    project.prepare(team())
    project.auto("--quick", "--verify", "test -f part-1.txt")


def refused(project):
    """What a merge says when it has changed nothing."""

    def state():
        files = {path.name: path.read_text() for path in project.root.glob("*.txt")}
        return project.git("status", "--porcelain=2", "--branch"), files, (project.root / ".git/MERGE_HEAD").exists()

    before = state()
    message = project.depute("merge", "WORK-01", expect=1).stderr
    assert state() == before
    return message


def test_merge_fast_forwards_once_nothing_is_in_the_way(project):
    project.write({"part-1.txt": "mine\n", "greeting.txt": "hello, unsaved\n"})
    assert "part-1.txt" in refused(project)
    project.write({".git/info/exclude": "part-1.txt\n"})
    assert "part-1.txt" in refused(project)
    (project.root / "part-1.txt").unlink()

    assert project.depute("merge", "WORK-01").stdout == "Merged depute/WORK-01 into main.\n"

    assert project.git("rev-parse", "main") == project.git("rev-parse", BRANCH)
    assert (project.root / "greeting.txt").read_text() == "hello, unsaved\n"
    assert "already has everything" in project.depute("merge", "WORK-01").stdout


def test_merge_into_a_branch_that_moved_on_makes_a_merge_commit_if_hooks_allow(project):
    project.commit({"other.txt": ""})
    project.write({"greeting.txt": "hello, unsaved\n"})
    project.hook("pre-merge-commit", "echo Not today; exit 1")
    assert "Not today" in refused(project)
    project.hook("pre-merge-commit", "true")

    assert "2 checks passed on the merged files" in project.depute("merge", "WORK-01").stdout

    assert project.git("rev-parse", "main^2") == project.git("rev-parse", BRANCH)


def test_merge_never_overwrites_an_ignored_file(project):
    project.commit({".gitignore": "part-1.txt\n"})
    project.write({"part-1.txt": "mine\n"})

    assert "part-1.txt" in refused(project)


def test_conflict_changes_nothing_and_names_the_files(project):
    project.commit({"part-1.txt": "mine\n"})
    project.write({"greeting.txt": "hello, unsaved\n"})

    assert "conflicts with main in part-1.txt" in refused(project)
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1


def test_tag_with_the_name_of_the_branch_is_not_merged_in_its_place(project):
    project.git("tag", BRANCH, "main")
    project.commit({"mine.txt": ""})

    project.depute("merge", "WORK-01")

    assert "part-1.txt" in project.files("main")
    assert project.git("log", "-1", "--format=%s") == "Merge branch 'depute/WORK-01'"


def test_status_suggests_a_merge_only_while_there_is_one_to_make(project):
    assert "depute merge" in project.depute("status", "WORK-01").stdout
    project.depute("merge", "WORK-01")
    assert "depute merge" not in project.depute("status", "WORK-01").stdout
    project.git("branch", "--delete", BRANCH)
    assert "depute merge" not in project.depute("status", "WORK-01").stdout


def follow_advice(project, message):
    command = re.search(r"only the work's commits, run `(.*?)`", message)[1]
    subprocess.run(command, shell=True, cwd=project.root, env=project.env, check=True, capture_output=True)


def commit_on(project, branch, start, name):
    project.git("switch", "--quiet", "--create", branch, start)
    project.commit({name: ""})
    project.git("commit", "--quiet", "--amend", f"--message=Add {name}")


def second_work(project):
    project.model.script["builder"] = turns(write("second.txt"), BUILT)
    project.auto(*quick("second.txt"))


@pytest.mark.parametrize("how", ["another branch", "detached", "rebased away", "put on another", "merged with others"])
def test_commits_that_are_not_the_works_are_named_and_the_advice_sheds_them(project, how):
    start = project.git("rev-parse", "main")
    commit_on(project, "feature", "main", "foreign.txt")
    if how in ("put on another", "merged with others"):
        project.git("switch", "--quiet", "main")
    second_work(project)
    if how == "rebased away":
        project.git("reset", "--quiet", "--hard", start)
        project.commit({"instead.txt": ""})
    elif how == "put on another":
        project.git("rebase", "--quiet", "feature", "depute/WORK-02")
    elif how == "merged with others":
        commit_on(project, "second-feature", "main", "foreign-too.txt")
        project.git("switch", "--quiet", "depute/WORK-02")
        project.git("merge", "--quiet", "--no-edit", "feature", "second-feature")
    if how != "rebased away":
        project.git("switch", "--quiet", *["--detach"] * (how == "detached"), "main")
    project.write({"greeting.txt": "hello\nhello\n"})
    before = project.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")

    message = project.depute("merge", "WORK-02", expect=1).stderr

    assert f"{project.git('rev-parse', '--short', ':/Add foreign.txt')} Add foreign.txt" in message
    follow_advice(project, message)
    assert project.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD") == before
    project.depute("merge", "WORK-02")
    assert project.git("diff", "--name-only", before.split()[0], "HEAD") == "second.txt"
    assert (project.root / "greeting.txt").read_text() == "hello\nhello\n"


def test_work_on_another_branch_merges_once_that_branch_has_been_merged(project):
    commit_on(project, "feature", "main", "foreign.txt")
    second_work(project)
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "feature")

    project.depute("merge", "WORK-02")

    assert "second.txt" in project.files("main")


def test_persons_fix_on_the_works_branch_is_merged_though_another_branch_has_it(project):
    project.git("switch", "--quiet", BRANCH)
    project.commit({"fix.txt": ""})
    project.git("branch", "backup")
    project.commit({"another-fix.txt": ""})
    project.git("switch", "--quiet", "main")

    project.depute("merge", "WORK-01")

    assert "fix.txt" in project.files("main")
