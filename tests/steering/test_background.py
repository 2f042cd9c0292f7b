import pytest

from depute.errors import UsageError
from depute.pipeline.state.request import WorkOptions
from depute.runtime import gates
from depute.steering.background import BackgroundRuns
from depute.web import edits
from depute.workspace.location import locate

from support.project import wait_for
from support.revising import reword
from support.roles import task, team


@pytest.mark.slow
def test_a_run_is_running_from_the_moment_that_it_is_handed_to_a_detached_driver(project):
    project.prepare(team(task(1)))
    project.write({"depute/__init__.py": "raise SystemExit('This is not the real one.')"})
    background = BackgroundRuns(locate(project.root))
    with pytest.raises(UsageError, match="empty"):
        background.start(WorkOptions(text=" "))
    assert background.statuses() == []
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)

    target = background.answer("work-1", None, gates.approval)

    assert target.status.run.state == "running"
    assert "already being driven" in project.depute("resume", "WORK-01", expect=2).stderr
    wait_for(lambda: target.status.run.state != "running")
    assert target.status.as_json()["verified"] is True


def test_an_edit_that_the_person_was_not_shown_is_not_approved(project):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    reword(project, "Part 1 exists.", "Part 1 is gone.")
    background = BackgroundRuns(locate(project.root))

    with pytest.raises(UsageError, match="has changed since it was shown"):
        background.answer("WORK-01", "G-1", gates.approval, seen="")

    (gate,) = background.target("WORK-01").status.gates
    assert (
        edits.at(background, [("WORK-01", gate)])["WORK-01", "G-1"].requirement["criteria"][0]["text"]
        == "Part 1 is gone."
    )


def test_a_gate_shows_a_command_as_it_would_run(project):
    project.prepare(team(task(1, verify=["echo \x1b[;mv a b\nTASK-02: docs"])))
    project.depute("work", "Add the parts.", expect=3)

    assert '$ "echo \\u001b[;mv a b\\nTASK-02: docs"' in project.depute("approve", "WORK-01", expect=3).stdout
