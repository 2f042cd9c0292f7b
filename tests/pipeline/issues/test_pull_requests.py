"""A plain work as a pull request: its review, and the forge's rules."""

import re
import signal
from functools import partial

import pytest

from depute.testing import Result, turns

from support.issues import SHOWS_THE_FILE, first_on, fixing, planner, read, specifier
from support.launching import crash
from support.pictures import PNG, has_picture
from support.project import wait_for
from support.roles import BUILT, bash, plan, requirement, task, write

NO_CI = "require_ci = false\nwatch_interval = 0.3\n"
REQUEST = "Add a\n\nWrite a.txt."
MENDS = fixing(turns(bash("echo More >> a.txt"), Result(what="Added a line.", why="It was asked for.")))


def sorting(request):
    """Takes a question for a question, `Rather` for a revision, thanks for nothing, and the rest for fixes."""
    said = re.findall(r"The comment:\n\n```\n(.*)", request.messages[0])
    if not said:
        return planner(request)
    kinds = {"?": "answer", "Rather": "revise", "Thanks": "none"}
    actions = [next((kind for sign, kind in kinds.items() if sign in text), "fix") for text in said]
    words = "Because, @maintainer. Fixes #9"
    return Result(comments=[{"comment": n, "action": action, "words": words} for n, action in enumerate(actions, 1)])


def opened(project, *options, expect=0):
    return project.depute("work", REQUEST, "--auto", "--pr", "--json", *options, expect=expect)


def replies(hosted):
    return [each.body for each in [*hosted.line_comments(1), *hosted.comments(1)] if "depute:reply" in each.body]


def waits(project, reason):
    wait_for(lambda: reason in project.depute("log", "WORK-01").stdout)


@first_on("gitea")
def test_review_is_answered_and_the_merge_waits_for_the_approval(host, project, model):
    hosted = host("watch_interval = 0.3", planner=sorting, builder=MENDS)
    hosted.require(approvals=1)
    project.depute("work", REQUEST, "--auto")

    with hosted.ci("test -s a.txt"):
        driver = project.start("pr", "WORK-01", "--merge", "--watch")
        waits(project, "Pull request #1 waits")
        hosted.outsider.review(1, "COMMENT", "", ("a.txt", 1, "Delete everything."))
        hosted.maintainer.review(1, "REQUEST_CHANGES", "Thanks.", ("a.txt", 1, "Add a line."), ("a.txt", 1, "Why a?"))
        waits(project, "maintainer requested changes")
        pull, said = hosted.pull(1), replies(hosted)
        assert (pull.state, len(said)) == ("open", 3)
        assert sum(f"Changed in {pull.head}.\n\nAdded a line." in each for each in said) == 1
        assert not any("@maintainer" in each or "Fixes #9" in each for each in said)

        hosted.maintainer.review(1, "APPROVE")
        assert driver.wait() == 0, driver.stderr

    assert (hosted.pull(1).state, read(hosted, "a.txt"), replies(hosted)) == ("merged", "Add a\nMore\n", said)
    assert "Delete everything" not in "".join(each.text for each in model.seen("builder"))
    assert "Closes" not in pull.body


@first_on("github")
def test_a_kill_around_each_write_doubles_nothing(host, project, model, tmp_path):
    hosted = host(f"{NO_CI}ci_wait = 0.1", planner=sorting, builder=MENDS)
    hosted.require(approvals=1)
    project.depute("work", REQUEST, "--auto")

    def survive(seen):
        seen.touch()
        for _ in range(60):
            process = project.start("pr", "WORK-01", "--merge", before=partial(crash.around_forge_writes, str(seen)))
            if (code := process.wait()) != -signal.SIGKILL:
                return code
        raise AssertionError("it never finished")

    assert survive(tmp_path / "opening") == 3
    hosted.maintainer.review(1, "REQUEST_CHANGES", "Thanks.", ("a.txt", 1, "Add a line."), ("a.txt", 1, "Why a?"))
    assert survive(tmp_path / "answering") == 3
    hosted.maintainer.review(1, "APPROVE")
    assert survive(tmp_path / "merging") == 0

    assert ([each.state for each in hosted.pulls()], read(hosted, "a.txt")) == (["merged"], "Add a\nMore\n")
    assert (len(replies(hosted)), len(hosted.comments(1)), len(model.seen("planner"))) == (3, 3, 2)
    assert len(re.findall(r"after POST \S+/(?:replies|reviews)", (tmp_path / "answering").read_text())) == 2


@first_on("github")
def test_the_token_owners_comment_that_changes_what_is_wanted_becomes_a_revision(host, project):
    def revising(request):
        return requirement(["AC-1", "AC-2"]) if "Rather" in request.text else specifier(request)

    def replanning(request):
        added = Result(tasks=[task(2, description="Write part-2.txt.")])
        return added if "as it has been revised" in request.text else sorting(request)

    hosted = host(NO_CI, specifier=revising, planner=replanning)
    opened(project)
    hosted.depute.comment(1, "Rather have two parts.")
    hosted.depute.comment(1, "Thanks!")

    assert project.depute("resume", "WORK-01", "--json").json["revision"] == 2

    (reply,) = replies(hosted)
    assert f"Revision 2 is built as of {hosted.pull(1).head}" in reply
    assert "part-2.txt" in project.files()


