import json
import subprocess
import sys

import pytest

from depute.testing import Failure, Result, ToolCall, turns

from support.project import CHECKS, STARTER
from support.roles import BUILT, ask, bash, task, team, write

PROTOCOLS = ["openai-chat", "openai-responses", "anthropic"]


@pytest.mark.parametrize("api", PROTOCOLS)
def test_a_thread_is_resumed_in_its_own_context_on_every_protocol(project, api):
    first = [ToolCall("Read", file_path="greeting.txt"), ask(irreversible=True), write("part-1.txt")]
    project.prepare(team(task(1), builder=turns(first, BUILT)), api=api)
    project.auto(expect=3)

    assert project.depute("answer", "WORK-01", "2", "--json").json["verified"] is True
    assert [request.outputs for request in project.model.seen("builder")] == [
        [],
        ["1\thello", "sqlite", "Wrote part-1.txt."],
    ]


def test_anthropic_requests_mark_the_prompt_and_the_conversation_for_caching(project):
    project.prepare(team(task(1)), api="anthropic")
    project.auto()
    first, second = (request.body for request in project.model.seen("builder"))
    assert first["system"][-1]["cache_control"]["type"] == first["cache_control"]["type"] == "ephemeral"
    assert (second["system"], second["tools"]) == (first["system"], first["tools"])
    assert second["messages"][0] == first["messages"][0]


def by_role(request):
    if request.domain:
        return Result(findings=[])
    return team(task(1))["builder" if "Write" in request.tools else "verifier"](request)


@pytest.mark.parametrize(
    ("provider", "name", "path"), [("ANTHROPIC", "claude-sonnet-5-6", ""), ("OPENAI", "gpt-6.1-sol", "/v1")]
)
def test_with_only_a_key_the_default_model_is_used_and_priced(project, provider, name, path):
    project.model.script = {name: by_role}
    project.commit(STARTER)
    project.env |= {f"{provider}_API_KEY": "dummy-key", f"{provider}_BASE_URL": project.model.url + path}

    usage = project.auto("--quick", "--no-checks").json["usage"]

    assert usage["requests"] == len(project.model.seen(name)) == 4
    assert 0 < usage["cost_usd"] < 0.1
    assert usage["input_tokens"] > usage["output_tokens"] > 0


def test_pydantic_ais_banner_and_version_check_are_off_before_it_is_imported(env):
    code = "import os, sys, depute.engines.api; print('pydantic_ai' in sys.modules, *os.environ)"
    imported, *names = subprocess.check_output([sys.executable, "-c", code], env=env, text=True).split()
    assert imported == "False"
    assert {"PYDANTIC_AI_NO_BANNER", "PYDANTIC_AI_NO_VERSION_CHECK"} <= set(names)


def test_other_providers_go_by_their_usual_names(project):
    project.model.script = {"qwen": by_role}
    project.commit({"depute.toml": 'model = "ollama:qwen"'})
    project.env["OLLAMA_BASE_URL"] = f"{project.model.url}/v1"
    assert project.auto("--quick", "--no-checks").json["usage"]["cost_usd"] is None
    assert project.show("part-1.txt") == "1"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "Set ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        ('model = "deepseek:deepseek-chat"', "needs DEEPSEEK_API_KEY"),
        ('model = "groq:llama"', "pydantic-ai-slim[groq]"),
        ('model = "nowhere:x"', "[providers.nowhere]"),
        ('model = "gpt"', "provider:model"),
        ('engine = "apy"', 'Did you mean "api"?'),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_before_anything_exists(project, settings, message):
    project.commit({"depute.toml": settings})
    assert message in project.depute("work", "Go.", expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()
    assert not (project.root / ".depute").exists()


def test_an_invalid_result_goes_back_with_the_error_and_the_thread_goes_on(project):
    project.prepare(team(task(1), builder=turns(write("part-1.txt"), Result(why="No what."), "Done!", BUILT)))
    assert project.auto().attempts == {"TASK-01": 1}
    _, first, second = project.model.seen("builder")[-1].messages
    assert "what: Field required" in first
    assert "not a JSON result" in second


def test_a_result_is_repaired_twice_and_then_nothing_is_made_up(project):
    project.prepare(team(task(1), specifier=turns("I am not sure.")))
    assert "no valid result in 3 tries" in project.auto(expect=1).json["reason"]
    assert [request.model for request in project.model.requests] == ["specifier"] * 3


def test_a_result_in_a_code_fence_is_taken(project):
    fenced = f"Here it is:\n```json\n{json.dumps(BUILT.fields)}\n```"
    project.prepare(team(task(1), builder=turns(write("part-1.txt"), fenced)))
    assert project.auto().json["usage"]["requests"] == 5


@pytest.mark.parametrize("api", PROTOCOLS)
def test_an_empty_reply_is_a_refused_result_and_not_a_crash(project, api):
    replies = iter([write("part-1.txt"), "", BUILT])
    project.prepare(team(task(1), builder=lambda _: next(replies)), api=api)
    assert project.auto().attempts == {"TASK-01": 1}


def test_bad_calls_are_explained_to_the_model(project):
    calls = [
        ToolCall("Reed", file_path="x"),
        ToolCall("Write", file_path="x"),
        write("x", "\ud800"),
        ask(recommended=3),
    ]
    project.prepare(team(task(1), builder=turns(calls, write("part-1.txt"), BUILT)))
    project.auto()
    unknown, incomplete, not_text, out_of_range = project.model.seen("builder")[1].outputs
    assert 'Did you mean "Read"?' in unknown
    assert "content: Field required" in incomplete
    assert "valid JSON" in not_text
    assert "from 1 to 2" in out_of_range


def test_keys_reach_neither_commands_nor_the_model_nor_the_journal(project):
    project.env["OPENAI_API_KEY"] = "dummy-secret-key"
    leak = project.scratch / "leak"
    leak.write_text("key=dummy-secret-key\n")
    builder = turns([bash('echo "[$OPENAI_API_KEY]"'), bash(f"cat {leak}"), write("part-1.txt")], BUILT)
    project.prepare(team(task(1, verify=[f"cat {leak} part-1.txt"]), builder=builder), settings=CHECKS)
    project.auto()

    assert project.model.seen("builder")[-1].outputs[:2] == ["[]\n", "key=[masked]\n"]
    assert not any("dummy-secret-key" in request.text for request in project.model.requests)
    assert not any(b"dummy-secret-key" in file.read_bytes() for file in (project.root / ".git/depute").glob("*.db*"))


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (Failure(401), "Export a valid key"),
        (Failure(404, code="model_not_found"), "--reload"),
        (Failure(400), "depute cancel WORK-01 --thread T-3"),
    ],
)
def test_a_refusal_that_waiting_cannot_mend_pauses_the_run_and_spends_no_attempt(project, failure, advice):
    project.prepare(team(task(1), builder=turns(failure)))
    paused = project.auto(expect=3).json
    assert paused["state"] == "paused"
    assert advice in paused["reason"]

    project.model.script = team(task(1))
    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}


@pytest.mark.parametrize("api", PROTOCOLS)
def test_half_a_surrogate_pair_in_a_reply_becomes_a_question_mark(project, api):
    builder = turns(write("part-1.txt"), "Half: \ud83d", Result(what="Half: \ud83d", why=""))
    project.prepare(team(task(1, title="A \ud83d"), builder=builder), api=api)
    project.auto()
    assert project.git("log", "-1", "--format=%B", "depute/WORK-01").startswith("A ?\n\nHalf: ?")
