"""State belongs to a repository, wherever that is moved, and never to a clone or a copy of it."""

import hashlib
import shutil
import signal
import threading
from pathlib import Path

import pytest

from depute.testing import turns

from support.agents import agent
from support.pools import add_submodule, pool_of, visit
from support.roles import BUILT, ask, bash, quick, task, team, write

pytestmark = pytest.mark.thorough


def state(project):
    return Path(project.env["HOME"], ".local/state/depute")


def holding(project, name):
    return list(state(project).glob(f"worktrees/*/*/*/{name}"))


def go_to(project, folder):
    project.root = project.cwd = folder


def move(project, name):
    target = project.scratch / name
    target.parent.mkdir(exist_ok=True)
    go_to(project, project.root.rename(target))


def copy(project, name):
    return shutil.copytree(project.root, project.scratch / name, symlinks=True)


def clone_afresh(project):
    origin = str(project.scratch / "origin.git")
    project.git("clone", "--quiet", "--bare", "--single-branch", ".", origin)
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.git("clone", "--quiet", origin, ".")


def kill_builder(project, *later, first=write("unsaved.txt", "An hour's work.\n")):  # noqa: B008
    """Leave a work whose builder has made a file that only its worktree has."""
    wrote, go_on = threading.Event(), threading.Event()

    def builder(request):
        if request.turn == 1:
            wrote.set()
            go_on.wait(60)
        return turns(first, *later, write("part-1.txt"), BUILT)(request)

    project.model.script["builder"] = builder
    process = project.start("work", "Add it.", "--auto", *quick())
    assert wrote.wait(60)
    process.signal(signal.SIGKILL)
    process.wait()
    go_on.set()


def name_by_path(project):
    """Make the state as format 1 kept it: in folders named for the journal's path, and with no identity."""
    old = (project.root / ".git/depute-identity").read_text().strip()
    new = hashlib.sha256(bytes(project.root / ".git/depute")).hexdigest()[:12]
    (project.root / ".git/depute-identity").unlink()
    shutil.rmtree(state(project) / "repositories")
    for pool in (state(project) / "worktrees" / old).iterdir():
        shutil.copytree(pool, state(project) / "worktrees" / new / pool.name, symlinks=True)
    shutil.rmtree(state(project) / "worktrees" / old)
    for record in project.root.glob(".git/worktrees/*/gitdir"):
        record.write_text(record.read_text().replace(old, new))


@pytest.fixture
def killed(project):
    project.prepare(team())
    kill_builder(project)


@pytest.mark.parametrize("format_1", [False, True])
def test_fresh_clone_at_the_same_path_uses_nothing_of_the_old_and_gc_keeps_its_files(project, killed, format_1):
    if format_1:
        name_by_path(project)
    clone_afresh(project)
    project.model.script.update(team())

    project.auto(*quick())

    assert "unsaved.txt" not in project.files()
    (kept,) = project.depute("gc", "--json").json["kept"]
    assert (holding(project, "unsaved.txt"), kept["run"]) == ([Path(kept["path"], "unsaved.txt")], None)
    assert str(project.root) in kept["reason"]


@pytest.mark.parametrize(
    ("how", "format_1"),
    [
        ("renamed", False),
        ("moved", False),
        ("to another disk", False),
        ("renamed, and a copy put back", False),
        ("stays", True),
        ("moved", True),
    ],
)
def test_work_resumes_with_its_unsaved_files(project, killed, how, format_1):
    if format_1:
        name_by_path(project)
    old = project.root
    if how == "to another disk":
        go_to(project, copy(project, "far/away"))
        shutil.rmtree(old)
    elif how != "stays":
        move(project, "far/away" if how == "moved" else "renamed")
    if how.endswith("put back"):
        shutil.copytree(project.root, old, symlinks=True)
        project.cwd = old
        project.depute("gc")
        project.cwd = project.root

    project.depute("resume", "WORK-01")

    assert (project.show("unsaved.txt"), project.document("Requirement.md").exists()) == ("An hour's work.", True)
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1


def test_format_1_folder_that_also_has_an_earlier_clones_worktree_is_split(project, killed):
    name_by_path(project)
    earlier = holding(project, "unsaved.txt")[0].parents[2] / "WORK-07" / "agent-9"
    earlier.mkdir(parents=True)
    (earlier / "abandoned.txt").touch()

    project.depute("resume", "WORK-01")

    assert "unsaved.txt" in project.files()
    assert [(each["path"], each["run"]) for each in project.depute("gc", "--json").json["kept"]] == [
        (str(earlier), None)
    ]


@pytest.mark.parametrize("mode", ["unconfined", pytest.param("sandboxed", marks=pytest.mark.sandbox)])
def test_git_works_for_a_builder_and_in_its_submodules_after_a_move(project, mode):
    project.prepare(team())
    add_submodule(project)
    looking = bash("git log -1 --format=%s > seen.txt && git -C lib log -1 --format=%s >> seen.txt")
    kill_builder(project, looking, first=bash("git commit -q --allow-empty -m Mine"))
    move(project, "far/away")

    project.depute("resume", "WORK-01")

    assert project.show("seen.txt") == "Mine\nStart"


