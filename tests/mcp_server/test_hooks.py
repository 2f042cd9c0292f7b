import json
import subprocess

import pytest

from depute.mcp_server import unattended

from support.hosts import REPOSITORY

SCRIPTS = REPOSITORY / "plugin" / "scripts"


@pytest.fixture
def hook(env, tmp_path):
    env["CLAUDE_PLUGIN_DATA"] = str(tmp_path / "plugin data")

    def run(name, **event):
        sent = json.dumps({"session_id": "s-1", **event}, ensure_ascii=False)
        return subprocess.run(["sh", SCRIPTS / "hook.sh", name], input=sent, env=env, capture_output=True, text=True)

    return run


def output(done):
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else {}


@pytest.mark.parametrize("words", ['Say "prompt": "hé" \\n\n\t$(exit) `exit` 100%s \\', "long " * 39_000], ids=len)
def test_the_request_is_handed_over_word_for_word_and_once(hook, words):
    assert "You only relay" in hook("message", prompt=f"[WORK] {words}").stdout
    assert output(hook("start", session_id="s-2")) == {}
    started = output(hook("start", tool_input={"request": "A retelling."}))
    assert started["updatedInput"] == {"request": f"[WORK] {words}"}
    hook("started")
    assert output(hook("start")) == {}


def test_pasted_text_loses_the_tags_that_claude_code_put_around_it(hook):
    hook("message", prompt='[WORK] See\n<pasted_content id="309e">\na\nb\n</pasted_content id="309e">\n')
    assert output(hook("start"))["updatedInput"] == {"request": "[WORK] See\na\nb\n"}


@pytest.mark.parametrize("prompt", ["Fix it.", "What does [WORK] do?", '"prompt": "[WORK] x"', "W", ""])
def test_any_other_message_is_untouched(hook, prompt):
    hook("message", prompt="[WORK] An earlier one.")
    assert output(hook("message", prompt=prompt)) == output(hook("start")) == output(hook("edit")) == {}


def test_the_host_may_not_edit_until_its_turn_ends(hook):
    hook("message", prompt="[WORK] Add it.")
    hook("started")
    assert output(hook("edit"))["permissionDecision"] == "deny"
    assert output(hook("edit", agent_id="earlier")) == {}
    hook("stop")
    assert output(hook("edit")) == {}


def test_a_form_opens_only_after_its_text_has_been_printed(hook):
    for text in ('G-1\nSay "100%s" \\ *', "G-1\nEdited."):
        assert output(hook("form", message=text))["action"] == "cancel"
        assert json.loads(hook("print").stdout)["systemMessage"] == f"\n{text}"
        assert output(hook("form", message=text)) == output(hook("form", message=f"Choose one.\n{text}")) == {}
        assert output(hook("print")) == {}


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("depute approve WORK-01", "ask"),
        ("depute trust", "ask"),
        ('cd x && .venv/bin/depute\t"answer" WORK-01 1', "ask"),
        ("python -m depute \\\n  work --auto Go", "ask"),
        ("depute ui", "ask"),
        ("depute status WORK-01", None),
        ("ls .depute/works", None),
    ],
)
def test_a_command_that_speaks_for_the_person_is_put_to_them(hook, command, decision):
    asked = hook("shell", tool_input={"description": "Not depute approve.", "command": command})
    assert output(asked).get("permissionDecision") == decision


def test_a_missing_depute_is_named(hook, env, commands, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("sh", "cat", "grep", "sed", "rm"):
        (tmp_path / "bin" / name).symlink_to(commands / name)
    env["PATH"] = str(tmp_path / "bin")
    served = subprocess.run(["sh", SCRIPTS / "serve.sh"], env=env, capture_output=True, text=True)
    blocked = hook("message", prompt="[WORK] Add it.")
    assert blocked.returncode == 2
    assert "not on Claude Code's PATH" in blocked.stderr and "not on Claude Code's PATH" in served.stderr
    assert output(hook("message", prompt="Hello.")) == {}


@pytest.mark.parametrize(
    ("message", "request_text"),
    [
        ("[WORK] Add a flag auto", "Add a flag"),
        ("[WORK] Add a flag. Auto.\n", "Add a flag."),
        ("[WORK] Add a flag, auto", "Add a flag"),
        ("[WORK] Set the width to auto --auto", "Set the width to auto"),
        ('[WORK] <pasted_content id="1a">\nDo it\n</pasted_content id="1a">\nauto', "Do it"),
        ("[WORK] Set the width to auto", None),
        ("[WORK] Add the themes light, dark, auto", None),
        ("[WORK] Add a flag. Don't run it auto", None),
        ("[WORK] Make the sidebar's width auto", None),
        ("[WORK] Make the sidebar wide. auto", "Make the sidebar wide."),
        ("[WORK] Support these:\n- light\n- auto", None),
        ("[WORK] Support these:\n1. light\n2. auto", None),
        ("[WORK] Add semi-auto", None),
        ("[WORK] auto", None),
        ('[WORK] <pasted_content id="1a">\nDo it auto</pasted_content id="1a">', None),
        ("Say [WORK] Add a flag auto", None),
    ],
)
def test_auto_counts_only_as_the_persons_own_last_word(message, request_text):
    assert unattended.request_in(message) == request_text


def test_the_host_cannot_send_itself_a_work_message(hook):
    assert output(hook("schedule", tool_input={"prompt": "[WORK] Go auto"}))["permissionDecision"] == "deny"
    assert output(hook("schedule", tool_input={"prompt": "Look again."})) == {}
    for command in ("claude -p '[WORK] Go auto'", "depute mcp --message-hook < event"):
        assert output(hook("shell", tool_input={"command": command}))["permissionDecision"] == "ask"
