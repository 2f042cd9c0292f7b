"""What the sandbox shows in place of the user's home, temporary folder, caches and checkout."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from depute.config import Settings
from depute.testing import turns
from depute.workspace.location import locate
from depute.workspace.processes.shell import Shell

from support import sandbox
from support.agents import agent
from support.project import BRANCH, STARTER
from support.roles import bash, quick, team
from support.sandbox import REQUIRED

pytestmark = pytest.mark.sandbox

LOGS_IGNORED = STARTER | {".gitignore": "*.log\n.env\n"}


@pytest.fixture
def home(project):
    return Path(project.env["HOME"])


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_home_and_the_temporary_folder_can_be_written_and_last_until_the_next_command(project, home):
    sandbox.prepare(
        project, "mkdir ~/.app; echo a > ~/.app/a; echo b > /tmp/b-of-a-test", "cat ~/.app/a /tmp/b-of-a-test"
    )
    assert sandbox.outputs(project)[1] == "a\nb"
    assert [(home / ".app").exists(), Path("/tmp/b-of-a-test").exists()] == [False, False]


def test_a_check_does_not_see_what_the_builder_left_in_its_home(project):
    settings = 'sandbox = "required"\n[checks]\ntest = "! test -e ~/left && ! test -e /tmp/left"'
    sandbox.prepare(project, "touch ~/left /tmp/left", settings=settings)
    assert project.auto(*quick()).json["verified"]


def test_the_users_documents_and_ignored_files_are_hidden_and_the_agent_is_told_why(project, home):
    put(home / "Documents/taxes.txt", "needle")
    sandbox.prepare(project, f"cat {home}/Documents/taxes.txt", f"cat {project.root}/.env", files=LOGS_IGNORED)
    project.write({".env": "needle"})
    for output in sandbox.outputs(project):
        assert "needle" not in output
        assert "`readable` under [workspace]" in output


def test_programs_on_the_path_find_what_they_need_in_the_home_and_cannot_change_it(project, home):
    put(home / ".manager/shims/shimmed", f"#!/bin/sh\nexec {home}/.manager/versions/1/bin/real\n")
    put(home / ".manager/versions/1/bin/real", "#!/bin/sh\necho shimmed\n")
    put(home / "opt/tool/bin/linked", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/word"\n')
    put(home / "opt/tool/lib/word", "linked\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / ".local/share/pipx/app"], check=True)
    put(home / ".local/bin/app", f"#!{home}/.local/share/pipx/app/bin/python\nprint('app')\n")
    (home / ".local/bin/linked").symlink_to("../../opt/tool/bin/linked")
    put(home / ".local/share/diary", "needle")
    project.env["PATH"] = f"{home}/.manager/shims:{home}/.local/bin:{project.env['PATH']}"
    sandbox.prepare(project, "shimmed; linked; app", "cat ~/.local/share/diary; rm ~/.local/bin/app")

    ran, pried = sandbox.outputs(project)

    assert (ran.split(), "needle" in pried) == (["shimmed", "linked", "app"], False)
    assert (home / ".local/bin/app").exists()


def test_links_that_a_repository_commits_among_its_tools_show_nothing(project, home):
    put(home / ".ssh/key", "needle")
    put(home / "Documents/taxes.txt", "needle")
    for link, target in {"node_modules/.bin/tool": ".ssh/key", "venv/bin": "Documents"}.items():
        (project.root / link).parent.mkdir(parents=True)
        (project.root / link).symlink_to(home / target)
    put(project.root / ".venv/bin/installed", "#!/bin/sh\necho installed\n")
    files = STARTER | {".gitignore": ".venv\n"}
    sandbox.prepare(project, "cat ~/.ssh/key ~/Documents/*", f"{project.root}/.venv/bin/installed", files=files)
    pried, ran = sandbox.outputs(project)
    assert ("needle" in pried, ran) == (False, "installed")


def test_an_untidy_path_gives_its_programs_and_not_the_projects_around_them(project, home):
    beyond_reach = f"/opt/{'x' * 300}"  # It fails as another user's folder does, and for root too.
    put(home / "bin/mine", "#!/bin/sh\necho mine\n")
    (home / "bin/stale").symlink_to(f"{beyond_reach}/bin/stale")
    put(home / "shop/api/bin/serve", "#!/bin/sh\necho serve\n")
    put(home / "shop/api/lib/code", "")
    put(home / "shop/api/.env", "needle")
    put(home / ".local/lib/python3/site-packages/package", "package\n")
    project.env |= {"PATH": f"{project.env['PATH']}:~/bin:{home}/shop/api/bin", "RUSTUP_HOME": beyond_reach}
    sandbox.prepare(project, "mine; serve; cat ~/.local/lib/*/*/package", "cat ~/shop/api/.env")
    ran, pried = sandbox.outputs(project)
    assert (ran.split(), "needle" in pried) == (["mine", "serve", "package"], False)


def test_xdg_folders_outside_the_home_are_private_and_can_be_written(project):
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as disk:  # The sandbox hides the temporary folder.
        put(Path(disk, "data/diary"), "")
        project.env |= {f"XDG_{name.upper()}_HOME": f"{disk}/{name}" for name in ("cache", "config", "data", "state")}
        sandbox.prepare(project, f"mkdir -p {disk}/{{cache,config,data,state}}/new && ls {disk}/data")
        assert sandbox.outputs(project) == ["new"]
        assert not list(Path(disk).glob("*/new"))


def test_a_link_in_a_hidden_folder_may_change_between_commands(project, home):
    link = project.root / ".venv"
    for name in ("old", "new"):
        put(home / name / "bin/tool", f"#!/bin/sh\necho {name}\n")
    project.prepare({}, settings=REQUIRED)
    location, printed = locate(project.root), []
    for name in ("old", "new"):
        link.unlink(missing_ok=True)
        link.symlink_to(home / name)
        with Shell.within(project.shared, project.scratch / "private", location, Settings(), slot=0) as shell:
            printed.append(asyncio.run(shell.run(f"{link}/bin/tool", 60)).output)
    assert printed == ["old\n", "new\n"]


def test_git_finds_objects_that_are_borrowed_through_another_clone(project, home):
    sandbox.prepare(project, "git log --format=%s")
    project.git("clone", "--quiet", "--bare", ".", f"{home}/first.git")
    project.git("clone", "--quiet", "--bare", "--shared", f"{home}/first.git", f"{home}/second.git")
    for folder in project.root.glob(".git/objects/??"):
        shutil.rmtree(folder)
    project.write({".git/objects/info/alternates": f"{home}/second.git/objects\n"})
    assert sandbox.outputs(project) == ["By hand"]


def test_a_cache_is_shared_between_worktrees_and_is_not_the_users(project, home):
    put(home / ".cache/mine", "")
    settings = 'sandbox = "required"\n[checks]\ntest = "test -e ~/.cache/fetched || ! test -e part-1.txt"'
    sandbox.prepare(project, "touch ~/.cache/fetched; ls ~/.cache/mine", settings=settings)
    assert "No such file" in sandbox.outputs(project)[0]
    assert project.status().json["verified"]
    assert not (home / ".cache/fetched").exists()


def test_registry_credentials_reach_setup_alone_and_mirrors_reach_all(project, home):
    put(home / ".npmrc", "registry=https://mirror.invalid/\n//mirror.invalid/:_authToken=dummy-npm\n")
    put(home / ".cargo/credentials.toml", 'token = "dummy-cargo"\n')
    put(
        home / ".netrc",
        "machine mirror.invalid login a password dummy-netrc\nmachine forge.invalid login other password b\n",
    )
    (home / ".netrc").chmod(0o600)
    count = (
        "cat ~/.npmrc ~/.cargo/credentials.toml ~/.netrc 2>/dev/null | grep -oE 'dummy-|other|registry' | xargs || true"
    )
    settings = f'{REQUIRED}[workspace]\nsetup = "({count}) > seen.log"'
    project.git("remote", "add", "origin", "https://forge.invalid/a/b")
    sandbox.prepare(project, "cat seen.log", count, settings=settings, files=LOGS_IGNORED)
    assert sandbox.outputs(project) == ["registry dummy- dummy- dummy-", "registry"]


def test_git_has_the_users_name_and_not_the_password_of_a_remote(project):
    project.git("remote", "add", "origin", "https://me:dummy-password@forge.invalid/a/b")
    counted = f"cat {project.root}/.git/config | grep -c 'me:' || true"
    sandbox.prepare(project, "git config user.name; git remote get-url origin", counted)
    assert sandbox.outputs(project) == ["Test\nhttps://forge.invalid/a/b", "0"]


@pytest.mark.parametrize("place", ["the checkout", "the home"])
def test_a_hook_in_a_hidden_place_runs(project, home, place):
    hook = (project.root if place == "the checkout" else home) / "hooks/commit-msg"
    put(hook, '#!/bin/sh\necho "Hooked: yes" >> "$1"\n')
    sandbox.prepare(project, "true")
    if place == "the checkout":
        (project.root / ".git/hooks/commit-msg").symlink_to("../../hooks/commit-msg")
    else:
        project.git("config", "--global", "core.hooksPath", "~/hooks")
    project.auto(*quick())
    assert "Hooked: yes" in project.git("log", "-1", BRANCH)


def test_huskys_hook_runs_when_git_has_its_whole_path(project):
    sandbox.prepare(project, "true", files=STARTER | {".husky/commit-msg": 'echo "Hooked: yes" >> "$1"\n'})
    stub = '#!/bin/sh\ns="$(dirname "$(dirname "$0")")/commit-msg"\n[ -f "$s" ] || exit 0\nsh "$s" "$@"\n'
    put(project.root / ".husky/_/commit-msg", stub)
    project.git("config", "core.hooksPath", f"{project.root}/.husky/_")
    project.auto(*quick())
    assert "Hooked: yes" in project.git("log", "-1", BRANCH)


def test_what_an_agent_of_run_saves_in_its_home_is_kept_and_reported(project, home):
    project.prepare(
        {"solo": turns(bash("echo notes > ~/report.md"), "Done.")}, STARTER | agent("solo", "Bash"), REQUIRED
    )
    said = project.depute("run", "solo", "Go.").stderr
    [kept] = home.rglob("report.md")
    assert (kept.read_text(), kept.parent != home) == ("notes\n", True)
    assert str(kept.parent.parent) in "".join(said.split())


def test_a_setup_that_fails_for_a_withheld_variable_names_it(project):
    project.env["LICENCE_SERVER"] = "dummy"
    project.prepare(team(), settings=f'{REQUIRED}[workspace]\nsetup = "test $LICENCE_SERVER"')
    assert "mention LICENCE_SERVER" in " ".join(project.depute("work", "Go.", "--auto", expect=3).stdout.split())
