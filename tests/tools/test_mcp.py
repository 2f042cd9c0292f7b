import json
import socket
import subprocess
import sys
from pathlib import Path

from depute.testing import ToolCall, turns

from support.agents import agent
from support.project import wait_for

SERVER = str(Path(__file__).parent.parent / "support" / "mcp_server.py")
CALLS = [ToolCall("mcp__sums__add", a=2, b=3), ToolCall("mcp__sums__divide", a=1, b=0)]


def outputs(project, files):
    project.prepare({"lead": turns(CALLS, "Done.")}, files)
    project.depute("run", "lead", "Go.")
    return project.model.requests[-1].outputs


def test_a_stdio_server_declared_in_the_agent_file_gives_its_tools(project):
    project.env["SECRET_UNIT"] = " furlongs"
    server = {"command": sys.executable, "args": [SERVER], "env": {"UNIT": "${SECRET_UNIT}"}}
    added, failed = outputs(project, agent("lead", mcpServers=json.dumps([{"sums": server}])))
    assert added == "5 furlongs"
    assert failed.startswith("Error:")
    assert project.model.requests[0].tools == ["Read", "mcp__sums__add", "mcp__sums__divide"]


def test_an_http_server_from_mcp_json_gives_only_the_tools_that_are_named(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    shared = {
        ".mcp.json": json.dumps({"mcpServers": {"sums": {"type": "http", "url": f"http://127.0.0.1:{port}/mcp"}}})
    }
    with subprocess.Popen([sys.executable, SERVER, str(port)], env=project.env) as server:
        try:
            wait_for(listening)
            added, refused = outputs(project, agent("lead", "mcp__sums__add") | shared)
        finally:
            server.kill()
    assert added == "5"
    assert "You have no tool" in refused


def test_a_server_that_will_not_start_is_found_before_any_request(project):
    server = {"command": "sh", "args": ["-c", "echo NO-DATABASE >&2"]}
    project.prepare({"lead": turns("Done.")}, agent("lead", mcpServers=json.dumps({"sums": server})))
    assert "NO-DATABASE" in project.depute("run", "lead", "Go.", expect=2).stderr
    assert not project.model.requests
