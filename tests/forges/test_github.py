"""What only GitHub has, and the proof that its stand-in is held to the description."""

import pytest

from depute.errors import UsageError
from depute.forges.connection import preflight
from depute.forges.forge import ForgeError

from support.forges.github import Fault
from support.forges.github_repository import ACTIONS

pytestmark = [pytest.mark.forge, pytest.mark.parametrize("forge_kind", ["github"])]


def test_the_reason_for_closing_is_kept(hosted, forge):
    forge.close_issue(hosted.outsider.open_issue("Wrong"), "not_planned")
    assert hosted.maintainer.call("GET", "issues/1")["state_reason"] == "not_planned"


def test_a_server_without_sub_issues_says_so_and_a_second_parent_is_an_error(hosted, forge):
    first, second, child = (hosted.maintainer.open_issue("Issue") for _ in range(3))
    hosted.server.faults.append(Fault(404, "Not Found", operation="issues/add-sub-issue"))
    assert [forge.link_sub_issue(first, child) for _ in range(2)] == [False, True]
    with pytest.raises(ForgeError, match="only have one parent"):
        forge.link_sub_issue(second, child)


def test_only_a_success_makes_a_commit_green(hosted, forge):
    expected = {"skipped": "none", "neutral": "none", "success": "green"}
    expected |= dict.fromkeys(("failure", "cancelled", "timed_out", "action_required"), "red")
    for conclusion, state in expected.items():
        hosted.report(hosted.tip(), conclusion)
        assert forge.ci(hosted.tip()).state == state
    hosted.state.runs[hosted.tip()]["ci"]["conclusion"] = None
    assert forge.ci(hosted.tip()).state == "red"


def test_a_workflow_with_jobs_to_come_is_pending_and_one_that_never_started_is_red(hosted, forge):
    commit = hosted.tip()
    hosted.report(commit, "success")
    hosted.state.suites.append(suite := {"id": 2, "head_sha": commit, "app": ACTIONS, "latest_check_runs_count": 1})
    steps = {
        "pending": {"status": "in_progress"},
        "green": {"status": "completed", "conclusion": "success"},
        "red": {"conclusion": "startup_failure", "latest_check_runs_count": 0},
    }
    for state, change in steps.items():
        suite |= change
        assert forge.ci(commit).state == state


def test_a_job_whose_log_is_gone_gives_its_description(hosted, forge):
    output = {"title": "2 tests failed", "summary": "test_a, test_b"}
    hosted.state.checks_create("maintainer", hosted.tip(), "ci", conclusion="failure", output=output)
    assert [job.report for job in forge.ci(hosted.tip()).failures] == ["2 tests failed\n\ntest_a, test_b"]


def test_preflight_refuses_a_token_that_cannot_read_checks(hosted, forge):
    hosted.server.faults.append(Fault(403, "Resource not accessible by personal access token", operation="checks/"))
    with pytest.raises(UsageError, match="use a classic one"):
        forge.run(preflight(forge.forge))


def test_a_request_that_the_description_does_not_allow_is_a_mismatch(hosted):
    requests = {
        "There is no GET": ("GET", "issues/1/children", None, {}),
        "has no parameter created_by": ("GET", "issues", None, {"created_by": "depute"}),
        "'merged' is not one of": ("GET", "pulls", None, {"state": "merged"}),
        "'title' is a required property": ("POST", "issues", {"body": ""}, {}),
        "'head_commit_id' was unexpected": ("PUT", "pulls/1/merge", {"head_commit_id": "abc"}, {}),
        "is not of type 'integer'": ("POST", "issues/1/sub_issues", {"sub_issue_id": "2"}, {}),
    }
    for complaint, (method, path, body, query) in requests.items():
        hosted.depute.call(method, path, body, allow=(400,), **query)
        assert complaint in hosted.server.mismatches.pop()


def test_a_reply_that_the_description_does_not_allow_is_a_mismatch(hosted, forge):
    number = hosted.maintainer.open_issue("Issue")
    issue = hosted.state.issues[number]
    for complaint, change in {
        "not of type 'integer'": {"number": "1"},
        "'is_pull' was unexpected": {"is_pull": 1},
    }.items():
        hosted.state.issues[number] = issue | change
        with pytest.raises(ForgeError):
            forge.issue(number)
        assert complaint in hosted.server.mismatches.pop()
    hosted.server.faults.append(Fault(418))
    with pytest.raises(ForgeError):
        forge.me()
    assert "never answers 418" in hosted.server.mismatches.pop()


def test_a_mismatch_that_the_test_did_not_notice_fails_it_at_the_end(hosted):
    with pytest.raises(AssertionError, match="There is no GET"), hosted.server.running():
        hosted.depute.call("GET", "nothing", allow=(400,))
    hosted.server.mismatches.clear()
