"""What a person has not committed outlives the agents that work in their checkout."""

import os
import re
import shutil
import subprocess
import threading

import pytest

from depute.testing import turns
from depute.workspace.worktrees.uncommitted import LARGEST_FILE, MOST_FILES

from support.agents import agent
from support.leaks import SECRET, objects
from support.pools import add_submodule
from support.project import wait_for
from support.roles import ask, bash, write

FILES = {"calc.py": "committed\n", "other.py": "committed\n", ".gitignore": "*.local\nbuild/\n"}
FIRST = "refs/depute/uncommitted/RUN-01/1"


def careless(project, *calls, **files):
    project.prepare({"helper": turns(*calls, "Done.")}, FILES | agent("helper", "Write, Bash, ask_decision") | files)


def tidy(project, expect=0):
    return project.depute("run", "helper", "Tidy up.", "--json", expect=expect)


def follow_advice(project, outcome):
    """Type the commands that the run's notes give."""
    commands = [command for note in outcome.json["notes"] for command in re.findall("`((?:git|cp) [^`]+)`", note)]
    assert commands, outcome.json["notes"]
    for command in commands:
        subprocess.run(["bash", "-c", command], cwd=project.cwd, env=project.env, check=True)


def read(project, *names):
    return [(project.root / name).read_text() for name in names]


def spares(project):
    return sorted(path.name for path in (project.root / ".git/depute/spares").rglob("*") if path.is_file())


def test_staged_unstaged_untracked_and_ignored_work_comes_back_by_the_commands_given(project):
    careless(project, bash("git reset -q --hard && git clean -qfd -e .depute && rm a.local"), write("b.local", "x"))
    project.write({"calc.py": "staged\n"})
    project.git("add", "calc.py")
    mine = {"calc.py": "unstaged\n", "new dir/né.py": "new\n", "a.local": "A\n", "b.local": "B\n", "c.local": "C\n"}
    project.write(mine)

    outcome = tidy(project)

    assert read(project, "calc.py", "b.local") == ["committed\n", "x"]
    assert f"--source={FIRST}" in outcome.stderr
    assert (project.show("calc.py", f"{FIRST}~"), spares(project)) == ("staged", ["a.local", "b.local"])
    assert "a.local" not in project.files(FIRST)
    assert "only copy of a.local, b.local" in project.depute("gc").stdout
    project.git("gc", "--quiet", "--prune=now")
    follow_advice(project, project.status("RUN-01"))
    assert read(project, *mine) == list(mine.values())


def test_untracked_file_with_a_secret_stays_out_of_git_and_comes_back(project):
    careless(project, bash("rm -r new"))
    project.env["API_TOKEN"] = SECRET
    project.write({"new/deploy.sh": SECRET, "new/plain.sh": "mine\n"})

    outcome = tidy(project)

    assert (spares(project), SECRET in objects(project)) == (["deploy.sh"], False)
    follow_advice(project, outcome)
    assert read(project, "new/deploy.sh", "new/plain.sh") == [SECRET, "mine\n"]


def test_putting_spare_copies_back_leaves_private_folders_private(project):
    careless(project, bash("rm keys/a.local"))
    project.write({"keys/a.local": "A\n"})
    folders = [project.root, project.root / "keys"]
    for folder in folders:
        folder.chmod(0o700)

    follow_advice(project, tidy(project))

    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o700, 0o700]


def test_saving_changes_neither_index_nor_files_and_needs_no_identity(project):
    careless(project)
    project.write({"calc.py": "mine\n", "new.py": "", "a.local": "A\n"})
    project.git("config", "--global", "--remove-section", "user")
    project.git("config", "--global", "user.useConfigOnly", "true")
    before = (project.root / ".git/index").read_bytes(), (project.root / "calc.py").stat().st_mtime_ns

    tidy(project)

    assert before == ((project.root / ".git/index").read_bytes(), (project.root / "calc.py").stat().st_mtime_ns)
    assert (project.show("calc.py", FIRST), project.git("stash", "list"), spares(project)) == ("mine", "", [])


def test_clean_checkout_gets_no_ref_and_no_note(project):
    careless(project, write("calc.py", "x"))

    assert tidy(project).json["notes"] == []
    assert project.git("for-each-ref", "refs/depute") == ""


def test_edits_made_before_an_answer_or_a_message_are_saved_too(project, model):
    careless(project, ask(), write("calc.py", "x"))
    project.write({"calc.py": "first\n"})
    tidy(project, expect=3)
    project.depute("resume", "RUN-01", expect=3)
    project.write({"calc.py": "second\n"})
    project.depute("answer", "RUN-01", "1")
    project.write({"calc.py": "third\n"})
    model.script["helper"] = lambda request: "Done." if len(request.outputs) > 2 else write("calc.py", "y")

    outcome = project.depute("send", "RUN-01", "Again.", "--json")

    refs = project.git("for-each-ref", "--format=%(refname)", "refs/depute").split()
    assert [project.show("calc.py", ref) for ref in refs] == ["first", "second", "third"]
    assert read(project, "calc.py") == ["y"]
    follow_advice(project, outcome)
    assert read(project, "calc.py") == ["third\n"]


