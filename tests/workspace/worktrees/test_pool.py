"""Worktrees are used again, and nothing from one use may colour the next."""

import asyncio
import os
import resource
import shutil
import subprocess
import sys

import pytest

from depute.errors import Paused
from depute.workspace.git import GitError

from support.pools import add_submodule, captured, output, pool_of, visit

pytestmark = pytest.mark.confined

# An installer that, like pip, adds and never removes. It counts its runs.
INSTALLING = """
sandbox = "off"
[workspace]
setup = 'echo >> ~/runs; for name in $(cat requirements.txt); do mkdir -p node_modules/$name; done'
"""


def setup_runs(project):
    return (project.root / project.env["HOME"] / "runs").read_text().count("\n")


@pytest.mark.parametrize("setup", ["", 'setup = "touch made"'])
def test_copied_files_follow_the_checkout_in_a_reused_worktree(project, setup):
    project.commit({".gitignore": ".env\nlocal/\n"})
    project.write({".env": "old", "local/a": "", "local/b": ""})
    pool = pool_of(project, f'[workspace]\ncopy = [".env", "local/*"]\n{setup}')
    first, _ = visit(pool, "echo spoilt >> .env")
    project.write({".env": "new"})
    (project.root / "local/a").unlink()

    second, seen = visit(pool, "cat .env; echo; ls local")

    assert (second, seen) == (first, "new\nb")


def test_worktreeinclude_copies_the_ignored_files_that_it_lists(project):
    project.commit({".gitignore": ".env\n*.key\nnode_modules\n", ".worktreeinclude": "# Local\r\n.env\r\ndraft\r\n"})
    project.write(dict.fromkeys([".env", "api/.env", "other.key", "draft", "node_modules/x/.env"], ""))

    seen = output(pool_of(project), "git ls-files --others")

    assert seen.split() == [".env", "api/.env"]


def test_copied_file_is_not_captured_even_once_it_has_left_the_checkout(project):
    project.commit({"kept": ""})
    project.write({".env": "TOKEN=1"})
    worktree, _ = visit(pool_of(project, 'workspace.copy = [".env"]'))
    (project.root / ".env").unlink()

    assert project.files(asyncio.run(worktree.capture())) == {"kept"}


def test_copying_neither_replaces_a_tracked_file_nor_follows_a_link_out(project):
    outside = project.scratch / "outside"
    outside.mkdir()
    (outside / "local").write_text("theirs")
    (project.root / "config").symlink_to(outside)
    project.commit({".env": "tracked"})
    project.git("rm", "--quiet", "--cached", ".env", "config")
    (project.root / "config").unlink()
    project.write({".env": "untracked", "config/local": "mine"})
    pool = pool_of(project, 'workspace.copy = [".env", "config/local"]')

    assert [output(pool, "cat .env") for _ in range(2)] == ["tracked", "tracked"]
    assert (outside / "local").read_text() == "theirs"


def test_setup_runs_again_only_when_a_manifest_changes_and_then_from_nothing(project):
    project.commit({"requirements.txt": "one two"})
    pool = pool_of(project, INSTALLING)
    visit(pool)
    project.commit({"code.py": ""})
    assert (output(pool, "echo $(ls node_modules)"), setup_runs(project)) == ("one two", 1)

    project.commit({"requirements.txt": "two three"})

    assert (output(pool, "echo $(ls node_modules)"), setup_runs(project)) == ("three two", 2)


@pytest.mark.parametrize("meddling", ["mkdir node_modules/undeclared", "rm -r node_modules"])
def test_packages_that_a_command_added_or_removed_do_not_outlast_it(project, meddling):
    project.commit({"requirements.txt": "one"})
    pool = pool_of(project, INSTALLING)
    visit(pool, meddling)

    assert output(pool, "ls node_modules") == "one"


def test_setup_runs_again_when_its_script_changes(project):
    project.commit({"bin/prepare.sh": "echo one > made"})
    pool = pool_of(project, 'workspace.setup = "sh ./bin/prepare.sh"')
    visit(pool)
    project.commit({"bin/prepare.sh": "echo two > made"})

    assert output(pool, "cat made") == "two"


@pytest.mark.parametrize("manifest", ["web/package.json", "api/requirements/dev.txt", "uv.lock"])
def test_setup_runs_again_for_a_manifest_in_any_folder(project, manifest):
    project.commit({manifest: "old"})
    pool = pool_of(project, 'workspace.setup = "git rev-parse HEAD > made"')
    visit(pool)
    project.commit({manifest: "new"})

    assert output(pool, "cat made") == project.git("rev-parse", "HEAD")


def test_setup_that_installs_a_copy_of_the_code_runs_again_when_the_code_changes(project):
    project.commit({"src/calc/add.py": "old"})
    pool = pool_of(project, 'workspace.setup = "mkdir site && cp -R src/calc site"')
    visit(pool)
    project.commit({"src/calc/new.py": "new"})

    assert output(pool, "cat site/calc/new.py") == "new"


@pytest.mark.parametrize(("made", "seen"), [("pkg/fast.so", "new"), ("node_modules/fast.so", "old")])
def test_setup_that_compiles_the_code_runs_again_when_its_source_changes(project, made, seen):
    project.commit({"pkg/fast.c": "old"})
    pool = pool_of(project, f'workspace.setup = "mkdir -p node_modules && cat pkg/*.c > {made}"')
    visit(pool)
    project.commit({"pkg/fast.c": "new"})

    assert output(pool, f"cat {made}") == seen


