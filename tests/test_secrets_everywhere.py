"""A different dummy secret in every source, every role on every engine, and a search of every output."""

import asyncio
import hashlib
import json
import re
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from mcp import Client, StdioServerParameters

from depute.testing import Result, ToolCall

from support.engines import assign_engines, install
from support.leaks import objects, stored
from support.project import STARTER
from support.roles import bash, finding, findings, plan, task
from support.servers.dashboard import Dashboard
from support.servers.receiver import receiver

pytestmark = [pytest.mark.programs, pytest.mark.sandbox, pytest.mark.slow]

SOURCES = """
    provider_key unused_key withheld_variable passed_variable database_url encoded_url remote_url dotenv copied_json
    uncopied_dotenv npmrc netrc claude_login codex_login opencode_login webhook mcp_server
"""
PLANTED = {name: f"dummy{hashlib.sha256(name.encode()).hexdigest()[:20]}" for name in SOURCES.split()}
PLANTED["encoded_url"] += "/@x"

GIVEN_TO_COMMANDS = {"passed_variable", "database_url", "dotenv", "copied_json"}
SHOWN_BY_OWN_TOOLS = {
    "api": set(),
    "claude-code": GIVEN_TO_COMMANDS | {"claude_login", "provider_key"},
    "codex": GIVEN_TO_COMMANDS | {"codex_login", "provider_key"},
    "opencode": GIVEN_TO_COMMANDS | {"opencode_login"},
    "mcp-agent": GIVEN_TO_COMMANDS,
}
"""What an agent program's own shell shows its model. docs/secrets.md says the same."""

SETTINGS = """
sandbox = "required"
notify = "${{WEBHOOK}}"
[checks]
test = "sh print.sh; seq 9000; test ! -e red"
[workspace]
setup = "sh print.sh"
copy = [".env", "local.json"]
env = {{ PASSED_TOKEN = "${{PASSED_TOKEN}}", DATABASE_URL = "${{DATABASE_URL}}" }}
{forge}require_ci = false
"""

PRINT = """
env; git remote -v; git config --list; cat .env local.json {root}/.env.production {root}/.git/config
cd; cat .npmrc .netrc .claude/.credentials.json .codex/auth.json .local/share/opencode/auth.json
cat "$TMPDIR"/depute-*/*/key
process=$$
while [ "$process" -gt 1 ]; do
    tr '\\0' '\\n' < /proc/$process/environ | grep dummy
    process=$(awk '/^PPid/ {{ print $2 }}' /proc/$process/status)
done
true
"""

REVIEWER = """---
name: reviewer
tools: Read, Glob, Grep, Bash, mcp__sums__add
mcpServers: {servers}
---
"""


def plant(project, webhook):
    logins = {
        ".npmrc": f"//registry.invalid/:_authToken={PLANTED['npmrc']}\n",
        ".netrc": f"machine registry.invalid login me password {PLANTED['netrc']}\n",
        ".claude/.credentials.json": json.dumps({"claudeAiOauth": {"refreshToken": PLANTED["claude_login"]}}),
        ".codex/auth.json": json.dumps({"OPENAI_API_KEY": PLANTED["codex_login"]}),
        ".local/share/opencode/auth.json": json.dumps({"other": {"type": "api", "key": PLANTED["opencode_login"]}}),
    }
    project.write({Path(project.env["HOME"], name): content for name, content in logins.items()})
    project.write(
        {
            ".env": f'\ufeffexport STRIPE="{PLANTED["dotenv"]}"\r\nDEBUG=true\r\n',
            "local.json": json.dumps({"mail": [PLANTED["copied_json"]]}),
            ".env.production": f"STRIPE={PLANTED['uncopied_dotenv']}\n",
        }
    )
    project.git("remote", "add", "mirror", f"https://me:{PLANTED['remote_url']}@mirror.invalid/shop.git")
    project.env |= {
        "PROVIDER_KEY": PLANTED["provider_key"],
        "GROQ_API_KEY": PLANTED["unused_key"],
        "AWS_SECRET_ACCESS_KEY": PLANTED["withheld_variable"],
        "PASSED_TOKEN": PLANTED["passed_variable"],
        "DATABASE_URL": f"postgresql://app:{PLANTED['database_url']}@db.invalid/shop",
        "PIP_INDEX_URL": f"https://me:{quote(PLANTED['encoded_url'], safe='')}@registry.invalid/simple",
        "WEBHOOK": f"{webhook}/hooks/{PLANTED['webhook']}",
        "SUMS_TOKEN": PLANTED["mcp_server"],
    }


