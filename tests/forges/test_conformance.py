"""The `Forge` protocol, on a real Gitea and on the stand-in for GitHub."""

import asyncio

import pytest

from depute.errors import UsageError
from depute.forges import markup
from depute.forges.connection import preflight
from depute.forges.forge import Denied, ForgeError, HeadMoved, Merged, NotFound, NotMergeable, Refused, Waiting
from depute.workspace.git import Git

from support.forges.forge import git
from support.project import wait_for

BRANCH = "depute/WORK-01"


def propose(hosted, forge, files=None, branch=BRANCH, body="Why."):
    hosted.depute.push(branch, files or {"new.txt": "new\n"})
    return forge.create_pull(branch, "main", "Add a file", body)


def merge(forge, pull, method="merge", title="Land it"):
    """Gitea says "try again later" until it has tried the merge in the background."""
    outcomes = []

    def settled():
        outcomes.append(forge.merge(pull.number, pull.head, method, title))
        return not isinstance(outcomes[-1], NotMergeable)

    wait_for(settled)
    return outcomes[-1]


def test_the_account_the_repository_and_who_may_write(hosted, forge):
    repository = forge.run(preflight(forge.forge))

    assert forge.me() == "depute"
    assert (repository.default_branch, forge.merge_methods("main") >= {"merge", "squash", "rebase"}) == ("main", True)
    users = ["maintainer", "depute", "outsider", "no-such-account", ""]
    assert [user for user in users if forge.can_write(user)] == ["maintainer", "depute"]


def test_preflight_names_a_bad_token_a_reader_and_a_missing_repository(hosted, open_forge):
    cases = {
        "does not accept the token from TEST_FORGE_TOKEN": open_forge("expired"),
        "outsider may not push": open_forge(hosted.outsider.token),
        "maintainer/absent found nothing": open_forge(repository="maintainer/absent"),
    }
    for message, forge in cases.items():
        with pytest.raises(UsageError, match=message):
            forge.run(preflight(forge.forge))


def test_a_missing_permission_says_which_are_needed(hosted, open_forge):
    number = hosted.outsider.open_issue("Broken")
    with pytest.raises(Denied, match=r"not allowed with the token from TEST_FORGE_TOKEN.*scope"):
        open_forge(hosted.outsider.token).add_labels(number, ["urgent"])


def test_an_issue_is_read_and_closed(hosted, forge):
    number = hosted.outsider.open_issue("Grüße", "One\r\nTwo", labels=["bug"])

    issue = forge.issue(number)
    assert (issue.title, issue.body, issue.author, issue.labels) == ("Grüße", "One\nTwo", "outsider", {"bug"})
    assert (issue.state, issue.is_pull, forge.address.number(issue.url)) == ("open", False, number)
    forge.close_issue(number, "not_planned")
    forge.close_issue(number, "not_planned")
    assert hosted.issue(number).state == forge.issue(number).state == "closed"
    with pytest.raises(NotFound):
        forge.issue(99)


def test_open_issues_are_listed_by_label(hosted, forge):
    first, closed, second = (hosted.maintainer.open_issue("Wanted", labels=["to do"]) for _ in range(3))
    other = hosted.maintainer.open_issue("Other", labels=["big, slow"])
    hosted.maintainer.close(closed)
    hosted.maintainer.label(propose(hosted, forge).number, "to do")

    assert [issue.number for issue in forge.labelled_issues("to do")] == [first, second]
    assert [issue.number for issue in forge.labelled_issues("big, slow")] == [other]
    assert forge.labelled_issues("no such label") == []


def test_our_sub_issues_are_linked_once_and_found_again(hosted, forge):
    forge.create_issue("Earlier", "")
    parent = hosted.maintainer.open_issue("Big")
    body = markup.marked("A part.", "sub-issue", parent=str(parent))
    children = [forge.create_issue("Part", body).number for _ in range(2)]
    hosted.outsider.open_issue("Part", body)
    forge.close_issue(children[0], "completed")

    assert all(forge.link_sub_issue(parent, child) for child in children * 2)
    assert hosted.sub_issues(parent) == children
    assert [(issue.number, issue.body) for issue in forge.own_issues(after=parent)] == [(n, body) for n in children]
    assert len(forge.own_issues()) == 3


