import json
from pathlib import Path

import pytest

from depute.testing import BrokenOff, CutOff, Refused, ToolCall, turns

from support.agents import agent, delegate, then_relay
from support.engines import assign_engines, install
from support.project import STARTER, wait_for
from support.roles import BUILT, bash, findings, pass_all, write
from support.servers.receiver import receiver

pytestmark = pytest.mark.programs


@pytest.fixture(autouse=True)
def programs(project):
    install(project)


def solo(project, reply, tools, files=None, **options):
    assign_engines(project, {"solo": reply}, {"solo": "claude-code"}, agent("solo", tools) | (files or {}), **options)
    return project.depute("run", "solo", "Go.", "--json")


def test_with_no_settings_it_is_found_on_path_and_used(project):
    def either(request):
        if request.domain:
            return findings()
        return turns(write("part-1.txt"), BUILT)(request) if "Write" in request.tools else pass_all(request)

    project.model.script = {"claude-sonnet-5-5": either}
    project.commit(STARTER)
    project.env |= {
        "ANTHROPIC_API_KEY": "dummy-key",
        "ANTHROPIC_BASE_URL": project.model.url,
        "ANTHROPIC_MODEL": "claude-sonnet-5-5",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDECODE": "1",
    }
    assert project.auto("--quick", "--verify", "test -f part-1.txt").json["usage"]["cost_usd"] > 0
    assert {event["engine"] for event in project.events() if event["type"] == "thread_started"} == {"claude-code"}


def test_a_subscription_has_no_cost_and_its_token_stays_out_of_commands(project):
    project.model.script = {"claude-sonnet-5-5": then_relay(bash("env | grep -c -e dummy -e UNRELATED"))}
    project.commit(agent("solo", "Bash", model="claude-sonnet-5-5"))
    project.env |= {
        "CLAUDE_CODE_OAUTH_TOKEN": "dummy-subscription",
        "ANTHROPIC_BASE_URL": project.model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "UNRELATED": "1",
    }
    project.write({"depute.toml": "[limits]\ncost_usd = 0.000001"})
    outcome = project.depute("run", "solo", "Go.", "--json")
    assert (outcome.json["result"].strip(), outcome.json["usage"]["cost_usd"]) == ("0", None)
    assert "solo: claude-code with claude-sonnet-5-5, on your Claude subscription" in outcome.stderr


