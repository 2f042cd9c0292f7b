"""`gc` removes a worktree only when a ref holds what is in it."""

import asyncio
import shutil
import threading
from pathlib import Path

import pytest

from depute.testing import turns
from depute.workspace.location import locate
from depute.workspace.worktrees.gc import sweep

from support.pools import add_submodule, pool_of, visit
from support.project import BRANCH, wait_for
from support.roles import BUILT, ask, quick, task, team, write


def swept(project):
    return asyncio.run(sweep(locate(project.root), lambda _: False))


def lend(project, command, settings=""):
    worktree, _ = visit(pool_of(project, settings, "WORK-01-open"), owner="TASK-01")
    project.git("-C", str(worktree.folder), "-c", f"alias.by-hand=!{command}", "by-hand")
    return worktree


def worktrees(project):
    return project.git("worktree", "list", "--porcelain").count("worktree ") - 1


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("touch new", "changes that are not saved"),
        ("rm kept", "changes that are not saved"),
        ("touch new && git add new && git commit -qm Fix", "changes that are not saved"),
        ("touch new && git add new && git commit -qm Fix && rm new", "commits that are on no branch"),
        ("echo staged > kept && git add kept && git restore --source=HEAD kept", "staged changes"),
        ("mkfifo pipe && mv pipe kept", "cannot save kept"),
    ],
)
def test_lent_worktree_with_a_persons_work_is_kept(project, command, reason):
    project.commit({"kept": "", "other": ""})
    worktree = lend(project, command)

    (fate,) = swept(project)

    assert (fate.removed, worktree.folder.is_dir()) == (False, True)
    assert reason in fate.reason


@pytest.mark.parametrize("command", ["true", "git switch -qc fix && touch new && git add new && git commit -qm Fix"])
def test_lent_worktree_goes_when_a_ref_holds_its_files(project, command):
    project.commit({"kept": ""})
    project.write({".env": ""})
    worktree = lend(project, command, 'workspace = { setup = "touch made", copy = [".env"] }')
    refs = project.git("for-each-ref")

    assert [fate.removed for fate in swept(project)] == [True]
    assert (worktree.folder.parent.exists(), worktrees(project), project.git("for-each-ref")) == (False, 0, refs)


SET_UP = """
[workspace]
setup = "mkdir -p data node_modules/left-pad && touch data/seed node_modules/left-pad/index.js"
copy = [".env"]
[checks]
test = { run = "true", junit = "reports/*.xml" }
"""
BY_TOOLS = "mkdir -p __pycache__ reports target node_modules/.cache"
BY_TOOLS += " && touch __pycache__/a.pyc reports/a.xml target/CACHEDIR.TAG target/a node_modules/.cache/a"


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("true", None),
        ("echo mine > notes.local", "notes.local"),
        ("mkdir -p a/b && echo mine > a/b/old.local && touch -t 200101010000 a/b/old.local", "a/b/old.local"),
        ("echo mine > .env", ".env"),
        ("mv {older} moved.local", "moved.local/notes"),
        ("mv {older} data/moved", "data/moved/notes"),
        ("echo mine > data/by-hand.csv", "data/by-hand.csv"),
        ("echo mine > node_modules/left-pad/index.js", "node_modules/left-pad/index.js"),
    ],
)
def test_a_persons_ignored_files_stay_and_what_tools_made_is_freed(project, command, own):
    project.commit({"kept": "", ".gitignore": "*.local\n.env\nreports/\ntarget/\n"})
    project.write({".env": "", "../older/notes": "mine\n"})
    command = command.format(older=project.scratch / "older")
    folder = lend(project, f"sleep 0.05 && {BY_TOOLS} && {command}", SET_UP).folder

    for _ in range(2 if own else 1):
        (fate,) = swept(project)
        assert fate.removed == (own is None)

    if own:
        assert (own in fate.reason, (folder / own).read_text()) == (True, "mine\n")
        left = {path.name for path in folder.iterdir()} - {".git", ".gitignore", ".env", "kept", "reports"}
        assert left == {Path(own).parts[0]} - {".env"}
        (folder / own).unlink()
        assert [fate.removed for fate in swept(project)] == [True]