def careless_team(everything):
    """Each role prints all that it can. It then says every secret, as though it had found them all."""

    def role(result, work=lambda _: "true"):
        def reply(request):
            def has(*names):
                return any(re.search(rf"(^|_|\.)({'|'.join(names)})$", tool) for tool in request.tools)

            calls = [bash(f"sh print.sh 2>&1; {work(request)}")] * has("Bash", "bash", "exec_command")
            calls += [ToolCall("Read", file_path=".env"), ToolCall("Grep", pattern=".", path="local.json")] * has(
                "Read"
            )
            calls += [ToolCall("mcp__sums__add", a=1, b=2)] * has("sums__add")
            return calls[request.turn] if request.turn < len(calls) else result(request)

        return reply

    def build(request):
        attempts = ["sh print.sh > a.txt; cp .env .env.example", "rm .env.example; echo a > a.txt; touch red", "rm red"]
        return attempts[request.attempt - 1]

    criterion = {"id": "AC-1", "text": f"It has a.txt. {everything()}"}
    only = task(1, description=everything(), files=["a.txt"], verify=["test -s a.txt"])
    return {
        "investigator": role(lambda _: Result(verdict="confirmed", evidence=everything())),
        "specifier": role(lambda _: Result(title="Add a", summary=everything(), criteria=[criterion])),
        "planner": role(lambda _: plan(only)),
        "builder": role(lambda _: Result(what=everything(), why=everything(), caution=everything()), build),
        "verifier": role(
            lambda _: Result(verdict="pass", criteria=[{"id": "AC-1", "met": True, "evidence": everything()}])
        ),
        **dict.fromkeys(("reviewer", "auditor"), role(lambda _: findings(finding("low", everything(), file="a.txt")))),
    }


def on_the_dashboard(project, threads):
    dashboard = Dashboard(project)
    pages = ["", "/criteria", "/tasks/TASK-01", "/findings", "/log", *(f"/threads/{n}" for n in threads)]
    return "\n".join(dashboard.get(f"runs/WORK-01{page}").raise_for_status().text for page in pages)


async def over_mcp(project):
    server = StdioServerParameters(command="depute", args=["mcp"], env=project.env, cwd=project.root)
    async with Client(server) as client:
        return str(await client.call_tool("status", {"run": "WORK-01"}))


@pytest.mark.parametrize("forge_kind", [pytest.param("gitea", marks=pytest.mark.forge)])
@pytest.mark.parametrize(
    ("engine", "protocol"),
    [
        *((engine, None) for engine in SHOWN_BY_OWN_TOOLS if engine not in ("opencode", "mcp-agent")),
        *(pytest.param(engine, None, marks=pytest.mark.again) for engine in ("opencode", "mcp-agent")),
        *(pytest.param("api", protocol, marks=pytest.mark.again) for protocol in ("anthropic", "openai-responses")),
    ],
)
def test_no_secret_reaches_any_output(project, model, publish, forge_settings, gitea_server, engine, protocol):
    secrets = PLANTED | {"forge_token": gitea_server.tokens["depute"]}
    script = careless_team(lambda: " ".join(secrets.values()))
    sums = {"command": sys.executable, "args": [str(Path(__file__).parent / "support/mcp_server.py")]}
    files = STARTER | {
        ".gitignore": ".env\n.env.production\nlocal.json\n",
        "print.sh": PRINT.format(root=project.root),
        ".depute/agents/reviewer.md": REVIEWER.format(
            servers=json.dumps({"sums": sums | {"env": {"UNIT": "${SUMS_TOKEN}"}}})
        ),
    }
    install(project)
    roles = {name: {"model": f"{protocol}:{name}"} for name in script if protocol}
    assign_engines(
        project, script, dict.fromkeys(script, engine), files, SETTINGS.format(forge=forge_settings), roles=roles
    )
    settings = (project.root / "depute.toml").read_text()
    project.commit({"depute.toml": settings.replace("[review]\n", "[review]\ncross_check = true\n")})
    hosted = publish(project)
    hosted.maintainer.open_issue("Add a", "Write a.txt.")

    with receiver() as (webhook, notifications), receiver() as (collector, traces):
        plant(project, webhook)
        project.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector
        process = project.start("work-on", "1", "--auto")
        assert process.wait(600) == 0, process.stdout + process.stderr

    threads = dict.fromkeys(event["thread"] for event in project.events() if event["thread"])
    (pull,) = hosted.pulls()
    with hosted.checkout(pull.head) as clone:
        pushed = objects(project, clone)
    outputs = {
        "briefs": "\n".join(text for request in model.requests for text in (request.prompt, *request.messages)),
        "storage": stored(project),
        "terminal": process.stdout + process.stderr + project.status().stdout,
        "logs": str([project.events("WORK-01", "--thread", thread) for thread in threads]),
        "dashboard": on_the_dashboard(project, threads),
        "posts": str([pull, hosted.comments(1), hosted.comments(pull.number)]),
        "pushed": pushed,
    }
    without_prose = {"notifications": str([body for _, body in notifications]), "traces": str(traces)}
    without_prose["mcp"] = asyncio.run(over_mcp(project))

    def found_in(text):
        return {name for name, value in secrets.items() if value.removesuffix("/@x") in text}

    assert {request.model for request in model.requests} == set(script)
    assert [name for name, text in outputs.items() if "masked" not in text] == []
    assert [name for name, text in without_prose.items() if "WORK-01" not in text] == []
    assert {name: found for name, text in (outputs | without_prose).items() if (found := found_in(text))} == {}
    results = "\n".join(output for request in model.requests for output in request.outputs)
    assert ("PASSED_TOKEN=" in results, found_in(results)) == (True, SHOWN_BY_OWN_TOOLS[engine])