@pytest.mark.parametrize("command", [("map", "helper", "../other.py", "--task", "{line}"), ("flow", "../tidy.py")])
def test_maps_and_scripts_save_first_also_from_a_subfolder(project, command):
    script = 'async def main(flow):\n    await flow.agent("helper", "Tidy up.")\n'
    careless(project, [write("a.py", "x"), write("a.local", "x")], **{"tidy.py": script})
    project.write({"sub/a.py": "mine\n", "sub/a.local": "mine\n"})
    project.cwd = project.root / "sub"

    outcome = project.depute(*command, "--json")

    assert read(project, "sub/a.py", "sub/a.local") == ["x", "x"]
    follow_advice(project, outcome)
    assert read(project, "sub/a.py", "sub/a.local") == ["mine\n", "mine\n"]


@pytest.mark.parametrize("has_repository", [True, False])
def test_work_is_saved_with_no_commit_or_no_repository(project, has_repository):
    careless(project, write("calc.py", "x"))
    shutil.rmtree(project.root / ".git")
    if has_repository:
        project.git("init", "--quiet")

    outcome = tidy(project)

    assert read(project, "calc.py") == ["x"]
    follow_advice(project, outcome)
    assert read(project, "calc.py") == ["committed\n"]
    project.git("init", "--quiet")
    assert ".depute" not in project.git("add", "--all", "--dry-run")


def test_half_resolved_merge_is_saved_and_stays_under_way(project):
    careless(project, write("calc.py", "x"))
    project.git("switch", "--quiet", "--create", "theirs")
    project.commit({"calc.py": "theirs\n"})
    project.git("switch", "--quiet", "main")
    project.commit({"calc.py": "ours\n"})
    subprocess.run(["git", "merge", "theirs"], cwd=project.root, env=project.env, capture_output=True)
    project.write({"calc.py": "resolved by hand\n"})

    follow_advice(project, tidy(project))

    assert (read(project, "calc.py"), project.git("status", "--porcelain")) == (["resolved by hand\n"], "UU calc.py")


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_changes_that_git_was_told_to_overlook_are_saved(project, mark):
    careless(project, write("calc.py", "x"))
    project.git("update-index", mark, "calc.py")
    project.write({"calc.py": "my settings\n"})

    follow_advice(project, tidy(project))

    assert read(project, "calc.py") == ["my settings\n"]


def test_work_in_a_submodule_and_in_a_nested_repository_is_saved(project):
    careless(project, [write("lib/library.txt", "x"), write("nested/a.py", "x")])
    add_submodule(project)
    project.git("init", "--quiet", "nested")
    project.write({"lib/library.txt": "mine\n", "nested/a.py": "mine\n"})

    follow_advice(project, tidy(project))

    assert read(project, "lib/library.txt", "nested/a.py") == ["mine\n", "mine\n"]


def test_huge_file_stays_out_of_git_and_outlives_its_deletion(project):
    careless(project, bash("rm data.bin"))
    project.write({"data.bin": b"mine", "new.py": ""})
    os.truncate(project.root / "data.bin", LARGEST_FILE + 1)

    outcome = tidy(project)

    assert project.files(FIRST) >= {"new.py"} and "data.bin" not in project.files(FIRST)
    assert "not if written in place: data.bin" in outcome.stderr
    assert not (project.root / "data.bin").exists()
    follow_advice(project, outcome)
    assert (project.root / "data.bin").read_bytes().rstrip(b"\0") == b"mine"


def test_what_is_too_much_to_save_is_named_and_is_still_kept_from_the_file_tools(project):
    written = ["build/deep/notes.md", "node_modules/patched.js"]
    careless(
        project, [bash("rm notes.local"), *(write(name, text) for name in [*written, "new.local"] for text in "xy")]
    )
    project.write({f"build/{number}": "x" for number in range(MOST_FILES + 1)})
    project.write(dict.fromkeys([*written, "notes.local"], "mine\n"))

    outcome = tidy(project)

    assert "could destroy files in: build" in outcome.stderr
    assert spares(project) == ["notes.local", "notes.md", "patched.js"]
    follow_advice(project, outcome)
    assert read(project, *written) == ["mine\n", "mine\n"]


def test_no_agent_starts_if_the_work_cannot_be_saved(project, model):
    careless(project, write("calc.py", "x"))
    project.write({"calc.py": "mine\n"})
    project.git("update-ref", "refs/depute/uncommitted", "HEAD")

    assert "could not be saved" in tidy(project, expect=3).json["reason"]
    assert (model.requests, read(project, "calc.py")) == ([], ["mine\n"])


def test_copies_that_a_killed_run_left_are_kept_only_where_needed(project, model):
    killed = threading.Event()
    careless(project)
    model.script["helper"] = lambda request: killed.wait(60) and "Done." if request.outputs else write("a.local", "x")
    project.write({"a.local": "A\n", "b.local": "B\n"})
    driver = project.start("run", "helper", "Tidy up.")
    wait_for(lambda: len(model.requests) == 2)
    driver.kill()
    killed.set()

    (kept,) = project.depute("gc", "--json").json["kept"]

    assert (kept["run"], spares(project)) == ("RUN-01", ["a.local"])
    follow_advice(project, project.depute("resume", "RUN-01", "--json"))
    assert read(project, "a.local") == ["A\n"]
