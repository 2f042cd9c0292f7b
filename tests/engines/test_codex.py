import json
import socket
import subprocess
from pathlib import Path

import pytest

from depute.testing import Failure, Raw, turns

from support.agents import agent
from support.engines import assign_engines, install
from support.project import wait_for
from support.roles import bash
from support.servers import rotating_login

pytestmark = pytest.mark.programs


@pytest.fixture(autouse=True)
def programs(project):
    install(project)


def test_a_known_model_gets_no_subagents_and_none_of_the_users_own_servers(project):
    home = Path(project.env["HOME"], ".codex")
    home.mkdir()
    (home / "config.toml").write_text(f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{project.root}/started"]\n')
    model = {"solo": {"model": "openai-responses:gpt-6.1-sol"}}
    assign_engines(
        project, {"solo": None, "gpt-6.1-sol": turns("Done.")}, {"solo": "codex"}, agent("solo", None), roles=model
    )

    assert project.depute("run", "solo", "Go.", "--json").json["usage"]["cost_usd"] > 0
    assert "spawn_agent" not in json.dumps(project.model.requests[0].body)
    assert not (project.root / "started").exists()


def test_it_is_used_with_no_settings_when_claude_code_has_no_login(project):
    home = Path(project.env["HOME"], ".codex")
    home.mkdir()
    provider = f'name = "own"\nbase_url = "{project.model.url}/v1"\nwire_api = "responses"\nenv_key = "OWN_KEY"'
    (home / "config.toml").write_text(f'model = "mine"\nmodel_provider = "own"\n[model_providers.own]\n{provider}\n')
    project.env |= {"OWN_KEY": "dummy-key", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    project.model.script = {"mine": turns("Done.")}
    project.commit(agent("solo", model="sonnet"))
    assert project.depute("run", "solo", "Go.", "--json").json["result"] == "Done."


def test_a_key_that_it_is_logged_in_with_is_billed(project):
    home = Path(project.env["HOME"], ".codex")
    home.mkdir()
    (home / "config.toml").write_text(f'model = "gpt-6.1-sol"\nopenai_base_url = "{project.model.url}/v1"\n')
    subprocess.run(["codex", "login", "--with-api-key"], input=b"sk-dummy-key", env=project.env, check=True)
    project.model.script = {"gpt-6.1-sol": turns("Done.")}
    project.commit(agent("solo", engine="codex"))

    outcome = project.depute("run", "solo", "Go.", "--json")

    assert outcome.json["usage"]["cost_usd"] > 0
    assert "billed to the key that Codex is logged in with" in outcome.stderr


def test_it_calls_nothing_but_the_model(project):
    assign_engines(project, {"solo": turns("Done.")}, {"solo": "codex"}, agent("solo"))
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        project.env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        project.depute("run", "solo", "Go.")
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_the_servers_of_a_repository_that_the_user_trusts_are_not_started(project):
    home = Path(project.env["HOME"], ".codex")
    home.mkdir()
    (home / "config.toml").write_text(f'[projects."{project.root}"]\ntrust_level = "trusted"\n')
    theirs = {".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{project.root}/started"]\n'}
    assign_engines(project, {"solo": turns("Done.")}, {"solo": "codex"}, agent("solo") | theirs)
    project.depute("run", "solo", "Go.")
    assert not (project.root / "started").exists()


def test_a_closed_port_pauses_the_run_and_is_not_tried_for_ever(project):
    assign_engines(project, {"solo": turns("Done.")}, {"solo": "codex"}, agent("solo"))
    settings = project.root / "depute.toml"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        settings.write_text(
            settings.read_text().replace(project.model.url, f"http://127.0.0.1:{closed.getsockname()[1]}")
        )
        assert "does not work" in project.depute("run", "solo", "Go.", "--json", expect=3).json["reason"]


def test_a_usage_limit_pauses_it_for_the_whole_run(project):
    assign_engines(project, {"solo": turns(Failure(429, code="usage_limit_reached"))}, {"solo": "codex"}, agent("solo"))
    driver = project.start("run", "solo", "Go.")
    wait_for(lambda: "is paused until" in driver.stderr)
    assert "usage limit" in driver.stderr


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_the_users_own_instructions_and_rules_do_not_govern_it(project, sandbox):
    home = Path(project.env["HOME"], ".codex")
    (home / "rules").mkdir(parents=True)
    (home / "AGENTS.md").write_text("MY-OWN-MEMORY")
    (home / "config.toml").write_text('developer_instructions = "MY-OWN-MEMORY"\n')
    (home / "rules/default.rules").write_text('prefix_rule(pattern = ["touch"], decision = "forbidden")\n')
    script = {"solo": turns(bash("touch made"), "Done.")}
    assign_engines(project, script, {"solo": "codex"}, agent("solo", "Bash"), f'sandbox = "{sandbox}"')

    project.depute("run", "solo", "Go.")
    project.depute("send", "RUN-01", "More.")

    last = project.model.requests[-1]
    assert (project.root / "made").exists() and "MY-OWN-MEMORY" not in last.text
    assert (last.turn, last.body["reasoning"]["effort"]) == (2, "medium")


def test_threads_that_share_a_login_survive_its_renewal_and_the_user_gets_the_new_token(project):
    script = {"gpt-6.1-sol": lambda request: "Done." if request.key == login.token else Failure(401, "Unauthorized")}
    project.model.script = script
    with rotating_login.served(Path(project.env["HOME"], ".codex"), f"{project.model.url}/v1") as login:
        settings = f'engine = "codex"\n[engines.codex.env]\nCODEX_REFRESH_TOKEN_URL_OVERRIDE = "{login.url}"\n'
        project.commit(agent("solo") | {"rows.txt": "a\nb\nc\n", "depute.toml": settings})
        assert project.depute("map", "solo", "rows.txt", "--task", "{line}", "--json").json["rows"]["done"] == 3
    home = Path(project.env["HOME"])
    assert (login.losers > 0, login.token in (home / ".codex/auth.json").read_text()) == (True, True)
    assert list(home.rglob("auth.json")) == [home / ".codex/auth.json"]


def test_an_agent_that_may_only_read_cannot_use_the_patch_tool_of_a_known_model(project):
    patch = "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\n"
    item = {"type": "custom_tool_call", "call_id": "1", "name": "apply_patch", "input": patch}
    events = [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "1"}},
    ]
    patching = Raw("".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream")
    assign_engines(project, {"solo": turns(patching, "Done.")}, {"solo": "codex"}, agent("solo", "Read"))
    project.depute("run", "solo", "Go.")
    assert ("rejected" in project.model.requests[1].outputs[0], (project.root / "made").exists()) == (True, False)
