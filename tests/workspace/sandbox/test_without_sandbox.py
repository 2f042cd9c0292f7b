"""A machine on which bubblewrap is installed and may not start, as in many containers."""

import os

import pexpect
import pytest

from depute.workspace import consent

from support.project import CHECKS
from support.roles import quick, team
from support.sandbox import restrict_as_ubuntu_does

pytestmark = pytest.mark.confined


@pytest.fixture(autouse=True)
def forbidden(project):
    fake = project.scratch / "bin" / "bwrap"
    fake.parent.mkdir()
    fake.write_text("#!/bin/sh\necho No permissions to create new namespace >&2; exit 1\n")
    fake.chmod(0o755)
    project.env["PATH"] = os.pathsep.join([str(fake.parent), project.env["PATH"]])
    consent.revoke_no_sandbox()


QUESTION = r"without a sandbox\? \[y/N\] "


@pytest.mark.parametrize(
    "command",
    [("work", "Add.", "--quick", "--auto"), ("doctor",), ("prove", "HEAD~..HEAD"), ("run", "helper", "Go.")],
    ids=lambda command: command[0],
)
def test_nothing_runs_before_a_yes_and_neither_the_variable_nor_a_script_gives_one(project, command):
    mark = project.scratch / "ran"
    helper = {".depute/agents/helper.md": "---\nmodel: scripted:builder\n---\nHelp."}
    project.prepare(team(), helper, f'[checks]\ntest = "touch {mark}"\n[workspace]\nsetup = "touch {mark}"')
    project.commit({"calc.py": "X = 1\n"})
    assert project.env["DEPUTE_TRUST"] == "1"
    project.depute("trust", "--yes")

    refused = project.depute(*command, expect=2, stdin=b"y\n")

    said = refused.stdout + refused.stderr
    assert (said.count("No permissions to create new namespace"), said.count('sandbox = "off"')) == (1, 1)
    assert (mark.exists(), project.model.requests, (project.root / ".git/depute").exists()) == (False, [], False)


def test_sandbox_off_is_the_yes_once_it_has_consent_and_only_for_its_repository(project):
    del project.env["DEPUTE_TRUST"]
    project.prepare(team(), settings=f'sandbox = "off"\n{CHECKS}')
    assert "sandbox in depute.toml" in project.auto(*quick(), expect=2).stderr
    project.depute("trust")
    assert project.auto(*quick()).json["verified"]

    project.configure(CHECKS)
    assert "There is no sandbox" in project.auto(*quick(), expect=2).stderr


def test_without_a_yes_verify_and_merge_run_no_check_and_runs_can_still_be_read_and_cleared(project):
    project.prepare(team())
    consent.accept_no_sandbox()
    assert project.auto(*quick()).stderr.count("There is no sandbox") == 1
    project.commit({"other.txt": "moved on\n"})
    project.depute("trust", "--revoke-no-sandbox")

    assert "There is no sandbox" in project.depute("verify", "WORK-01", "--yes", expect=2).stderr
    assert "There is no sandbox" in project.depute("merge", "WORK-01", expect=2).stderr
    assert "part-1.txt" not in project.files("main")
    project.status()
    project.depute("gc")


def test_the_demo_needs_no_yes_and_gives_none(project):
    del project.env["DEPUTE_TRUST"]
    project.cwd = project.scratch
    assert project.depute("demo", "sample", "--json").json["verified"]

    project.cwd = project.scratch / "sample"
    assert "There is no sandbox" in project.depute("doctor", expect=2).stdout


@pytest.mark.slow
@pytest.mark.parametrize("command", [("trust",), ("doctor", "--quick")], ids=lambda command: command[0])
def test_a_yes_in_a_terminal_is_kept(project, terminal, command):
    project.prepare(team(), settings=CHECKS)
    project.depute("trust")
    asking = terminal(*command)
    asking.expect(QUESTION)
    asking.sendline("y")
    assert (asking.expect([pexpect.EOF, QUESTION]), asking.wait()) == (0, 0)

    assert project.auto(*quick()).json["verified"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["n", "", "ctrl-c", "ctrl-d"])
def test_anything_but_a_yes_runs_nothing(project, terminal, how):
    project.prepare(team())
    asking = terminal("work", "Add.", "--quick", "--auto")
    asking.expect(QUESTION)
    if how.startswith("ctrl-"):
        asking.sendcontrol(how[-1])
    else:
        asking.sendline(how)

    assert (asking.expect([pexpect.EOF, QUESTION, "Traceback"]), asking.wait()) == (0, 2)
    assert (project.model.requests, consent.accepts_no_sandbox()) == ([], False)


def test_ubuntus_rule_is_named_with_its_cure(project):
    project.prepare(team())
    said = project.depute("work", "Add.", "--quick", expect=2, before=restrict_as_ubuntu_does).stderr
    assert "apparmor_restrict_unprivileged_userns" in said
    assert "bin/bwrap flags=(unconfined) { userns, }" in said


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('sandbox = "required"', 'sandbox = "required", and there is no sandbox'),
        ("[workspace]\nnetwork = false", "no sandbox to enforce it"),
        ('sandbox = "off"\n[workspace]\nnetwork = false', 'to enforce it: depute.toml says sandbox = "off"'),
    ],
)
def test_settings_that_need_one_are_refused_before_anything_exists(project, settings, message):
    project.prepare(team(), settings=f"{settings}\n{CHECKS}")
    assert message in project.auto("--quick", expect=2).stderr
    assert not (project.root / ".git" / "depute").exists()