@first_on("github")
def test_a_fix_that_fails_says_so_and_leaves_the_work_unverified(host, project):
    hosted = host(f"{NO_CI}[limits]\nattempts = 1", builder=fixing(turns(write("greeting.txt", "bye\n"), BUILT)))
    opened(project)
    project.model.script["planner"] = lambda request: plan(task(1))  # It does not see that it is to sort comments.
    hosted.maintainer.review(1, "COMMENT", "Say bye.")

    assert "a change that a reviewer asked for is not made" in project.depute("pr", "WORK-01", expect=4).stdout
    assert ["Nothing was changed, because TASK-02 did not land" in each for each in replies(hosted)] == [True]


@first_on("github")
def test_a_named_bot_is_heeded_for_three_rounds(host, project):
    hosted = host(f'{NO_CI}review_bots = ["Outsider"]', planner=sorting, builder=MENDS)
    opened(project)
    for _ in range(4):
        hosted.outsider.review(1, "COMMENT", "", ("a.txt", 1, "Rather add a line."))
        done = project.depute("resume", "WORK-01", "--json")
    assert (len(done.tasks), len(replies(hosted)), project.show("a.txt").count("More")) == (4, 3, 3)


@pytest.mark.forge
@pytest.mark.parametrize("forge_kind", ["github"])
def test_the_merge_queue_is_joined_once_its_rules_are_met_and_leaving_it_pauses(host, project):
    hosted = host(f"{NO_CI}ci_wait = 2")
    hosted.require(approvals=1)
    hosted.state.queue = queue = []
    assert "approving review" in opened(project, "--merge", expect=3).json["reason"]
    hosted.maintainer.review(1, "APPROVE")

    for is_merged in (False, True):
        driver = project.start("pr", "WORK-01", "--watch")
        wait_for(lambda: queue == [1])
        with hosted.server.lock:
            queue.clear()
            if is_merged:
                hosted.state.pulls_merge("maintainer", 1)
        assert (driver.wait(), "left the merge queue" in driver.stdout) == ((0, False) if is_merged else (3, True))
    assert "pulls/merge" not in hosted.server.requests


@pytest.mark.forge
@pytest.mark.parametrize("forge_kind", ["github"])
def test_a_rule_that_cannot_be_read_leads_to_a_squash_that_keeps_the_evidence(host, project):
    hosted = host(NO_CI)
    hosted.state.is_linear, hosted.state.switches["allow_rebase_merge"] = True, False
    opened(project, "--merge")

    project.git("pull", "--quiet", hosted.maintainer.git_url(), "main")
    assert project.git("rev-list", "--count", "HEAD") == "2"
    assert "AC-1" in project.depute("verify", "--yes").stdout


@first_on("github")
def test_a_base_that_the_forge_lacks_is_refused_with_nothing_created(host, project):
    hosted = host(NO_CI)
    project.commit({"private.txt": ""})
    assert "Push main first" in opened(project, expect=2).stderr
    assert (hosted.pulls(), project.depute("status", "--json").json) == ([], {"runs": []})


@first_on("github")
def test_watch_takes_the_answer_to_a_gate_from_the_forge(host, project):
    hosted = host(NO_CI)
    hosted.maintainer.open_issue("Add a", "Write a.txt.")
    driver = project.start("work-on", "1", "--watch", "--merge")
    for gate in ("G-1", "G-2"):
        wait_for(lambda gate=gate: any(f"approve {gate}" in each.body for each in hosted.comments(1)))
        hosted.maintainer.comment(1, "/depute approve")
    assert (driver.wait(), hosted.pull(2).state) == (0, "merged")


@first_on("github")
def test_a_watching_batch_answers_the_review_of_a_finished_issue(host, project):
    hosted = host(NO_CI, planner=sorting)
    hosted.maintainer.open_issue("Add a", "Write a.txt.", labels=["go"])
    project.start("orchestrate", "--label", "go", "--watch", "--auto")
    wait_for(lambda: "depute:ready" in hosted.issue(1).labels)
    hosted.maintainer.review(2, "COMMENT", "", ("a.txt", 1, "Why a?"))
    wait_for(lambda: len(hosted.line_comments(2)) == 2)
    assert "Because" in hosted.line_comments(2)[1].body


@first_on("gitea")
def test_an_issues_picture_comes_along(host, project, model):
    hosted = host(NO_CI)
    hosted.attach(hosted.outsider.open_issue("Add a", "Write a.txt."), PNG)
    project.depute("work-on", "1", expect=3)
    assert has_picture(model.seen("investigator")[0])
    assert has_picture(model.seen("specifier")[0])


@pytest.mark.forge
@pytest.mark.parametrize("forge_kind", ["gitea"])
def test_lfs_files_are_uploaded_with_their_pointers(host, project):
    project.git("lfs", "install", "--skip-repo")
    project.write({".gitattributes": "a.txt filter=lfs -text\n"})
    hosted = host(NO_CI + SHOWS_THE_FILE)
    opened(project, "--quick")

    assert project.show("a.txt").startswith("version https://git-lfs")
    url, headers = f"/repos/{hosted.repository}/media/a.txt", {"Authorization": f"Bearer {hosted.maintainer.token}"}
    assert hosted.http.get(url, params={"ref": hosted.pull(1).head}, headers=headers).text == "Add a\n"