def test_more_than_a_page_of_comments_is_read_and_only_our_marker_counts(hosted, forge):
    number = hosted.maintainer.open_issue("Busy")
    body = markup.marked("Building.", "progress", head="abc")
    for index in range(hosted.page_size + 1):
        hosted.outsider.comment(number, f"{body} {index}")
    ours = forge.add_comment(number, body)
    edited = forge.edit_comment(ours.id, markup.marked("Done.", "progress", head="def"))

    comments = forge.comments(number)
    assert [comment.body for comment in comments[:-1]] == [f"{body} {index}" for index in range(hosted.page_size + 1)]
    assert markup.find_marked(comments, forge.me(), "progress") == [(edited, {"head": "def"})]
    assert hosted.comments(number)[-1].body == edited.body


def test_the_longest_body_and_title_arrive_whole(hosted, forge):
    title, body = markup.safe_title("word " * 999), markup.marked("é 字 🙂\n" * 20_000, "progress")
    issue = hosted.issue(forge.create_issue(title, body).number)
    assert (issue.title[:250], issue.body) == (title[:250], body)


def test_labels_are_created_once_added_and_removed(hosted, forge):
    first, second = (hosted.maintainer.open_issue("Broken", labels=["Bug"]) for _ in range(2))

    async def label_both():
        await asyncio.gather(*(forge.forge.add_labels(n, ["depute/in review", "bug"]) for n in (first, second)))

    forge.run(label_both())
    forge.remove_label(second, "depute/in review")
    forge.remove_label(second, "depute/in review")

    assert (hosted.issue(first).labels, hosted.issue(second).labels) == ({"Bug", "depute/in review"}, {"Bug"})
    assert [label["name"] for label in hosted.read("labels")] == ["Bug", "depute/in review"]


def test_git_pushes_and_fetches_with_the_environment_alone(project, hosted, forge):
    url = forge.address.git_url
    project.git("config", f"http.{hosted.server.url}/.extraHeader", "Authorization: Basic c3RhbGU6c3RhbGU=")
    signed_in = Git(project.root, forge.git_environment())

    assert not forge.run(Git(project.root).succeeds("fetch", url, "main"))
    forge.run(signed_in("push", url, f"main:refs/heads/{BRANCH}"))
    forge.run(signed_in("fetch", url, BRANCH))
    assert hosted.tip(BRANCH) == project.git("rev-parse", "FETCH_HEAD")
    files = [path for path in (project.root / ".git").rglob("*") if path.is_file()]
    assert not any(hosted.depute.token.encode() in path.read_bytes() for path in files)


def test_a_pull_request_is_created_edited_and_found_in_any_state(hosted, forge):
    assert forge.pull_for(BRANCH) is None
    pull = propose(hosted, forge)

    assert (pull.state, pull.branch, pull.head, pull.base) == ("open", BRANCH, hosted.tip(BRANCH), "main")
    assert (pull.author, pull.from_fork, pull.merged_commit) == ("depute", False, None)
    assert forge.issue(forge.address.number(pull.url)).is_pull
    with pytest.raises(ForgeError, match="already exists"):
        forge.create_pull(BRANCH, "main", "Again", "")
    edited = forge.edit_pull(pull.number, "Better", "Evidence.")
    assert (edited.title, edited.body) == ("Better", "Evidence.")
    assert forge.pull(pull.number) == forge.pull_for(BRANCH) == edited

    hosted.maintainer.close(pull.number)
    assert forge.pull_for(BRANCH).state == "closed"
    assert forge.merge(pull.number, pull.head, "merge", "Land it") == Refused("The pull request is closed")
    second = forge.create_pull(BRANCH, "main", "Again", "")
    assert forge.pull_for(BRANCH).number == second.number


def test_a_forks_branch_of_the_same_name_is_not_ours(hosted, forge):
    head = hosted.outsider.push(BRANCH, {"theirs.txt": "theirs\n"})
    pull = forge.pull(hosted.outsider.open_pull(BRANCH))

    assert (pull.from_fork, pull.head, pull.author) == (True, head, "outsider")
    assert forge.pull_for(BRANCH) is None


@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("squash", 1), ("rebase", 1)])
def test_a_merge_lands_and_is_safe_to_repeat(hosted, forge, method, parents):
    pull = propose(hosted, forge)

    assert merge(forge, pull, method) == merge(forge, pull, method) == Merged(hosted.tip())
    with hosted.checkout("main") as folder:
        assert (folder / "new.txt").read_text() == "new\n"
        assert len(git(folder, "log", "-1", "--format=%P").split()) == parents
        assert git(folder, "log", "-1", "--format=%s") == ("By hand" if method == "rebase" else "Land it")
    hosted.maintainer.delete_branch(BRANCH)
    found = forge.pull_for(BRANCH)
    assert (found.state, found.head, found.merged_commit) == ("merged", pull.head, hosted.tip())


