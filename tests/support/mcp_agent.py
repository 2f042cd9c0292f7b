"""A small real agent behind one MCP tool: it asks a model, and runs the model's commands."""

import json
import os
import subprocess
import urllib.error
import urllib.request

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("agent")
BASH = {"type": "function", "function": {"name": "Bash", "parameters": {"type": "object"}}}


def complete(model, messages):
    body = json.dumps({"model": model, "messages": messages, "tools": [BASH]}).encode()
    try:
        with urllib.request.urlopen(f"{os.environ['MODEL_URL']}/chat/completions", body) as response:
            return json.load(response)["choices"][0]["message"]
    except urllib.error.HTTPError as error:
        raise ToolError(f"status {error.code}") from None


@server.tool()
def work(prompt: str, model: str, cwd: str) -> str:
    """Do a job."""
    messages = [{"role": "user", "content": prompt}]
    while calls := (reply := complete(model, messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            command = json.loads(call["function"]["arguments"])["command"]
            done = subprocess.run(command, shell=True, cwd=cwd, input="", capture_output=True, text=True)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": done.stdout + done.stderr})
    return reply["content"]


if __name__ == "__main__":
    server.run()
