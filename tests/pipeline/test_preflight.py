"""Bad input, and the places from which a work may start."""

import shutil
from pathlib import Path

import pytest

from depute.pipeline import roles

from support.project import BRANCH, CHECKS
from support.roles import quick, task, team


def refusal(project, *args):
    """The one line with which a command is refused, having made nothing."""

    def everything():
        folders = project.root, Path(project.env["HOME"])
        return {path for folder in folders for path in folder.rglob("*")}

    before = everything()
    refused = project.depute(*args, expect=2)
    assert (everything(), refused.stdout, project.model.requests) == (before, "", [])
    [message] = refused.stderr.splitlines()
    return message


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["work"], "The request is empty"),
        (["work", " \n"], "The request is empty"),
        (["work", "-f", "-"], "The request is empty"),
        (["work", "-f", "missing.md"], "Cannot read missing.md"),
        (["work", "Add it.", "-f", "greeting.txt"], "given twice"),
        (["work", "a" * 200_001], "200,001 characters, and the limit is 200,000"),
        (["work", "Add it.", "--verify", " "], "--verify takes a command"),
        (["approve", "WORK-01"], 'There is no "WORK-01"'),
    ],
)
def test_bad_request_is_refused(project, args, message):
    project.prepare(team())
    assert message in refusal(project, *args)


def test_repository_that_cannot_take_a_work_is_refused_with_the_fix(project):
    assert "no commit yet" in refusal(project, "work", "Add it.")
    project.prepare(team(), settings='references = ["rules.md"]')
    assert "rules.md: No such file" in refusal(project, "work", "Add it.")
    project.git("branch", "depute")
    assert "git branch -m" in refusal(project, "work", "Add it.")
    Path(project.env["HOME"], ".gitconfig").unlink()
    assert "git config --global user.name" in refusal(project, "work", "Add it.")
    shutil.rmtree(project.root / ".git")
    assert "git init" in refusal(project, "work", "Add it.")


def test_quick_makes_a_request_file_with_bom_and_crlf_one_checked_and_verified_task(project, model):
    project.prepare(team(), {"greeting.txt": "hello\n", "ask.md": "\ufeff# Füge es hinzu\r\n\r\nBitte.\r\n"})

    done = project.depute("work", "-f", "ask.md", "--quick", "--verify", "test -f part-1.txt", "--json")

    assert [request.model for request in model.requests] == ["builder", "builder", "verifier"]
    assert "\n# Füge es hinzu\n\nBitte.\n" in model.requests[0].messages[0]
    assert (done.tasks, done.json["verified"]) == ({"TASK-01": "done"}, True)
    assert project.git("log", "-1", "--format=%s", BRANCH) == "Füge es hinzu"


def test_work_from_a_subfolder_of_an_odd_path_leaves_a_dirty_detached_checkout_alone(project):
    project.root = project.root.rename(project.scratch / "my pröject's [1] $HOME\u2028")
    project.env["XDG_STATE_HOME"] = str(project.scratch / "stäte [of] it.d")
    project.prepare(team(), {"greeting.txt": "hello\n", "sub/file": ""}, f'sandbox = "off"\n{CHECKS}')
    project.git("switch", "--quiet", "--detach")
    project.write({"greeting.txt": "staged\n", "untracked": ""})
    project.git("add", "greeting.txt")
    project.cwd = project.root / "sub"
    before = project.git("status", "--porcelain=2", "--branch")

    done = project.auto(*quick())

    assert "does not see your 2 uncommitted changes" in done.stderr
    assert project.git("diff", "--name-only", "main", BRANCH) == "part-1.txt"
    assert project.git("status", "--porcelain=2", "--branch") == before
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1


def test_work_begun_in_a_linked_worktree_starts_from_its_head_and_outlives_it(project):
    project.prepare(team(task(1)))
    project.cwd = project.scratch / "linked"
    project.git("worktree", "add", "--quiet", "-b", "feature", str(project.cwd))
    project.git("-C", str(project.cwd), "commit", "--quiet", "--allow-empty", "--message", "On the feature")
    project.depute("work", "Add the parts.", expect=3)
    project.git("worktree", "remove", "--force", str(project.cwd))
    project.cwd = project.root

    project.depute("approve", "WORK-01", expect=3)
    done = project.depute("approve", "WORK-01", "--json")

    assert project.git("rev-parse", f"{BRANCH}^") == project.git("rev-parse", "feature")
    assert Path(done.json["documents"]) == project.document("")


def test_file_in_the_way_of_the_documents_is_found_before_any_token(project, model):
    project.prepare(team(), {".depute": ""})

    assert "is not a folder" in project.auto(expect=2).stderr
    assert model.requests == []


def test_check_pasted_with_a_no_break_space_is_refused(project):
    project.prepare(team(), settings='checks.test = "test\u00a0-f greeting.txt"')

    assert "no-break space" in refusal(project, "work", "Add it.")


def test_role_file_without_a_prompt_keeps_the_built_in_one(project):
    built_in = roles.role("verifier", project.root)
    project.write({".depute/agents/verifier.md": "---\ntools: Read\n---\n"})

    assert roles.role("verifier", project.root).prompt == built_in.prompt
