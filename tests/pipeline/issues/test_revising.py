from support.issues import first_on, read
from support.revising import revise, revising, reword
from support.roles import task


def retitled(project, model, title):
    """The builder appends its task's title to a.txt."""
    reword(project, "It has a.txt", f"It has a.txt, {title}")
    revising(model, task(1, title=title, description=f"Write a.txt. {title}.", verify=[f"grep {title} a.txt"]))
    return revise(project)


@first_on("gitea")
def test_a_revision_updates_the_open_pull_request_and_after_its_merge_opens_another(host, project, model):
    hosted = host("require_ci = false")
    hosted.maintainer.open_issue("First", "Write a.txt.")
    project.depute("work-on", "1", "--auto")
    first = hosted.pull(2).head

    retitled(project, model, "Second")

    (pull,) = hosted.pulls()
    assert project.git("rev-parse", f"{hosted.tip('depute/issue-1')}~") == first
    assert "It has a.txt, Second" in pull.body and "grep Second" in pull.body and "test -s" not in pull.body

    project.depute("work-on", "1", "--merge", "--auto")
    hosted.maintainer.push("main", {"newer.txt": ""})

    assert retitled(project, model, "Third").json["pull"].endswith("/3")
    assert [hosted.pull(number).state for number in (2, 3)] == ["merged", "merged"]
    assert read(hosted, "a.txt") == "First\nSecond\nThird\n"
