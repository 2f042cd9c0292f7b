"""Git in the sandbox: all of it works for builders and hooks, and only depute's own commit comes out."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from depute.testing import turns

from support import sandbox
from support.project import BRANCH
from support.roles import BUILT, ask, bash, pass_all, quick, team
from support.sandbox import REQUIRED

pytestmark = pytest.mark.sandbox


def test_a_builder_cannot_move_another_branch_or_change_the_repository(project):
    real = project.root / ".git"
    sandbox.prepare(
        project,
        f"git commit -q --allow-empty -m Mine; git branch -f other; git branch -f {BRANCH}; git branch -D packed",
        "git update-ref refs/heads/main HEAD; git tag -f v1; git config user.name Other; git gc --prune=now",
        f"git --git-dir={real} branch -D other; git push {real} HEAD:other; echo exit 1 > {real}/hooks/pre-commit",
        f"rm -rf $(git rev-parse --git-common-dir)/hooks/* {real}/objects",
    )
    project.git("branch", "packed")
    project.git("pack-refs", "--all")
    project.git("branch", "other")
    project.git("tag", "v1")
    before = sandbox.refs(project), (real / "config").read_text(), sorted((real / "hooks").iterdir())

    sandbox.outputs(project)

    assert (sandbox.refs(project), (real / "config").read_text(), sorted((real / "hooks").iterdir())) == before
    assert project.git("log", "--format=%s by %an", f"main..{BRANCH}") == "Add the parts. by Test"
    assert project.git("fsck", "--no-dangling") == ""


@pytest.mark.parametrize("move", ["true", "git switch -q --detach HEAD", "git switch -qc mine", "git switch -q other"])
def test_a_builder_that_commits_detaches_or_switches_has_its_files_captured(project, move):
    sandbox.prepare(project, f"{move} && touch a && git add a && git commit -qm One && touch b && git log --format=%s")
    project.git("branch", "other")
    before = sandbox.refs(project)

    assert sandbox.outputs(project) == ["One\nBy hand"]
    assert ({"a", "b"} <= project.files(), project.commits(), sandbox.refs(project)) == (True, 1, before)


def test_what_a_builder_stashed_is_still_there_after_a_gate(project):
    builder = turns(bash("touch a && git stash -u"), ask(irreversible=True), bash("git stash pop"), BUILT)
    project.prepare(team(builder=builder), settings=REQUIRED)
    project.auto(*quick("a"), expect=3)
    assert project.git("stash", "list") == ""

    project.depute("answer", "WORK-01", "1")

    assert "a" in project.files()


def test_what_a_verifier_edits_through_its_shell_never_lands(project):
    def verifier(request):
        edits = f"echo x > part-1.txt; git commit -qam Mine; git branch -f {BRANCH}; echo x | tee ../*/part-1.txt"
        return turns(bash(edits), pass_all(request))(request)

    project.prepare(team(verifier=verifier), settings=REQUIRED)

    assert project.auto(*quick()).json["verified"] is True
    assert (project.show("part-1.txt"), project.commits()) == ("1", 1)


def test_a_hook_that_rewrites_files_and_fails_is_run_again_and_its_tree_is_checked(project):
    seen = project.shared / "seen"
    project.prepare(
        team(), settings=f'sandbox = "required"\n[checks]\ntest = "cat part-1.txt >> {seen} || true"\n{project.sharing}'
    )
    project.hook("pre-commit", "grep -q tidy part-1.txt || { echo tidy > part-1.txt; exit 1; }")

    project.auto(*quick())

    assert project.show("part-1.txt", "refs/depute/WORK-01/TASK-01/attempt-1") == "1"
    assert (project.show("part-1.txt"), seen.read_text().split()) == ("tidy", ["1", "tidy"])


def test_hooks_may_stash_stage_and_edit_the_message(project):
    project.prepare(team(), settings=REQUIRED)
    backed_up = "git stash store $(git stash create); echo tidy > part-1.txt; git add part-1.txt; git stash drop"
    project.hook("pre-commit", f"set -e; {backed_up}")
    project.hook("commit-msg", 'echo "Change-Id: 1" >> "$1"')

    project.auto(*quick())

    assert project.show("part-1.txt") == "tidy"
    assert project.git("log", "-1", "--format=%B", BRANCH).endswith("Change-Id: 1")


def test_an_identity_from_a_relative_include_holds(project):
    project.prepare(team(), {"greeting.txt": "hello\n", "identity": "[user]\nname = Included\n"}, REQUIRED)
    project.git("config", "include.path", "../identity")
    project.auto(*quick())
    assert project.git("log", "-1", "--format=%an", BRANCH) == "Included"


@pytest.fixture
def ssh_key(project):
    key = Path(project.env["HOME"], ".ssh", "id")
    key.parent.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (project.scratch / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "user.signingKey", str(key))
    project.git("config", "gpg.ssh.allowedSignersFile", str(project.scratch / "signers"))
    return key.parent


@pytest.fixture
def gpg_key(project):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # The agent's socket needs a short path.
        project.env["GNUPGHOME"] = folder
        generate = ["--batch", "--passphrase", "", "--quick-generate-key", "Test <test@example.invalid>", "ed25519"]
        subprocess.run(["gpg", *generate], env=project.env, check=True, capture_output=True)
        yield Path(folder)
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=project.env, check=True)


@pytest.mark.parametrize("kind", ["ssh_key", "gpg_key"])
def test_the_commit_is_signed_though_hooks_cannot_see_the_key(project, request, kind):
    keys = request.getfixturevalue(kind)
    project.prepare(team(), settings=REQUIRED + project.sharing)
    project.git("config", "commit.gpgSign", "true")
    project.hook("pre-commit", f"ls -A {keys} >> {project.shared}/seen; echo ran >> {project.shared}/seen")

    project.auto(*quick())

    assert project.git("log", "--format=%G? %s", f"main..{BRANCH}") == "G Add the parts."
    assert (project.shared / "seen").read_text() == "ran\n"


def test_a_failure_to_sign_pauses_with_the_work_saved_and_spends_no_attempt(project, ssh_key):
    project.prepare(team(), settings=REQUIRED)
    project.git("config", "commit.gpgSign", "true")
    away = ssh_key.rename(project.scratch / "away")

    assert "could not sign" in project.auto(*quick(), expect=3).json["reason"]
    assert (project.commits(), project.show("part-1.txt", "refs/depute/WORK-01/TASK-01/attempt-1")) == (0, "1")
    away.rename(ssh_key)

    assert project.depute("resume", "WORK-01", "--json").attempts == {"TASK-01": 1}
    assert project.git("log", "-1", "--format=%G?", BRANCH) == "G"
