import pytest

from depute.testing import turns

from support.agents import agent
from support.project import STARTER
from support.roles import task, team


def test_an_ended_runs_record_goes_and_its_commits_and_other_runs_stay(project):
    project.prepare(team(task(1)) | {"solo": turns("Done.")}, STARTER | agent("solo"))
    project.depute("work", "PRIVATE-WORDS", expect=3)
    assert "has not ended" in project.depute("forget", "WORK-01", "--yes", expect=2).stderr
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")
    project.depute("run", "solo", "Go.")
    refs = project.git("for-each-ref")
    assert "add --yes" in project.depute("forget", "WORK-01", expect=2).stderr

    project.depute("forget", "WORK-01", "--yes")

    stored = [*project.root.glob(".git/depute/**/*"), *project.root.glob(".depute/**/*")]
    assert [
        path
        for path in stored
        if path.is_file() and (b"PRIVATE-WORDS" in path.read_bytes() or b"Add the parts" in path.read_bytes())
    ] == []
    project.depute("status", "WORK-01", expect=2)
    assert (project.git("for-each-ref"), project.status("RUN-01").json["result"]) == (refs, "Done.")
    project.depute("verify", "depute/WORK-01", "--yes")
    assert project.auto().json["id"] == "WORK-02"


@pytest.mark.slow
def test_it_asks_first(project, terminal):
    project.prepare({"solo": turns("Done.")}, agent("solo"))
    project.depute("run", "solo", "Go.")
    for answer, said in (("n", "Nothing was deleted"), ("y", "is forgotten")):
        child = terminal("forget", "RUN-01")
        child.expect_exact("[y/N]")
        child.sendline(answer)
        child.expect_exact(said)