def test_a_moved_head_is_not_merged(hosted, forge):
    pull, base = propose(hosted, forge), hosted.tip()
    moved = hosted.maintainer.push(BRANCH, {"late.txt": "unreviewed\n"})

    assert merge(forge, pull) == HeadMoved(moved)
    with pytest.raises(ValueError, match="pinned"):
        forge.merge(pull.number, "", "merge", "Land it")
    assert hosted.tip() == base


def test_a_conflict_is_not_mergeable(hosted, forge):
    pull = propose(hosted, forge, {"greeting.txt": "ours\n"})
    base = hosted.maintainer.push("main", {"greeting.txt": "theirs\n"})

    assert isinstance(forge.merge(pull.number, pull.head, "merge", "Land it"), NotMergeable)
    assert hosted.tip() == base


def test_a_required_status_and_a_forbidden_method_refuse_a_merge(hosted, forge):
    hosted.require("ci")
    hosted.maintainer.call(
        "PATCH", "", {"allow_squash_merge": False} | ({"has_pull_requests": True} if hosted.kind == "gitea" else {})
    )
    pull = propose(hosted, forge)

    assert isinstance(merge(forge, pull), Waiting)
    hosted.report(pull.head, "success")
    assert "squash" not in forge.merge_methods("main")
    assert isinstance(merge(forge, pull, "squash"), Refused)
    assert merge(forge, pull) == Merged(hosted.tip())


def test_safe_text_closes_no_issue_where_plain_text_does(hosted, forge):
    spared, closed = (hosted.maintainer.open_issue("Open") for _ in range(2))
    words = f"Fixes #{spared}"
    hosted.depute.push(BRANCH, {"new.txt": "new\n"}, markup.safe_message(words))
    pull = forge.create_pull(BRANCH, "main", markup.safe_title(words), f"{markup.safe(words)}\n\nCloses #{closed}")
    merge(forge, pull, title=markup.safe_title(words))

    wait_for(lambda: hosted.issue(closed).state == "closed")
    assert hosted.issue(spared).state == "open"


def test_ci_is_green_only_when_every_job_is(hosted, forge):
    commit, states = hosted.tip(), []
    steps = [
        lambda: None,
        lambda: hosted.status(commit, "pending", "lint"),
        lambda: hosted.report(commit, "success", "test"),
        lambda: hosted.status(commit, "error", "lint", "The linter crashed"),
        lambda: hosted.status(commit, "success", "lint"),
    ]
    for step in steps:
        step()
        states.append(forge.ci(commit))

    assert [ci.state for ci in states] == ["none", "pending", "pending", "red", "green"]
    assert [(job.name, job.report) for job in states[3].failures] == [("lint", "The linter crashed")]


def test_a_red_status_beyond_the_first_page_is_seen(hosted, forge):
    commit = hosted.tip()
    for index in range(hosted.page_size + 1):
        hosted.status(commit, "failure" if index in (0, hosted.page_size) else "success", f"job {index}")

    ci = forge.ci(commit)
    assert (len(ci.jobs), {job.name for job in ci.failures}) == (
        hosted.page_size + 1,
        {"job 0", f"job {hosted.page_size}"},
    )


def test_the_ci_stand_in_runs_its_command_on_each_head(hosted, forge):
    with hosted.ci("cat new.txt; grep -q right new.txt") as results:
        first = propose(hosted, forge, {"new.txt": "wrong\n"}).head
        wait_for(lambda: first in results)
        second = hosted.depute.push(BRANCH, {"new.txt": "right\n"})
        wait_for(lambda: second in results)

    assert [job.report.strip() for job in forge.ci(first).failures] == ["wrong"]
    assert forge.ci(second).state == "green"


def test_reviews_and_their_lines_are_read_and_a_reply_joins_the_discussion(hosted, forge):
    number = propose(hosted, forge).number
    hosted.maintainer.review(number, "REQUEST_CHANGES", "No.", ("new.txt", 1, "Why new?"))
    hosted.outsider.review(number, None, "A draft.", ("new.txt", 1, "Unsent."))

    review, line = forge.feedback(number)
    assert (review.verdict, review.body, line.author, line.path, line.line) == (
        "changes",
        "No.",
        "maintainer",
        "new.txt",
        1,
    )
    forge.reply(number, line, "Because.")
    forge.reply(number, review, "Done.")

    assert [each.body for each in forge.feedback(number) if each.thread == line.thread] == ["Why new?", "Because."]
    assert [each.body for each in hosted.comments(number)] == ["Done."]
