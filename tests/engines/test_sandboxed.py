"""The real programs in real bubblewrap."""

import http.client
import json
import socket
import ssl
from pathlib import Path

import pytest
import trustme

from depute.testing import turns

from support.agents import agent
from support.engines import assign_engines, install
from support.roles import BUILT, bash, quick, team
from support.sandbox import REQUIRED

pytestmark = [pytest.mark.programs, pytest.mark.sandbox]

LOGINS = {
    "claude-code": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
}
CONVERSATIONS = [
    ".claude/projects/other/talk.jsonl",
    ".claude/history.jsonl",
    ".codex/sessions/2026/talk.jsonl",
    ".local/share/opencode/storage/talk.json",
]
OFFLINE = f"{REQUIRED}[workspace]\nnetwork = false"


@pytest.fixture(autouse=True)
def programs(project):
    install(project)


@pytest.mark.parametrize("engine", [*LOGINS, "mcp-agent"])
def test_a_program_sees_its_own_login_and_no_conversation_of_the_users(project, engine):
    home = Path(project.env["HOME"])
    private = [*LOGINS.values(), *CONVERSATIONS, ".ssh/key"]
    for name in (*private, ".claude/CLAUDE.md", "own/kept"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("{}")
    (home / ".claude.json").write_text('{"userID": "me", "projects": {"/other": {"history": ["needle"]}}}')
    before = {path: path.read_bytes() for path in home.glob(".c*/**/*") if path.is_file()}
    command = (
        f"cd; touch made own/made .claude/made {project.root}/made; echo x > .claude/CLAUDE.md; cd -; "
        "git branch -f other; "
        f"(cd; grep -l '^{{}}$' {' '.join(private)}; grep -l needle .claude.json) > part-1.txt; true"
    )
    script = team(builder=turns(bash("sh roam.sh"), BUILT))
    assign_engines(project, script, {"builder": engine}, {"roam.sh": command}, REQUIRED, {engine: {"state": ["~/own"]}})

    project.auto(*quick())

    assert project.show("part-1.txt") == LOGINS.get(engine, "")
    assert [(folder / "made").exists() for folder in (home, project.root, home / "own")] == [False, False, True]
    assert {path: path.read_bytes() for path in home.glob(".c*/**/*") if path.is_file()} == before
    assert project.git("branch", "--list", "other") == ""


@pytest.mark.parametrize("engine", ["claude-code", "codex"])
def test_with_the_network_off_a_program_reaches_its_model_and_its_commands_do_not(project, engine):
    command = f"(: <>/dev/tcp/127.0.0.1/{project.model.url.rpartition(':')[2]}) 2>/dev/null; echo $? > code"
    assign_engines(project, {"solo": turns(bash(command), "Done.")}, {"solo": engine}, agent("solo", "Bash"), OFFLINE)
    project.depute("run", "solo", "Go.")
    assert (project.root / "code").read_text() == "1\n"


def test_the_network_cannot_be_off_for_a_program_whose_shell_cannot_be_taken_away(project):
    assign_engines(project, {"solo": turns("Done.")}, {"solo": "opencode"}, agent("solo", "Bash"), OFFLINE)
    assert "opencode can't be kept from" in project.depute("run", "solo", "Go.", expect=2).stderr


def test_claude_code_gets_its_key_from_a_helper_in_the_users_home(project):
    home = Path(project.env["HOME"])
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"apiKeyHelper": "sh ~/key.sh"}')
    (home / "key.sh").write_text("echo dummy")
    project.model.script = {"claude-sonnet-5-5": turns("Done.")}
    project.commit(agent("solo", model="claude-sonnet-5-5") | {"depute.toml": REQUIRED})
    project.env |= {"ANTHROPIC_BASE_URL": project.model.url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    assert "Done." in project.depute("run", "solo", "Go.").stdout


def test_a_token_that_claude_code_renews_reaches_the_users_own_login(project):
    expired = {"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 1, "scopes": ["user:inference"]}
    login = Path(project.env["HOME"], ".claude/.credentials.json")
    login.parent.mkdir()
    login.write_text(json.dumps({"claudeAiOauth": expired | {"expiresAt": 9_999_999_999_999}}))
    project.model.script = {"claude-sonnet-5-5": turns("Done.")}
    project.commit(agent("solo", model="claude-sonnet-5-5") | {"depute.toml": REQUIRED})
    project.env |= {"ANTHROPIC_BASE_URL": project.model.url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    # It expires after the preflight, which runs outside the sandbox.
    expire = f"case $1 in -p) echo '{json.dumps({'claudeAiOauth': expired})}' > {login};; esac; exec claude \"$@\""
    table = f"[engines.claude-code]\ncommand = {json.dumps(['sh', '-c', expire, 'claude'])}"
    project.write({"depute.toml": f"{REQUIRED}{table}"})

    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("platform.claude.com").configure_cert(tls)
    authority.cert_pem.write_to_path(project.scratch / "authority.pem")
    renewed = json.dumps(
        {"access_token": "renewed", "refresh_token": "renewed", "expires_in": 9999, "scope": "user:inference"}
    )

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(60)
        project.env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        project.env["NODE_EXTRA_CA_CERTS"] = str(project.scratch / "authority.pem")
        run = project.start("run", "solo", "Go.")
        with proxy.accept()[0] as connection:
            assert connection.recv(4096).startswith(b"CONNECT platform.claude.com")
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with tls.wrap_socket(connection, server_side=True) as secure, secure.makefile("rb") as request:
                request.readline()
                request.read(int(http.client.parse_headers(request)["content-length"]))
                head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(renewed)}"
                secure.sendall(f"{head}\r\n\r\n{renewed}".encode())

    assert run.wait() == 0
    assert json.loads(login.read_text())["claudeAiOauth"]["refreshToken"] == "renewed"
