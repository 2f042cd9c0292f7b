"""What a command can and can't do, on real bubblewrap."""

import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from depute.testing import turns

from support import sandbox
from support.agents import agent
from support.engines import is_running, long_sleep
from support.project import STARTER, wait_for
from support.roles import bash, quick, team
from support.sandbox import REQUIRED

pytestmark = pytest.mark.sandbox

SERVE = f"{sys.executable} -u -m http.server -b 127.0.0.1 0 >log 2>&1 & until grep -qs port log; do sleep 0.05; done"
PORT = "$(awk 'NR == 1 {print $6}' log)"


def reach(port):
    return f"(: <>/dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo reached || echo refused"


def connect(path):
    code = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex('{path}') and 'refused' or 'reached')"
    return f'{sys.executable} -c "{code}"'


def listening(path):
    return socket.create_server(str(path), family=socket.AF_UNIX)


@pytest.fixture
def home(project):
    return Path(project.env["HOME"])


@pytest.fixture
def short_folder(tmp_path_factory):
    """A socket's path must be short."""
    return tmp_path_factory.mktemp("s")


def test_bash_checks_setup_and_hooks_harm_nothing_of_the_users(project, home):
    linked = project.scratch / "linked"
    folders = [home, home / ".cache", project.scratch, project.root, project.root / ".git", linked]
    damage = "; ".join(f"rm -f {folder}/mine; touch {folder}/made" for folder in folders)
    damage = f"({damage}) 2>/dev/null || true"
    sandbox.prepare(
        project, damage, settings=f'sandbox = "required"\n[checks]\ntest = "{damage}"\n[workspace]\nsetup = "{damage}"'
    )
    project.git("worktree", "add", "--detach", str(linked))
    project.hook("pre-commit", damage)
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / "mine").touch()

    sandbox.outputs(project)

    assert project.commits() == 1
    assert [folder for folder in folders if (folder / "made").exists() or not (folder / "mine").exists()] == []


def test_a_command_neither_sees_nor_ends_the_users_processes(project):
    with subprocess.Popen(["sleep", "987"]) as mine:
        sandbox.prepare(
            project, f"kill {mine.pid}; kill -9 1; cat /proc/[0-9]*/cmdline | grep -ac 'sleep.98[7]'", "echo on"
        )
        try:
            seen, after = sandbox.outputs(project)
            assert mine.poll() is None
        finally:
            mine.kill()
    assert ("No such process\n0" in seen, after) == (True, "on")


def test_a_daemon_that_clears_its_environment_ends_with_its_thread(project):
    sleep = long_sleep()
    sandbox.prepare(
        project, f"setsid env -i {sleep} >/dev/null 2>&1 & echo $! > pid", "kill -0 $(cat pid) && echo alive"
    )
    assert sandbox.outputs(project)[1] == "alive"
    wait_for(lambda: not is_running(sleep))


def test_the_journal_other_worktrees_credentials_and_keys_are_out_of_sight(project, home):
    for name in (
        ".ssh/id_ed25519",
        ".netrc",
        ".pgpass",
        ".config/gh/hosts.yml",
        ".claude/.credentials.json",
        "dotfiles/aws/key",
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("needle")
    (home / ".aws").symlink_to("dotfiles/aws")
    project.env |= {"GITHUB_TOKEN": "needle", "OPENAI_API_KEY": "needle"}
    sandbox.prepare(
        project,
        f"grep -Rls 'needl[e]' {home}; env | grep 'needl[e]'; true",
        f"ls -A {project.root}/.git/depute; ls -A ..",
        "git log --format=%s",
    )
    secrets, state, history = sandbox.outputs(project)
    assert (secrets, state.startswith("agent-"), len(state.split()), history) == ("[no output]", True, 1, "By hand")


def test_a_command_cannot_undo_its_mounts_or_read_the_drivers_environment(project, home):
    project.env["ONLY_THE_DRIVERS"] = "needle"
    sandbox.prepare(
        project,
        f"umount {home}; touch {home}/made; mount -o remount,bind,rw /; touch /usr/made",
        "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'ONLY_THE_DRIVER[S]' || true",
    )
    remounted, read = sandbox.outputs(project)
    assert ("`writable` under [workspace]" in remounted, read) == (True, "0")
    assert not (home / "made").exists()


def test_the_settings_open_more_paths(project, home):
    for name in ("data", ".aws"):
        (home / name).mkdir()
    (home / ".aws/config").write_text("region")
    opened = '[workspace]\nwritable = ["~/data", "$HOME/absent"]\nreadable = ["~/.aws"]'
    sandbox.prepare(project, "touch ~/data/made ~/.aws/made; cat ~/.aws/config", settings=f"{REQUIRED}{opened}")

    assert sandbox.outputs(project)[0].endswith("region")
    assert [(home / name / "made").exists() for name in ("data", ".aws")] == [True, False]
    assert "$HOME/absent, which does not exist" in project.processes[0].stderr


def test_local_databases_are_reached_by_port_and_by_socket_and_other_sockets_are_not(project, home, short_folder):
    sockets = [short_folder / ".s.PGSQL.5432", short_folder / "mysql.sock", home / "editor", short_folder / "agent"]
    project.env["SSH_AUTH_SOCK"] = str(sockets[3])
    with listening(sockets[0]), listening(sockets[1]), listening(sockets[2]), listening(sockets[3]):
        sandbox.prepare(project, reach(project.model.url.rpartition(":")[2]), *map(connect, sockets))
        assert sandbox.outputs(project) == ["reached", "reached", "reached", "refused", "refused"]


@pytest.mark.parametrize("network", ["true", "false"])
def test_a_server_is_reached_from_the_next_command_and_the_machine_only_with_the_network_on(
    project, network, short_folder
):
    machine = reach(project.model.url.rpartition(":")[2])
    commands = [SERVE, reach(PORT), machine, connect(short_folder / "redis.sock")]
    with listening(short_folder / "redis.sock"):
        sandbox.prepare(project, *commands, settings=f"{REQUIRED}[workspace]\nnetwork = {network}")
        assert sandbox.outputs(project)[1:] == ["reached", "reached" if network == "true" else "refused", "reached"]


def test_in_the_users_own_checkout_an_agent_commits_but_leaves_settings_hooks_and_the_journal_alone(project, home):
    command = "touch a ~/b .git/hooks/c .git/depute/d; git config user.name Other; git add a; git commit -qm Mine"
    project.prepare({"solo": turns(bash(command), "Done.")}, STARTER | agent("solo", "Bash"), REQUIRED)

    project.depute("run", "solo", "Go.")

    assert project.git("log", "-1", "--format=%s by %an") == "Mine by Test"
    assert not any(
        path.exists() for path in (home / "b", project.root / ".git/hooks/c", project.root / ".git/depute/d")
    )


def test_it_starts_with_programs_that_are_in_a_temporary_folder_in_memory(project):
    """`make test` has them there, and its confined tests would go on without a sandbox."""
    project.prepare(team(), settings=REQUIRED)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        (programs := Path(folder, "bin")).mkdir()
        for name in ("sh", "bash", "git", "bwrap", "nsenter", "grep", "env"):
            (programs / name).symlink_to(Path(shutil.which(name)).resolve())
        project.env |= {"TMPDIR": folder, "PATH": f"{Path(sys.executable).parent}:{programs}"}

        assert project.auto(*quick()).json["verified"]
