"""What only Gitea has."""

import pytest

from depute.forges import markup
from depute.forges.forge import Denied, ForgeError

from support.project import wait_for

pytestmark = [pytest.mark.forge, pytest.mark.parametrize("forge_kind", ["gitea"])]

WORKFLOW = "on: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: make test\n"


def test_a_red_actions_job_gives_its_log_to_the_owner_and_else_its_description(hosted, forge, open_forge):
    commit = hosted.maintainer.push("work", {".gitea/workflows/ci.yml": WORKFLOW})
    wait_for(lambda: forge.ci(commit).state == "pending")
    hosted.fail_an_actions_job(["collected 2 tests", "FAILED test_b"])

    wait_for(lambda: forge.ci(commit).state == "red")
    assert forge.ci(commit).failures[0].report.startswith("Failing after")
    assert open_forge(hosted.maintainer.token).ci(commit).failures[0].report == "collected 2 tests\nFAILED test_b\n"


def test_safe_text_mentions_nobody_where_plain_text_does(hosted, forge):
    words = "Ask @outsider, or (@outsider).\n\n`` ` @outsider `\n\n| `a | @outsider ` |\n|-|-|"
    for body in (markup.safe(words), markup.safe_line(words), markup.safe_code(words)):
        forge.create_issue(markup.safe_title(words), body)
    plain = forge.create_issue("Plain", words)
    assert [issue["number"] for issue in hosted.read("issues", mentioned_by="outsider")] == [plain.number]


def test_a_state_that_depute_does_not_know_is_red(hosted, forge):
    hosted.status(hosted.tip(), "warning")
    assert forge.ci(hosted.tip()).state == "red"


def test_an_open_sub_issue_keeps_its_parent_open_and_links_can_be_off(hosted, forge):
    parent, child, other = (hosted.maintainer.open_issue("Issue") for _ in range(3))
    forge.link_sub_issue(parent, child)
    with pytest.raises(ForgeError, match="open dependencies"):
        forge.close_issue(parent, "completed")

    hosted.maintainer.call("PATCH", "", {"has_issues": True, "internal_tracker": {"enable_issue_dependencies": False}})
    assert not forge.link_sub_issue(parent, other)


def test_a_team_that_only_reads_is_never_taken_for_writers(hosted, open_forge):
    owner, organisation = hosted.maintainer, f"org-{hosted.name}"
    repository = f"{organisation}/shared"

    def add_team(permission, member):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), permission)
        team = {"name": permission, "permission": permission, "units_map": units, "includes_all_repositories": True}
        owner.call("PUT", f"/teams/{owner.call('POST', f'/orgs/{organisation}/teams', team)['id']}/members/{member}")

    owner.call("POST", "/orgs", {"username": organisation})
    owner.call("POST", f"/orgs/{organisation}/repos", {"name": "shared"})
    add_team("write", "depute")
    forge = open_forge(repository=repository)
    assert (forge.can_write("maintainer"), forge.can_write("outsider")) == (True, False)

    add_team("read", "outsider")
    with pytest.raises(Denied, match="Make depute an administrator"):
        forge.can_write("outsider")
    owner.call("PUT", f"/repos/{repository}/collaborators/depute", {"permission": "admin"})
    assert (forge.can_write("maintainer"), forge.can_write("outsider")) == (True, False)
