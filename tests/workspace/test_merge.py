import pytest

from support.project import BRANCH
from support.roles import team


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
