import pytest

from depute import config
from depute.testing import Result, turns

FILES = {"shop.sh": "echo 1\n", "t/run": 'test "$(sh shop.sh)" = 1\n'}
PROPOSALS = ["sh t/run --watch", "true", "sh t/run"]


def surveyor(request):
    return Result(checks=[{"name": "test", "run": PROPOSALS[int(request.messages[0].split()[1][0]) - 1]}])


def prepare(project, reply):
    project.model.script = {"builder": reply}
    project.commit(FILES | {"depute.toml": f'# Mine.\n[checks]\nold = "false"\n{project.model.settings()}'})
    return (project.root / "depute.toml").read_bytes()


def test_a_proposal_goes_back_until_it_is_proven_and_is_not_written_unasked(project):
    before = prepare(project, surveyor)

    assert "check test  sh t/run" in project.depute("init", "--agent", expect=3).stderr

    first, second, third = (request.messages[0] for request in project.model.requests)
    assert ('"old" fails at HEAD' in first, "watches" in second, "still passes" in third) == (True, True, True)
    assert (project.root / "depute.toml").read_bytes() == before


def test_nothing_is_offered_that_was_not_proven(project):
    prepare(project, turns(Result(checks=[{"name": "test", "run": "false"}])))
    assert "nothing was written" in project.depute("init", "--agent", expect=1).stderr


@pytest.mark.slow
def test_an_approved_proposal_replaces_the_checks_and_keeps_the_rest(project, terminal):
    prepare(project, surveyor)
    child = terminal("init", "--agent")
    child.expect_exact("[y/N]")
    child.sendline("y")
    child.expect_exact("depute doctor")
    written = (project.root / "depute.toml").read_text()
    assert (written[:7], {name: each.run for name, each in config.parse(written).checks.items()}) == (
        "# Mine.",
        {"test": "sh t/run"},
    )