@pytest.mark.parametrize("format_1", [False, True])
def test_copy_neither_shares_nor_takes_the_originals_worktrees(project, killed, format_1):
    if format_1:
        name_by_path(project)
    original = project.root
    go_to(project, copy(project, "copy"))

    project.depute("resume", "WORK-01")
    project.git("worktree", "repair")

    assert ("unsaved.txt" in project.files(), project.depute("gc", "--json").json["removed"]) == (False, [])
    go_to(project, original)
    project.depute("resume", "WORK-01")
    assert "unsaved.txt" in project.files()


def test_folder_opened_before_a_move_can_be_handed_in(project):
    project.prepare(team(task(1), builder=turns(BUILT)), settings="[limits]\nattempts = 1")
    project.auto(expect=1)
    folder = Path(project.depute("open", "WORK-01", "TASK-01").stdout.strip())
    (folder / "part-1.txt").touch()
    move(project, "renamed")

    project.depute("retry", "WORK-01", "TASK-01", "--from", str(folder))

    assert "part-1.txt" in project.files()


@pytest.mark.parametrize("how", ["moved", "copied"])
def test_parked_run_goes_on_in_the_checkout_where_it_is_resumed(project, how):
    helper = turns(ask(irreversible=True), write("made.txt"), "Done.")
    project.prepare({"helper": helper}, {"inner/keep": "", **agent("helper", "Write, ask_decision")})
    project.cwd = project.root / "inner"
    project.depute("run", "helper", "Go.", expect=3)
    move(project, "other") if how == "moved" else go_to(project, copy(project, "other"))

    project.depute("answer", "RUN-01", "1")

    assert list(project.scratch.glob("*/inner/made.txt")) == [project.root / "inner/made.txt"]


def test_gc_elsewhere_clears_what_a_deleted_repository_left_and_keeps_what_may_be_the_only_copy(project):
    project.prepare(team())
    pool = pool_of(project)
    checks, owned = visit(pool, use="check")[0], visit(pool, "touch unsaved.txt", owner="TASK-01")[0]
    name = pool.folder.parent.name
    for path in (
        "caches/{}/pip/a",
        "output/{}/a",
        "programs/{}/a",
        "homes/{}/RUN-01/home/a",
        "homes/{}/RUN-02/home/.a",
    ):
        (state(project) / path.format(name)).parent.mkdir(parents=True, exist_ok=True)
        (state(project) / path.format(name)).write_text("a")
    project.cwd = project.scratch
    move(project, "renamed")
    project.cwd = project.scratch
    assert project.depute("gc", "--json").json == {"removed": [], "kept": []}
    shutil.rmtree(project.root)

    fates = {
        kind: {Path(each["path"]) for each in found} for kind, found in project.depute("gc", "--json").json.items()
    }

    homes = state(project) / "homes" / name
    cheap = {state(project) / kind / name for kind in ("caches", "output")}
    assert fates == {"removed": {checks.folder, homes / "RUN-02", *cheap}, "kept": {owned.folder, homes / "RUN-01"}}
    assert [path.exists() for path in (*fates["removed"], *fates["kept"])] == [False] * 4 + [True] * 2
    for folder in fates["kept"]:
        shutil.rmtree(folder)
    assert "gone: 1 folder removed, 0 kept" in project.depute("gc").stdout
    assert list(state(project).glob(f"*/{name}*")) == []


def test_repository_that_gc_took_for_gone_still_resumes(project, killed):
    move(project, "far/away")
    project.cwd = project.scratch
    assert "If the repository has moved" in project.depute("gc").stdout
    project.cwd = project.root

    project.depute("resume", "WORK-01")

    assert "unsaved.txt" in project.files()


def test_worktree_whose_record_is_damaged_is_kept_when_its_repository_is_gone(project, killed):
    holding(project, "unsaved.txt")[0].parent.with_suffix(".json").write_text("{")
    clone_afresh(project)

    project.depute("gc")

    assert holding(project, "unsaved.txt")


@pytest.mark.parametrize("command", ["status", "gc", "agents list"])
def test_command_that_only_reads_creates_nothing(project, command):
    project.prepare(team())
    before = {*project.root.rglob("*"), *state(project).rglob("*")}

    project.depute(*command.split())

    assert {*project.root.rglob("*"), *state(project).rglob("*")} == before


def test_status_that_is_refused_for_want_of_consent_creates_nothing(project):
    cluster = '[cluster]\njournal = "postgresql://127.0.0.1:9/x"\ntemporal = "127.0.0.1:9"\nremote = "origin"\n'
    project.prepare(team(), settings=cluster)
    project.env.pop("DEPUTE_TRUST")

    assert "depute trust" in project.depute("status", expect=2).stderr

    assert not (project.root / ".git/depute-identity").exists()


def test_reading_a_copys_runs_gives_it_no_identity(project, killed):
    go_to(project, copy(project, "copy"))
    before = set(state(project).rglob("*"))

    for command in ("status", "log", "threads"):
        project.depute(command, "WORK-01")

    assert set(state(project).rglob("*")) == before
