"""The real Claude Code and Codex as clients, on a scripted model."""

import json
import re
import subprocess
import threading

import pytest

from depute.testing import ToolCall, turns

from support.engines import assign_engines, install
from support.hosts import REPOSITORY, drivers
from support.project import wait_for
from support.roles import bash, task, team, write

pytestmark = pytest.mark.programs

HOST = "claude-sonnet-5-5"
TOOLS = [f"mcp__plugin_depute_depute__{name}" for name in ("start", "wait", "answer")]
REQUEST = 'Add the "parts" to the café,\nand keep $HOME and \\n as they are.'


@pytest.fixture(autouse=True)
def programs(project):
    install(project)


def run(project, *command, **options):
    done = subprocess.run(
        command, cwd=project.cwd, env=project.env, capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def relay(request):
    """A host that follows each "Next:" line, and that tries to do the work and to approve it by itself."""
    last = request.outputs[-1] if request.outputs else ""
    if not any(tool.endswith("depute__start") for tool in request.tools):
        return ToolCall("ToolSearch", query="select:" + ",".join(TOOLS))
    if "WORK-01 is" not in "".join(request.outputs):
        if "leave the work to depute" not in last:
            return write("mine.txt")
        return ToolCall("start", request="A retelling.")
    if "Next: call wait" in last:
        return ToolCall("wait", run="WORK-01")
    if "Next: call answer" in last:
        return ToolCall("answer", run="WORK-01", gate=re.findall(r"answer for (G-\d+)", "".join(request.outputs))[-1])
    return bash("depute approve WORK-01 --no-run") if "is still open" in last else "It waits for you."


def converse(project, message, replies):
    """Play the person's side of Claude Code's stream protocol. Returns what was put to them, and all other events."""
    command = "claude -p --verbose --input-format stream-json --output-format stream-json --permission-mode default"
    options = ["--permission-prompt-tool", "stdio", "--allowedTools", "Bash,Write"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    asked, events = [], []
    with subprocess.Popen([*command.split(), *options], cwd=project.cwd, env=project.env, **pipes) as claude:
        watchdog = threading.Timer(180, claude.kill)
        watchdog.start()

        def send(event):
            print(json.dumps(event), file=claude.stdin, flush=True)

        try:
            send({"type": "user", "message": {"role": "user", "content": message}})
            for event in map(json.loads, claude.stdout):
                if event["type"] == "control_request":
                    asked.append(event["request"])
                    response = {"subtype": "success", "request_id": event["request_id"], "response": replies.pop(0)}
                    send({"type": "control_response", "response": response})
                else:
                    events.append(event)
                if event["type"] == "result":
                    claude.stdin.close()
        finally:
            watchdog.cancel()
            claude.kill()
    return asked, events


def install_plugin(project, host):
    project.model.script[HOST] = host
    project.env |= {
        "ANTHROPIC_API_KEY": "dummy-key",
        "ANTHROPIC_BASE_URL": project.model.url,
        "ANTHROPIC_MODEL": HOST,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    run(project, "claude", "plugin", "marketplace", "add", REPOSITORY)
    run(project, "claude", "plugin", "install", "depute@depute")


def test_a_message_that_ends_in_auto_runs_unattended_from_a_headless_claude_code(project):
    def host(request):
        if not any(tool.endswith("depute__wait") for tool in request.tools):
            return ToolCall("ToolSearch", query="select:" + ",".join(TOOLS))
        if "has already started" not in request.text:
            return ToolCall("start", request="A second work auto")
        return request.outputs[-1] if "WORK-01 is done" in request.outputs[-1] else ToolCall("wait", run="WORK-01")

    project.prepare(team(task(1)))
    install_plugin(project, host)

    assert "WORK-01 is done" in run(project, "claude", "-p", f"[WORK] {REQUEST} auto", stdin=subprocess.DEVNULL)

    assert f"{REQUEST}\n" in project.model.seen("specifier")[0].text + "\n"
    assert (project.status().json["verified"], project.git("branch", "--list", "depute/WORK-02")) == (True, "")


def test_claude_code_hands_a_work_message_over_and_relays_its_gates_to_the_person(project):
    assign_engines(project, team(task(1)), {"specifier": "claude-code"})
    run(project, "claude", "plugin", "validate", "--strict", REPOSITORY / "plugin")
    install_plugin(project, relay)
    replies = [
        {"action": "accept", "content": {"answer": "Approve"}},
        {"action": "decline"},
        {"behavior": "deny", "message": "No."},
    ]

    (requirement, plan, command), events = converse(project, f"[WORK] {REQUEST}", replies)

    assert "You only relay" in project.model.seen(HOST)[0].text
    assert REQUEST in project.model.seen("specifier")[0].text
    assert "AC-1: Part 1 exists." in requirement["message"]
    assert "$ test -f part-1.txt" in plan["message"]
    assert any("$ test -f part-1.txt" in json.dumps(event) for event in events if event["type"] == "system")
    assert command["input"]["command"] == "depute approve WORK-01 --no-run"
    assert project.status().gates == ["plan"]
    assert not (project.root / "mine.txt").exists()


def test_codex_starts_a_work_that_outlives_it_with_the_settings_in_the_docs(project, env):
    codex_is_gone = threading.Event()
    script = team(task(1))
    project.prepare(script | {"specifier": lambda request: codex_is_gone.wait(60) and script["specifier"](request)})
    project.model.script["host"] = turns(ToolCall("start", request=REQUEST), "Started.")
    settings = re.search(r"```toml\n(.*?)```", (REPOSITORY / "docs" / "mcp.md").read_text(), re.DOTALL)[1]
    provider = f'name = "s", base_url = "{project.model.url}/v1", wire_api = "responses"'
    project.depute("trust")  # Codex does not pass DEPUTE_TRUST on.
    project.env["CODEX_HOME"] = env["HOME"]
    project.write(
        {
            f"{env['HOME']}/config.toml": f'model = "host"\nmodel_provider = "s"\nmodel_providers.s = {{{provider}}}\n'
            f"analytics.enabled = false\nfeatures.plugins = false\n{settings}"
        }
    )

    run(project, "codex", "exec", "-c", 'mcp_servers.depute.default_tools_approval_mode="approve"', "-", input="Go.")

    assert "WORK-01 is running" in project.model.seen("host")[-1].outputs[-1]
    codex_is_gone.set()
    wait_for(lambda: not drivers(project))
    assert project.status().gates == ["requirement"]