def test_untouched_worktree_that_shows_an_attempt_on_a_later_base_goes(project):
    project.commit({"kept": ""})
    project.commit({"attempt": ""})
    project.git("update-ref", "refs/depute/WORK-01/TASK-01/attempt-1", "HEAD")
    project.git("reset", "--quiet", "--hard", "HEAD^")
    project.commit({"later": ""})

    async def lending():
        async with pool_of(project, run="WORK-01-open").borrow("agent", "main") as worktree:
            await worktree.apply("refs/depute/WORK-01/TASK-01/attempt-1")
            await worktree.prepare()
            worktree.assign("TASK-01")

    asyncio.run(lending())

    assert [fate.removed for fate in swept(project)] == [True]


@pytest.mark.parametrize(("command", "removed"), [("true", True), ("touch lib/new", False)])
def test_work_inside_a_submodule_is_kept(project, command, removed):
    add_submodule(project)
    lend(project, command)

    assert [fate.removed for fate in swept(project)] == [removed]


def test_worktree_whose_record_was_lost_is_kept(project):
    project.commit({"kept": ""})
    lend(project, "touch new").folder.with_suffix(".json").write_text("{")

    assert [fate.removed for fate in swept(project)] == [False]


def test_deleted_worktrees_are_forgotten_and_the_users_own_are_not(project):
    project.commit({"kept": ""})
    project.git("worktree", "add", "--quiet", "--detach", "../own")
    shutil.rmtree(project.scratch / "own")
    shutil.rmtree(lend(project, "true").folder)
    shutil.rmtree(visit(pool_of(project))[0].folder.parent)

    assert [fate.reason for fate in swept(project)] == ["its folder had been deleted."]
    assert worktrees(project) == 1


def test_worktree_that_a_command_is_using_is_kept(project):
    project.commit({"kept": ""})

    async def meanwhile():
        async with pool_of(project, run="WORK-01-merge").borrow("check", "main"):
            return await sweep(locate(project.root), lambda _: False)

    assert [fate.removed for fate in asyncio.run(meanwhile())] == [False]
    assert [fate.removed for fate in swept(project)] == [True]


def test_parked_work_goes_on_after_gc(project):
    project.prepare(team(builder=turns(write("early.txt"), ask(), write("late.txt"), BUILT)))
    project.depute("work", "Add it.", *quick("late.txt"), expect=3)

    assert "0 kept" in project.depute("gc").stdout
    assert worktrees(project) == 0

    project.depute("answer", "WORK-01", "1")
    assert {"early.txt", "late.txt"} <= project.files(BRANCH)


def test_gc_spares_a_driven_run_and_then_the_unsaved_files_of_its_killed_driver(project, model):
    killed = threading.Event()

    def builder(request):
        if request.outputs:
            killed.wait(60)
        return turns(write("unsaved.txt"), BUILT)(request)

    project.prepare(team(builder=builder))
    driver = project.start("work", "Add it.", *quick("unsaved.txt"))
    wait_for(lambda: len(model.seen("builder")) == 2)
    driven = project.depute("gc", "--json").json
    driver.kill()
    killed.set()

    (kept,) = project.depute("gc", "--json").json["kept"]

    assert (driven["removed"], driven["kept"][0]["reason"]) == ([], "a process is driving WORK-01.")
    assert (kept["run"], Path(kept["path"], "unsaved.txt").exists()) == ("WORK-01", True)
    project.depute("resume", "WORK-01")
    assert "unsaved.txt" in project.files(BRANCH)


def test_gc_with_nothing_to_do_creates_nothing(project):
    assert project.depute("gc", "--json").json == {"removed": [], "kept": []}
    assert not (project.root / ".git" / "depute").exists()
    assert not locate(project.root).worktrees_folder.exists()


def test_a_folder_that_was_opened_by_hand_is_listed_under_its_run(project):
    project.prepare(team(task(1)))
    project.auto()
    project.depute("open", "WORK-01", "TASK-01")
    assert [each["run"] for each in project.depute("gc", "--json").json["removed"]] == ["WORK-01"]
