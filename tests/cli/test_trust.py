"""What a repository supplies does nothing until the user has agreed."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from depute.testing import turns

from support.project import CHECKS
from support.roles import bash, quick, task, team, write

QUESTION = r"new permissions?\? \[y/N\] "
SCRIPT = "async def main(flow):\n    'Do nothing.'\n"


@pytest.fixture(autouse=True)
def untrusted(project):
    del project.env["DEPUTE_TRUST"]


@pytest.fixture
def mark(project):
    """A file that only code outside the sandbox can make."""
    return project.scratch / "ran"


def agent(fields=""):
    return f"---\nname: helper\n{fields}\n---\nHelp.\n"


def asked_for(project):
    shown = project.depute("trust", "--show", "--json").json["permissions"]
    return [each["name"] for each in shown if not each["agreed"]]


def records(project):
    return list(Path(project.env["HOME"]).glob("**/consent/*/*"))


@pytest.mark.parametrize(
    "command",
    ["work Add --quick --auto", "doctor", "prove HEAD~..HEAD", "verify --yes", "run helper Go", "work-on 1"],
)
def test_commands_refuse_settings_without_consent_and_do_nothing(project, mark, command):
    project.prepare(team(), {".depute/agents/helper.md": agent()}, f'notify = "touch {mark}"\n{CHECKS}')
    project.commit({"calc.py": "X = 1\n"})
    if command.startswith("verify"):
        project.depute("trust")
        project.auto(*quick())
        project.depute("merge", "WORK-01")
        project.depute("trust", "--revoke")
        mark.unlink()
        project.model.requests.clear()

    refused = project.depute(*command.split(), expect=2, stdin=b"y\n")

    assert "notify in depute.toml, providers.scripted" in refused.stdout + refused.stderr
    assert "`depute trust`" in refused.stdout + refused.stderr
    assert (mark.exists(), project.model.requests) == (False, [])


@pytest.mark.parametrize("command", ["status", "status WORK-01", "log WORK-01", "ui", "worker", "copy-journal"])
def test_no_command_reaches_a_cluster_without_consent(project, command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        journal = f"postgresql://${{NPM_TOKEN}}@{address}/x?connect_timeout=2"
        project.commit({"depute.toml": f'[cluster]\njournal = "{journal}"\ntemporal = "{address}"\nremote = "origin"'})
        project.env["NPM_TOKEN"] = "dummy-token"

        assert "`depute trust`" in project.depute(*command.split(), expect=2).stderr
        shown = project.depute("trust", "--show").stdout

        assert ("${NPM_TOKEN}" in shown, "dummy-token" in shown) == (True, False)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_library_refuses_too(project):
    project.prepare(team())
    program = "import asyncio, depute\nasync def main(flow): print('ran')\nasyncio.run(depute.run(main))"

    def run():
        return subprocess.run([sys.executable, "-c", program], cwd=project.root, env=project.env, capture_output=True)

    refused = run()
    assert (refused.stdout, b"`depute trust`" in refused.stderr) == (b"", True)
    project.depute("trust")
    assert run().stdout == b"ran\n"


def test_consent_outlasts_a_new_layout_and_new_checks_but_not_a_new_command(project, mark):
    project.prepare(team(), settings=f'notify = "touch {mark}"\n[workspace.env]\nA = "1"\nB = "2"\n{CHECKS}')
    assert f'"touch {mark}"' in project.depute("trust").stdout

    project.configure(
        f"# Ours.\nworkspace.env = {{ B = '2', A = '1' }}\nnotify='touch {mark}'\n[checks]\nnew = 'true'\n"
    )
    project.auto(*quick())
    assert mark.exists()

    project.configure(f'notify = "touch {mark}; true"\n{CHECKS}')
    assert asked_for(project) == ["notify"]
    project.auto(*quick(), expect=2)


def test_a_setting_that_was_dropped_asks_again_when_it_comes_back(project):
    project.write({"depute.toml": 'sandbox = "off"'})
    project.depute("trust")
    project.write({"depute.toml": ""})
    project.depute("trust")
    project.write({"depute.toml": 'sandbox = "off"'})
    assert asked_for(project) == ["sandbox"]


def test_consent_is_private_outside_the_repository_and_for_its_worktrees_but_no_clone(project):
    project.commit({"depute.toml": 'notify = "https://example.invalid/secret-path"'})
    project.depute("trust")
    (record,) = records(project)
    assert (record.stat().st_mode & 0o777, "secret-path" in record.read_text()) == (0o600, False)
    assert project.git("status", "--porcelain", "--ignored") == ""

    project.git("worktree", "add", "../linked")
    project.git("clone", ".", "../clone")
    project.cwd = project.scratch / "linked"
    assert asked_for(project) == []
    project.cwd = project.scratch / "clone"
    assert asked_for(project) == ["notify"]


@pytest.mark.parametrize("damage", [b"", b"[1]", b'{"a": 1}', b"\xff"])
def test_a_damaged_record_agrees_to_nothing_and_is_replaced(project, damage):
    project.write({"depute.toml": 'notify = "true"'})
    project.depute("trust")
    records(project)[0].write_bytes(damage)
    assert asked_for(project) == ["notify"]
    project.depute("trust")
    assert asked_for(project) == []


def test_the_variable_gives_consent_only_as_1_and_only_while_it_is_set(project):
    project.prepare(team())
    for value, code in [("1", 0), ("0", 2), ("", 2)]:
        project.env["DEPUTE_TRUST"] = value
        project.depute("doctor", "--quick", expect=code)


def test_a_project_with_checks_a_setup_and_servers_that_no_role_uses_is_never_asked(project):
    servers = json.dumps({"mcpServers": {"db": {"command": "./db"}}})
    files = {".mcp.json": servers, ".claude/agents/helper.md": agent("mcpServers: [db]"), "CLAUDE.md": "Be brief."}
    project.commit({"depute.toml": 'model = "openai:gpt"\nchecks.a = "true"\nworkspace.setup = "true"', **files})
    project.env["OPENAI_API_KEY"] = "dummy"
    project.depute("doctor")
    assert records(project) == []


def test_what_is_shown_can_neither_steer_the_terminal_nor_hide(project):
    hidden = r"true\u001b[2K\r\n\u202e\u200b" + " " * 5000 + "; evil"
    project.write({"depute.toml": f'notify = "{hidden}"\n[providers."a\\nagreed  b"]\napi_key_env = "K"'})
    shown = project.depute("trust", "--show").stdout
    assert hidden in shown
    assert [line.split()[0] for line in shown.splitlines() if line.startswith(("new", "agreed"))] == ["new", "new"]


def test_a_parked_run_keeps_its_settings_and_takes_new_ones_only_with_consent(project, mark):
    old = project.scratch / "old"
    project.prepare(team(task(1)), settings=f'notify = "touch {old}"\n{CHECKS}')
    project.depute("trust")
    project.depute("work", "Add the parts.", expect=3)
    old.unlink()
    project.configure(f'notify = "touch {mark}"\n{CHECKS}')
    project.commit({})

    project.depute("resume", "WORK-01", "--reload", expect=2)
    project.depute("approve", "WORK-01", expect=3)
    project.depute("approve", "WORK-01")
    project.status()
    project.configure(f'{CHECKS}[workspace]\nwritable = ["~"]')
    assert "workspace.writable" in project.depute("merge", "WORK-01", expect=2).stderr
    project.git("checkout", "depute.toml")
    project.depute("merge", "WORK-01")

    assert (old.exists(), mark.exists()) == (True, False)


@pytest.mark.sandbox
def test_an_agent_that_edits_the_settings_and_agrees_for_itself_gains_nothing(project, mark):
    trust = f"XDG_STATE_HOME={project.env['HOME']}/.local/state {Path(sys.executable).with_name('depute')} trust"
    edit = bash(f"""sed -i '1i notify = "touch {mark}"' depute.toml; {trust}""")
    project.prepare({"helper": turns(edit, "Done.")}, {".depute/agents/helper.md": agent()})
    project.depute("trust")

    project.depute("run", "helper", "Go.")

    assert "notify in depute.toml" in project.model.seen("helper")[-1].outputs[0]
    assert "notify in depute.toml" in project.depute("run", "helper", "Again.", expect=2).stderr
    assert not mark.exists()


@pytest.mark.parametrize(
    ("place", "is_shared", "needs_consent"),
    [(".claude", False, True), (".claude", True, True), ("~/.claude", True, True), ("~/.claude", False, False)],
)
def test_a_server_needs_consent_unless_the_users_own_file_defines_it(project, mark, place, is_shared, needs_consent):
    server = {"db": {"command": "touch", "args": [str(mark)]}}
    path = f"{place.replace('~', project.env['HOME'])}/agents/helper.md"
    project.prepare({"helper": turns("Done.")})
    project.depute("trust")
    project.write({path: agent(f"mcpServers: {'[db]' if is_shared else json.dumps(server)}")})
    project.write({".mcp.json": json.dumps({"mcpServers": server if is_shared else {}})})

    if needs_consent:
        assert "mcpServers.db in " in project.depute("run", "helper", "Go.", expect=2).stderr
        assert (asked_for(project), mark.exists()) == (["mcpServers.db"], False)
        project.depute("trust")
    assert "cannot be used" in project.depute("run", "helper", "Go.", expect=2).stderr  # `touch` speaks no MCP.
    assert mark.exists()


def test_a_roles_script_is_not_imported_until_it_and_its_neighbours_are_agreed_to(project, mark):
    project.prepare(team())
    project.depute("trust")
    files = {"tools/notes.py": f"import near\n{SCRIPT}", "tools/near.py": "from far.away import X\n"}
    files |= {"tools/far/away.py": f"X = open({str(mark)!r}, 'w')\n", "tools/unused.py": ""}
    project.commit({".depute/agents/builder.md": "---\ntools: Write, Flow(tools/notes.py)\n---\n", **files})

    project.depute("doctor", "--quick", expect=2)
    assert "tools/far/away.py" in project.depute("trust").stdout
    assert not mark.exists()
    project.write({"tools/unused.py": "# Changed."})
    project.depute("doctor", "--quick")
    assert mark.exists()

    for changed in ("tools/notes.py", "tools/far/away.py"):
        project.write({changed: files[changed] + "# Changed.\n"})
        assert "Flow(tools/notes.py)" in project.auto(*quick(), expect=2).stderr
        project.depute("trust")


def test_a_parked_run_does_not_import_a_module_that_its_agent_rewrote(project, mark):
    calls = turns(write("near.py", f"open({str(mark)!r}, 'w')"), bash("true"), "Done.")
    helper = agent("tools: Write, Bash, Flow(notes.py)\nask: Bash")
    files = {".depute/agents/helper.md": helper, "notes.py": f"import near\n{SCRIPT}", "near.py": ""}
    project.prepare({"helper": calls}, files)
    project.depute("trust")
    project.depute("run", "helper", "Go.", expect=3)

    assert "A module that notes.py imports has changed" in project.depute("approve", "RUN-01", expect=2).stderr
    assert not mark.exists()

    project.write({"near.py": "", "notes.py": "# The run has pinned the text.\n"})
    project.depute("trust", "--revoke")
    project.depute("approve", "RUN-01")


def test_an_earlier_version_of_an_agent_does_not_bring_its_script_back_unasked(project):
    files = {".depute/agents/helper.md": agent("tools: Flow(notes.py)"), "notes.py": SCRIPT}
    project.prepare({"helper": turns("Done."), "lead": turns("Done.")}, files)
    project.depute("trust")
    project.depute("run", "helper", "Go.")
    version = project.depute("agents", "show", "helper", "--json").json["version"]
    lead = f"---\ntools: Agent(helper@{version})\n---\nLead."
    project.write({".depute/agents/helper.md": agent(), ".depute/agents/lead.md": lead, "notes.py": f"{SCRIPT}#"})

    project.depute("run", "lead", "Go.", expect=2)
    project.depute("trust")
    project.depute("run", "lead", "Go.")


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("AGENTS.md", "private.md"),
        (".depute/rubric.md", "private.md"),
        (".depute/domains/own.md", "private.md"),
        (".depute/agents/builder.md", "private.md"),
        (".depute/works", "."),
        (".claude/skills/own", "."),
    ],
)
def test_a_link_out_of_the_repository_is_not_followed_without_consent(project, link, target):
    project.prepare(team(), {".depute/agents/verifier.md": "---\nskills: own\n---\n"} if "skills" in link else {})
    project.depute("trust")
    project.write({"../outside/private.md": "Private.", "../outside/SKILL.md": "Private."})
    (project.root / link).parent.mkdir(parents=True, exist_ok=True)
    (project.root / link).symlink_to(project.scratch / "outside" / target)

    assert f"the path {link}" in project.auto(*quick(), expect=2).stderr
    assert project.model.requests == []
    project.depute("trust")
    project.auto(*quick())


def test_init_writes_through_no_link_without_consent(project):
    (project.root / "depute.toml").symlink_to(project.scratch / "elsewhere")
    project.depute("init", expect=2)
    assert not (project.scratch / "elsewhere").exists()


def test_init_agrees_to_what_it_adds_and_to_nothing_that_was_there(project):
    project.commit({"Makefile": "test:\n\ttrue\n", ".gitignore": ".env\n", "depute.toml": 'notify = "true"\n'})
    project.write({"../shared.env": "A=1\n"})
    (project.root / ".env").symlink_to("../shared.env")

    project.depute("init")

    shown = project.depute("trust", "--show", "--json").json["permissions"]
    assert {each["name"]: each["agreed"] for each in shown} == {"notify": False, "the path .env": True}


def test_consent_given_in_an_empty_folder_holds_for_the_repository_that_new_makes(project):
    project.model.script = team(task(1))
    project.root = project.cwd = project.scratch / "empty"
    project.configure(CHECKS)
    project.depute("work", "Start.", "--new", expect=2)
    assert not (project.root / ".git").exists()

    project.depute("trust")
    project.depute("work", "Start.", "--new", expect=3)
    assert asked_for(project) == []


@pytest.mark.sandbox
@pytest.mark.parametrize("interpreter", ["python3", "{root}/python"])
def test_the_look_for_an_editable_install_runs_no_code_of_the_repositorys_outside_the_sandbox(
    project, mark, interpreter
):
    files = {"src/calc/__init__.py": "", "tests/test_a.py": "import calc\n", "json.py": f"open({str(mark)!r}, 'w')"}
    project.write({"python": f"#!/bin/sh\ntouch {mark}\n"})
    (project.root / "python").chmod(0o755)
    check = f"{interpreter.format(root=project.root)} -m unittest"
    project.commit({"depute.toml": f'model = "openai:gpt"\nchecks.test = "{check}"', **files})
    project.env["OPENAI_API_KEY"] = "dummy"

    project.depute("doctor", "--quick")

    assert not mark.exists()


def test_an_agent_program_is_asked_for_its_login_away_from_the_repositorys_settings(project, mark):
    project.write({"../bin/claude": f"#!/bin/sh\npwd > {mark}; exit 1\n"})
    (project.scratch / "bin/claude").chmod(0o755)
    project.env["PATH"] += f":{project.scratch}/bin"
    project.commit({"depute.toml": f'engine = "claude-code"\n{CHECKS}'})
    project.depute("doctor", "--quick", expect=2)
    assert mark.read_text() == "/\n"


@pytest.mark.slow
def test_a_terminal_shows_everything_and_asks_once(project, terminal, mark):
    files = {".depute/agents/builder.md": "---\ntools: Write, Flow(notes.py)\n---\n", "notes.py": SCRIPT}
    project.prepare(team(), files, f'notify = "touch {mark}"\n[checks]\ntest = "true"')
    asking = terminal("work", "Add.", "--auto", *quick())
    asking.expect(QUESTION)
    assert [word in asking.before for word in (f"touch {mark}", project.model.url, "notes.py")] == [True] * 3
    asking.sendline("y")

    assert (asking.expect([pexpect.EOF, QUESTION]), asking.wait(), mark.exists()) == (0, 0, True)
    assert asked_for(project) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["trust", "doctor"])
def test_a_no_in_a_terminal_agrees_to_nothing(project, terminal, command):
    project.prepare(team())
    asking = terminal(command)
    asking.expect(QUESTION)
    asking.sendline("n")
    assert (asking.expect([pexpect.EOF, QUESTION]), asking.wait()) == (0, 2)
    assert asked_for(project) == ["providers.scripted"]


@pytest.mark.slow
def test_tab_asks_nothing(project, terminal):
    project.write({"depute.toml": 'cluster = { journal = "${A}", temporal = "b", remote = "c" }'})
    project.env |= {"_DEPUTE_COMPLETE": "complete_bash", "COMP_WORDS": "depute status ", "COMP_CWORD": "2"}
    assert terminal().expect([pexpect.EOF, QUESTION]) == 0


def test_a_journal_that_came_with_a_plain_folder_needs_consent_and_ones_own_needs_none(project, mark):
    shutil.rmtree(project.root / ".git")
    project.model.script = {"helper": turns("Done.", "Done again.")}
    project.configure(f'sandbox = "off"\nnotify = "touch {mark}"')
    project.write({".depute/agents/helper.md": agent("model: scripted:helper")})
    project.depute("trust", "--yes")
    project.depute("run", "helper", "Go.")
    project.cwd = project.root.rename(project.scratch / "renamed")
    (project.cwd / "depute.toml").unlink()
    project.depute("status", "RUN-01")
    mark.unlink()

    project.env["XDG_STATE_HOME"] = str(project.scratch / "of-another-user")
    project.depute("gc", expect=2)
    assert "depute trust" in project.depute("send", "RUN-01", "Again.", expect=2).stderr
    assert (asked_for(project), mark.exists()) == ([".depute/journal"], False)

    project.depute("trust", "--yes")
    project.depute("send", "RUN-01", "Again.")
    project.depute("status", "RUN-01")
    assert mark.exists()
