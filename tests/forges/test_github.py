"""What only GitHub has, and the proof that its stand-in is held to the description."""

import pytest

from depute.errors import UsageError
from depute.forges.connection import preflight
from depute.forges.forge import ForgeError, Merged, Waiting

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
    expected |= dict.fromkeys(("failure", "timed_out", "action_required"), "red") | {"cancelled": "pending"}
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


def workflow_run(hosted, number, conclusion, jobs, workflow=1):
    common = {"id": number, "head_sha": hosted.tip(), "status": "completed", "conclusion": conclusion}
    hosted.state.suites.append(common | {"app": ACTIONS, "latest_check_runs_count": len(jobs)})
    hosted.state.workflow_runs.append(
        common | {"check_suite_id": number, "workflow_id": workflow, "event": "pull_request"}
    )
    for name, outcome in jobs.items():
        hosted.state.checks_create("maintainer", hosted.tip(), name, conclusion=outcome, suite=number)


def test_a_cancelled_run_is_not_red_and_its_replacement_counts_alone(hosted, forge):
    workflow_run(hosted, 2, "cancelled", {"test (${{ matrix.os }})": "cancelled", "all green": "failure"})
    assert forge.ci(hosted.tip()).state == "pending"
    workflow_run(hosted, 3, "success", {"test (linux)": "success", "all green": "success"})
    assert forge.ci(hosted.tip()).state == "green"


def test_the_workflow_that_depute_runs_in_is_not_waited_for(hosted, forge, monkeypatch):
    workflow_run(hosted, 2, "success", {"test": "success"})
    workflow_run(hosted, 3, None, {"depute": None}, workflow=2)
    hosted.state.suites[-1]["status"] = "in_progress"
    assert forge.ci(hosted.tip()).state == "pending"
    monkeypatch.setenv("GITHUB_RUN_ID", "3")
    assert forge.ci(hosted.tip()).state == "green"


def test_a_green_job_does_not_hide_another_workflows_red_one_of_the_same_name(hosted, forge):
    workflow_run(hosted, 2, "failure", {"build [docs]": "failure"})
    workflow_run(hosted, 3, "success", {"build [docs]": "success", "test": "success"}, workflow=2)
    assert forge.ci(hosted.tip()).state == "red"
    assert forge.ci(hosted.tip()).without(["Build [d*"]).state == "green"


def test_an_owners_token_sends_no_merge_while_a_rule_is_unmet(hosted, open_forge):
    hosted.require("ci", approvals=1)
    head, base = hosted.maintainer.push("topic", {"new.txt": ""}), hosted.tip()
    number, as_owner = hosted.maintainer.open_pull("topic"), open_forge(hosted.maintainer.token)

    for step in (lambda: hosted.report(head, "success"), lambda: hosted.depute.review(number, "APPROVE")):
        assert (type(as_owner.merge(number, head, "merge", "Land")), hosted.tip()) == (Waiting, base)
        step()
    assert as_owner.merge(number, head, "merge", "Land") == Merged(hosted.tip())


def test_rulesets_and_protection_narrow_the_merge_methods(hosted, open_forge):
    as_owner = open_forge(hosted.maintainer.token)
    assert as_owner.merge_methods("main") == {"merge", "rebase", "squash"}
    hosted.state.is_linear = True
    assert as_owner.merge_methods("main") == {"rebase", "squash"}
    hosted.state.is_linear, hosted.state.rules = False, [{"type": "required_linear_history"}]
    assert open_forge().merge_methods("main") == {"rebase", "squash"}


def test_an_apps_token_has_a_login_and_may_push_only_if_git_would_take_it(hosted, open_forge):
    hosted.server.apps |= {"depute", "outsider"}
    forge = open_forge()
    assert (forge.me(), forge.run(preflight(forge.forge)).can_push) == ("depute[bot]", True)
    assert not open_forge(hosted.outsider.token).repository().can_push


def test_a_resolved_discussion_is_marked(hosted, forge):
    hosted.depute.push("topic", {"new.txt": "1\n2\n"})
    hosted.maintainer.review(hosted.depute.open_pull("topic"), "COMMENT", "", ("new.txt", 1, "A"), ("new.txt", 2, "B"))
    hosted.state.resolved.add(hosted.line_comments(1)[0].id)
    assert [(each.body, each.is_resolved) for each in forge.feedback(1) if each.path] == [("A", True), ("B", False)]


def test_a_picture_from_elsewhere_is_not_fetched_and_storage_never_sees_the_token(hosted, forge):
    elsewhere = hosted.server.store(b"elsewhere")
    hosted.attach(
        hosted.outsider.open_issue("Look", f"![a]({elsewhere}) ![b]({hosted.url}/raw/main/a.png)"), b"uploaded"
    )
    assert forge.pictures(1, 5, 100) == [b"uploaded"]
    assert [headers["Authorization"] for headers in hosted.server.storage_requests] == [None]
    assert forge.pictures(1, 5, 3) == []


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
