"""Replies that are nearly right are mended, and one that is past a limit fails its call alone."""

import json
import sys
from pathlib import Path

import pytest

from depute.engines.api import text_calls
from depute.testing import Raw, Result, ToolCall, turns
from depute.tools import arguments

from support.agents import agent
from support.roles import task, team

pytestmark = pytest.mark.newest

SERVER = str(Path(__file__).parent.parent / "support" / "mcp_server.py")


def completion(*calls):
    """A reply in Chat Completions, from each call's id, name and arguments as the server wrote them."""
    listed = [
        {"type": "function", "function": {"name": name, "arguments": text}} | ({"id": call} if call else {})
        for call, name, text in calls
    ]
    choice = {"index": 0, "message": {"role": "assistant", "tool_calls": listed}, "finish_reason": "tool_calls"}
    return Raw(json.dumps({"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}))


def run(project, reply, tools="Bash", files=None):
    project.prepare({"solo": reply}, agent("solo", tools) | (files or {}))
    project.depute("run", "solo", "Go.")
    return project.model.requests[-1]


def test_a_list_that_is_sent_as_a_json_string_is_a_list(project):
    nested = task(1, criteria=json.dumps(["AC-1"]))
    project.prepare(team(task(1), planner=turns(Result(design='["Stays text."]', tasks=json.dumps([nested])))))
    project.auto()
    assert len(project.model.seen("planner")) == 1
    assert '["Stays text."]' in project.model.seen("builder")[0].text


@pytest.mark.parametrize("call", ["call_0", None], ids=["repeated", "missing"])
def test_each_call_gets_an_id_of_its_own(project, call):
    def echo(word):
        return call, "Bash", json.dumps({"command": f"echo {word}"})

    last = run(project, turns(completion(echo("a"), echo("b")), completion(echo("c")), "Done."))

    asked = [each["id"] for message in last.body["messages"] for each in message.get("tool_calls", [])]
    answered = [message["tool_call_id"] for message in last.body["messages"] if message["role"] == "tool"]
    assert (asked, len(set(asked))) == (answered, 3)
    assert [output.strip() for output in last.outputs] == ["a", "b", "c"]


def test_fields_that_a_server_left_out_or_made_up_are_passed_over(project):
    call = {"function": {"name": "Bash", "arguments": {"command": "echo fine"}}}
    message = {"tool_calls": [call], "annotations": [{"type": "file"}]}
    sloppy = Raw(json.dumps({"choices": [{"message": message, "finish_reason": ""}]}))
    assert run(project, turns(sloppy, "Done.")).outputs[0].strip() == "fine"


def test_a_completion_that_can_never_be_read_is_not_paid_for_all_night(project):
    project.prepare({"solo": turns(Raw('{"choices": [{"message": {"content": 5}}]}'))}, agent("solo"))
    assert "can't be read" in project.depute("run", "solo", "Go.", "--json", expect=3).json["reason"]
    assert len(project.model.requests) == 3


@pytest.mark.parametrize(
    "text",
    [
        'On it.\n<tool_call>\n{"name": "Bash", "arguments": {"command": "ls"}}\n</tool_call>',
        "<tool_call><function=Bash>\n<parameter=command>\nls\n</parameter>\n</function></tool_call>",
        '[TOOL_CALLS][{"name": "Bash", "arguments": {"command": "ls"}}]',
        '<|python_tag|>{"name": "Bash", "parameters": {"command": "ls"}}',
        '```json\n{"name": "Bash", "arguments": {"command": "ls"}}\n```',
    ],
)
def test_a_call_that_is_written_as_text_is_found(text):
    assert text_calls.split(text, ["Bash"])[1] == [("Bash", {"command": "ls"})]


@pytest.mark.parametrize(
    "text",
    [
        'The file has `<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call>`',
        '<tool_call>{"name": "Bash", "arguments": {"command": "ls"}}</tool_call> is what the file says.',
        '{"name": "Delete", "arguments": {}}',
        '{"name": "Bash"}',
        "[1, 2]",
    ],
)
def test_text_that_only_quotes_a_call_stays_text(text):
    assert text_calls.split(text, ["Bash"]) == (text, [])


def test_a_call_that_is_written_as_text_runs_and_goes_back_as_a_call(project):
    written = '<tool_call>{"name": "Bash", "arguments": {"command": "echo $((6 * 7))"}}</tool_call>'
    last = run(project, turns(written, "Done."))
    assert (last.outputs[0].strip(), "<tool_call>" in json.dumps(last.body)) == ("42", False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"command": ' + "[" * 100 + "]" * 100 + "}", "more than 64 deep"),
        ('{"command": ' + "[" * 100_000 + "]" * 100_000 + "}", "more than 64 deep"),
        (json.dumps({"command": "x" * (arguments.MOST_CHARACTERS + 1)}), "more than 8,000,000 characters"),
        ('{"command": "\\ud800", "timeout": NaN}', "Error"),
    ],
    ids=["deep", "deeper than Python's stack", "long", "not storable"],
)
def test_a_call_that_is_past_a_limit_fails_alone(project, text, words):
    reply = completion(("1", "Bash", text), ("2", "Bash", '{"command": "echo fine"}'))
    failed, fine = run(project, turns(reply, "Done.")).outputs
    assert (words in failed, fine.strip()) == (True, "fine")


def test_a_tool_whose_name_is_too_long_is_offered_under_a_shorter_one_and_harmless_keys_are_passed_over(project):
    name = "the.company-wide-arithmetic-service-of-the-finance-department"
    server = {"command": sys.executable, "args": [SERVER], "disabled": False, "autoApprove": [], "timeout": 60}

    def solo(request):
        return "Done." if request.turn else ToolCall(request.tools[0], a=2, b=3)

    last = run(project, solo, f"mcp__{name}__add", {".mcp.json": json.dumps({"mcpServers": {name: server}})})
    assert (len(last.tools[0]) <= 64, "." in last.tools[0], last.outputs) == (True, False, ["5"])