def test_submodules_are_checked_out_without_a_change_to_the_users_settings(project):
    add_submodule(project)
    project.git("submodule", "deinit", "--quiet", "lib")
    settings = (project.root / ".git/config").read_text()
    pool = pool_of(project)
    visit(pool, "echo spoilt > lib/library.txt")

    assert output(pool, "cat lib/library.txt") == "library"
    assert (project.root / ".git/config").read_text() == settings


def test_new_submodule_is_captured_as_one(project):
    origin = add_submodule(project)
    adding = f"git clone -q {origin} more && printf '[submodule \"more\"]\\npath=more\\nurl={origin}\\n' >> .gitmodules"

    tree = captured(pool_of(project, f'[workspace]\nreadable = ["{origin}"]'), adding)

    commit = project.git("commit-tree", "-m", "Add a submodule", tree)
    assert project.git("ls-tree", tree, "more").startswith("160000")
    assert output(pool_of(project), "cat more/library.txt", use="check", commit=commit) == "library"


def test_submodule_that_cannot_be_fetched_fails_like_setup(project):
    shutil.rmtree(add_submodule(project))

    with pytest.raises(AssertionError, match="git submodule update"):
        visit(pool_of(project))


def test_files_that_git_refuses_are_named_and_the_rest_are_captured(project):
    project.commit({"pipe": "was a file", "changed": "", "gone": "", ".gitattributes": "* text\n"})
    project.git("config", "core.safecrlf", "true")
    odd = r"rm pipe gone; mkfifo pipe; mkdir .GIT; touch .GIT/a new; ln -s new .gitmodules; printf 'a\r\n' > changed"
    worktree, _ = visit(pool_of(project), odd)

    tree = asyncio.run(worktree.capture())

    assert (project.files(tree), project.show("changed", tree)) == ({".gitattributes", "changed", "new", "pipe"}, "a")
    assert {"pipe", ".gitmodules"} <= set(worktree.refused)


def test_capture_that_runs_out_of_space_fails_whole_and_keeps_the_files(project):
    project.commit({"kept": ""})
    worktree, _ = visit(pool_of(project), owner="TASK-01")
    (worktree.folder / "big").write_bytes(os.urandom(3_000_000))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, usual[1]))
    try:
        with pytest.raises(GitError, match=r"Cannot save the files.*File size limit"):
            asyncio.run(worktree.capture())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert project.files(asyncio.run(worktree.capture())) == {"kept", "big"}


def test_nothing_found_in_a_worktree_counts_if_it_was_deleted_meanwhile(project):
    project.commit({"kept": ""})
    pool = pool_of(project)

    async def checking():
        async with pool.borrow("check", "main") as worktree:
            shutil.rmtree(worktree.folder)

    with pytest.raises(Paused, match="was deleted while in use"):
        asyncio.run(checking())
    assert output(pool, "ls", use="check") == "kept"


def test_unsaved_files_outlast_gits_record_of_their_worktree(project):
    project.commit({"kept": ""})
    visit(pool_of(project), "touch unsaved", owner="TASK-01")
    (pool_of(project).worktrees[0].folder / ".git").unlink()
    project.git("worktree", "prune")
    pool = pool_of(project)

    async def resuming():
        async with pool.borrow("agent", "main", "TASK-01") as worktree:
            return await worktree.capture()

    assert project.files(asyncio.run(resuming())) == {"kept", "unsaved"}


def test_slots_are_unique_among_runs_and_the_lowest_free_one_is_taken(project):
    project.commit({"kept": ""})
    first, second, third = (pool_of(project, run=f"WORK-0{number}") for number in (1, 2, 3))
    assert [output(pool, "echo $DEPUTE_SLOT") for pool in (first, second)] == ["1", "2"]

    asyncio.run(first.remove(even_owned=True))

    assert output(third, "echo $DEPUTE_SLOT") == "1"


MANY_AT_ONCE = """
import asyncio, sys
from pathlib import Path
from depute.config import Settings
from depute.workspace.location import locate
from depute.workspace.worktrees.pool import Pool

async def one(pool, owner):
    async with pool.borrow("agent", "main", owner) as worktree:
        worktree.assign(owner)
        with worktree.shell() as shell:
            print((await shell.run("test -f kept && echo $DEPUTE_SLOT", 60)).output)

async def main():
    pool = Pool(locate(Path.cwd()), sys.argv[1], Settings())
    await asyncio.gather(*(one(pool, f"TASK-{number}") for number in range(6)))

asyncio.run(main())
"""


def test_many_worktrees_made_at_once_by_several_processes_each_get_a_slot_of_their_own(project):
    project.commit({"kept": ""})
    command = [sys.executable, "-c", MANY_AT_ONCE]
    processes = [
        subprocess.Popen([*command, f"WORK-0{number}"], cwd=project.root, env=project.env, stdout=subprocess.PIPE)
        for number in range(3)
    ]

    slots = [int(slot) for process in processes for slot in process.communicate()[0].split()]

    assert sorted(slots) == list(range(1, 19))