def test_a_gateways_token_is_billed_and_counts_against_the_budget(project):
    project.model.script = {"claude-sonnet-5-5": turns(bash("sleep 0.3"), bash("sleep 0.3; true"), "Done.")}
    project.commit(agent("solo", "Bash", model="claude-sonnet-5-5") | {"depute.toml": "[limits]\ncost_usd = 0.000001"})
    project.env |= {
        "ANTHROPIC_AUTH_TOKEN": "dummy-gateway",
        "ANTHROPIC_BASE_URL": project.model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    outcome = project.depute("run", "solo", "Go.", "--json", expect=3)
    assert outcome.gates == ["budget"]
    assert "billed to the key in ANTHROPIC_AUTH_TOKEN" in outcome.stderr


def test_its_first_request_leaves_out_the_programs_own_prompt_and_tools(project):
    solo(project, turns("Done."), "Bash, Read, Edit, Write")
    assert len(json.dumps(project.model.requests[0].body)) < 25_000


def test_a_tool_that_it_would_allow_unasked_still_waits_for_its_confirmation(project):
    script = {"solo": turns(ToolCall("Read", file_path="depute.toml"), "Done.")}
    assign_engines(project, script, {"solo": "claude-code"}, agent("solo", "Read", ask="Read"))
    assert project.depute("run", "solo", "Go.", "--json", expect=3).gates == ["confirmation"]
    assert len(project.model.requests) == 1


def test_a_subagent_of_its_own_is_waited_for_and_its_answer_is_not_taken_for_the_threads(project):
    def either(request):
        if "THE-SUBAGENTS-JOB" in request.text:
            return "FROM-BELOW"
        own = delegate("general-purpose", "THE-SUBAGENTS-JOB")
        return f"Heard {'FROM-BELOW' in request.outputs[-1]}." if request.turn else own

    assert solo(project, either, "Read", tables={"claude-code": {"subagents": True}}).json["result"] == "Heard True."


def test_with_no_login_anywhere_each_way_to_get_one_is_named(project):
    project.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    project.commit(STARTER)
    said = project.depute("work", "Go.", expect=2).stderr
    assert all(fix in said for fix in ("claude auth login", "codex login", "ANTHROPIC_API_KEY"))


def test_a_roster_of_three_levels_runs_and_its_own_subagent_tool_is_never_offered(project):
    script = {"top": then_relay(delegate("mid")), "mid": then_relay(delegate("leaf")), "leaf": turns("FROM-THE-LEAF")}
    files = agent("top", "Agent(mid)") | agent("mid", "Agent(leaf)") | agent("leaf", None)
    assign_engines(project, script, dict.fromkeys(script, "claude-code"), files, "[limits]\nthreads = 1")

    assert project.depute("run", "top", "Go.", "--json").json["result"].startswith("FROM-THE-LEAF")
    assert [thread["depth"] for thread in project.depute("threads", "RUN-01", "--json").json["threads"]] == [0, 1, 2]
    assert not any({"Agent", "Task"} & set(request.tools) for request in project.model.requests)


@pytest.mark.parametrize("opted_in", [False, True])
def test_the_repositorys_hooks_and_its_own_subagents_are_off_unless_the_user_opts_in(project, opted_in):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
    options = {"claude-code": {"project_hooks": opted_in, "subagents": opted_in}}
    solo(project, turns("Done."), "Read", {".claude/settings.json": json.dumps(hooks)}, tables=options)
    assert (project.root / "hooked").exists() == opted_in
    assert ("Agent" in project.model.requests[0].tools) == opted_in


def test_file_tools_keep_to_the_folder_and_a_refusal_is_recorded(project):
    outside = project.scratch / "outside.txt"
    calls = [
        write(str(outside), "x"),
        write("inside.txt", "x"),
        ToolCall("Read", file_path=f"{project.env['HOME']}/.gitconfig"),
    ]
    solo(project, turns(calls, "Done."), "Read, Write")
    assert (outside.exists(), (project.root / "inside.txt").exists()) == (False, True)
    assert "example.invalid" not in project.model.requests[-1].text
    assert "refused calls of Read, Write" in project.depute("log", "RUN-01").stdout


def test_it_writes_the_files_that_it_would_protect_but_not_gits_own(project):
    names = [".pre-commit-config.yaml", ".npmrc", ".husky/pre-commit", ".vscode/settings.json", ".cargo/config.toml"]
    calls = [write(str(project.root / name), "x") for name in [*names, ".git/hooks/pre-commit"]]
    solo(project, turns(calls, "Done."), "Write")
    assert [name for name in names if not (project.root / name).exists()] == []
    assert not (project.root / ".git/hooks/pre-commit").exists()


def test_no_call_of_a_refused_reply_runs(project):
    refused = Refused([bash("touch made"), write(str(project.root / "written"))])
    assign_engines(project, {"solo": turns(refused)}, {"solo": "claude-code"}, agent("solo", "Bash, Write"))
    project.depute("run", "solo", "Go.", expect=1)
    assert not (project.root / "made").exists() and not (project.root / "written").exists()


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_the_users_settings_give_its_login_but_no_hooks_permissions_or_memory(project, sandbox):
    home = Path(project.env["HOME"], ".claude")
    home.mkdir()
    (home / "CLAUDE.md").write_text("MY-OWN-MEMORY")
    settings = {
        "apiKeyHelper": "echo dummy-from-the-helper",
        "env": {"ANTHROPIC_BASE_URL": project.model.url_for("solo"), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        "permissions": {"ask": ["Bash"], "deny": ["Bash(echo:*)"]},
        "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]},
    }
    (home / "settings.json").write_text(json.dumps(settings))
    project.model.script = {"solo": then_relay(bash("echo $((6 * 7))"))}
    project.commit(agent("solo", "Bash") | {"depute.toml": f'sandbox = "{sandbox}"'})

    done = project.depute("run", "solo", "Go.", "--json").json

    first = project.model.requests[0]
    assert (done["result"].strip(), first.key, done["usage"]["cost_usd"] > 0) == ("42", "dummy-from-the-helper", True)
    assert "MY-OWN-MEMORY" not in first.text and not (project.root / "hooked").exists()


def test_bedrock_in_the_users_settings_finds_its_credentials_in_the_sandbox(project):
    home = Path(project.env["HOME"])
    for folder in (".claude", ".aws"):
        (home / folder).mkdir()
    (home / ".aws/credentials").write_text("[work]\naws_access_key_id = DUMMYKEYID\naws_secret_access_key = dummy\n")
    with receiver(*[403] * 50, header="Authorization") as (url, posts):
        variables = {
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "AWS_PROFILE": "work",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": url,
            "ANTHROPIC_BEDROCK_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        (home / ".claude/settings.json").write_text(json.dumps({"env": variables}))
        project.commit(agent("solo"))
        driver = project.start("run", "solo", "Go.")
        wait_for(lambda: any("/model/" in path and "Credential=DUMMYKEYID" in signed for path, signed in posts))
    assert "billed to your bedrock account" in driver.stderr


def test_the_last_call_of_a_reply_that_is_cut_off_does_not_run(project):
    solo(project, turns(CutOff(bash("touch made")), "Done."), "Bash")
    assert not (project.root / "made").exists()


def test_replies_that_keep_breaking_off_are_an_outage(project):
    assign_engines(project, {"solo": turns(BrokenOff("Half"))}, {"solo": "claude-code"}, agent("solo"))
    driver = project.start("run", "solo", "Go.")
    wait_for(lambda: driver.stderr.count("is paused until") == 2)


def test_its_writes_keep_line_ends_and_spare_a_file_that_is_not_utf8(project):
    paths = [str(project.root / name) for name in ("go.bat", "menu.txt")]
    reads = [ToolCall("Read", file_path=path) for path in paths]
    writes = [write(paths[0], "one\n2\n"), ToolCall("Edit", file_path=paths[1], old_string="tea", new_string="milk")]
    solo(
        project,
        turns(reads, writes, "Done."),
        "Read, Write, Edit",
        {"go.bat": "one\r\ntwo\r\n", "menu.txt": b"caf\xe9 tea"},
    )
    assert [Path(path).read_bytes() for path in paths] == [b"one\r\n2\r\n", b"caf\xe9 tea"]
