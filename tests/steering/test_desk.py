import pytest

from depute.errors import UsageError
from depute.pipeline.request import Wish
from depute.runtime import gates
from depute.steering.desk import Desk
from depute.workspace.location import locate

from support.project import wait_for
from support.roles import task, team


def test_a_run_is_running_from_the_moment_that_it_is_handed_to_a_detached_driver(project):
    project.prepare(team(task(1)))
    project.write({"depute/__init__.py": "raise SystemExit('This is not the real one.')"})
    desk = Desk(locate(project.root))
    with pytest.raises(UsageError, match="empty"):
        desk.start(Wish(text=" "))
    assert desk.statuses() == []
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)

    target = desk.answer("work-1", None, gates.approval)

    assert target.status.run.state == "running"
    assert "already being driven" in project.depute("resume", "WORK-01", expect=2).stderr
    wait_for(lambda: target.status.run.state != "running")
    assert target.status.as_json()["verified"] is True
