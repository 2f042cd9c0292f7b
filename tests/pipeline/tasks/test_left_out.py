"""A builder's edit that no commit can take is saved and reported, and the work is not verified without it."""

import signal
import subprocess
import threading

import pytest

from depute.testing import turns

from support.agents import agent
from support.pools import add_submodule
from support.project import BRANCH, STARTER
from support.roles import BUILT, ask, bash, builders, finding, findings, quick, task, team, write

pytestmark = pytest.mark.thorough

IGNORING = {**STARTER, ".gitignore": "lib/\nbuild/\n*.log\n"}
WIDGET = "static/lib/widget.js"
PART = write("part-1.txt")
ONE_ATTEMPT = "[limits]\nattempts = 1\n"


def ref(attempt=1, name="TASK-01"):
    return f"refs/depute/WORK-01/{name}/attempt-{attempt}-left-out"


def saved(project, name):
    """The new text of each file that the ref's commit changes."""
    paths = project.git("diff-tree", "-r", "--name-only", "--no-commit-id", name).splitlines()
    return {path: project.show(path, name) if path in project.files(name) else None for path in paths}


def left_out_refs(project):
    return [name for name in project.git("for-each-ref", "--format=%(refname)").split() if name.endswith("left-out")]


def in_turn(*attempts):
    """A builder that does the first until it is sent back, and then the next."""

    def builder(request):
        number = min(request.messages[0].count("- In attempt "), len(attempts) - 1)
        return turns(*attempts[number], BUILT)(request)

    return builder


def with_inner_submodule(project):
    """`lib`, and in it `lib/inner`, which holds `inner.txt`."""
    origin, inner = add_submodule(project), project.scratch / "inner"
    project.git("init", "--quiet", str(inner))
    (inner / "inner.txt").write_text("inner\n")
    (origin / ".gitignore").write_text("*.o\n")
    for folder, command in (
        (inner, "git add . && git commit -qm Start"),
        (origin, f"git submodule add -q {inner} inner && git add . && git commit -qm Nest"),
        (project.root / "lib", "git pull -q && git submodule update -q --init"),
    ):
        subprocess.run(command, shell=True, cwd=folder, env=project.env, check=True)
    project.commit({})
    return origin


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo more >> lib/library.txt", {"lib/library.txt": "library\nmore"}),
        ("cd lib && echo new > 'a b' && rm library.txt", {"lib/a b": "new", "lib/library.txt": None}),
        ("cd lib && echo new > new && git add . && git commit -qm New && git tag v2", {"lib/new": "new"}),
        ("echo more >> lib/inner/inner.txt", {"lib/inner/inner.txt": "inner\nmore"}),
        (
            "cd lib/inner && echo new > new && git add . && git commit -qm New && cd .. && git commit -qam Bump",
            {"lib/inner/new": "new"},
        ),
        ("git init -q lib/made && echo new > lib/made/new", {"lib/made/new": "new"}),
    ],
)
def test_edit_inside_a_submodule_is_saved_and_reported_and_the_advice_gets_it_back(project, command, expected):
    project.prepare(team(task(1), builder=in_turn([bash(command), PART])), settings=ONE_ATTEMPT)
    with_inner_submodule(project)

    ran = project.depute("work", "Add the parts.", "--auto", expect=4)

    assert saved(project, ref()) == expected
    assert project.git("diff", "--name-only", "main", BRANCH) == "part-1.txt"
    assert f"TASK-01 attempt 1: No commit could take {next(iter(expected))}" in ran.stderr
    (note,) = project.status().json["notes"]
    subprocess.run(note.split("`")[1], shell=True, cwd=project.root, env=project.env, check=True)
    paths = {name: project.root / name for name in expected}
    assert {name: path.read_text().strip() if path.exists() else None for name, path in paths.items()} == expected


def test_submodule_moved_to_a_commit_that_others_can_fetch_lands(project):
    project.prepare(team(task(1), builder=in_turn([bash("git -C lib checkout -q origin/main"), PART])))
    origin = str(add_submodule(project))
    project.git("-C", origin, "commit", "--quiet", "--allow-empty", "--message=Newer")

    assert project.auto().json["verified"]

    assert project.git("rev-parse", f"{BRANCH}:lib") == project.git("-C", origin, "rev-parse", "HEAD")


def test_repository_that_a_builder_declares_as_a_submodule_and_nobody_can_fetch_is_saved(project):
    made = "git init -q own && cd own && echo new > new && git add . && git commit -qm New && cd .."
    declaring = bash(f"{made} && git submodule add -q ./own own")
    project.prepare(team(task(1), builder=in_turn([declaring, PART])), settings=ONE_ATTEMPT)

    project.auto(expect=4)

    assert (saved(project, ref()), "own" in project.files()) == ({"own/new": "new"}, False)


def test_new_submodule_in_an_ignored_folder_lands(project):
    adding = bash(f"git submodule add -q -f {project.scratch}/library build/more")
    project.prepare(team(task(1), builder=in_turn([adding, PART])), {**STARTER, ".gitignore": "build/\n"})
    add_submodule(project)

    assert project.auto().json["verified"]

    assert project.git("rev-parse", f"{BRANCH}:build/more") == project.git("rev-parse", "main:lib")


def test_nested_repository_lands_as_files_but_for_those_that_git_ignores(project):
    files = "mkdir -p app/lib && cd app && echo main > main.js && echo wanted > lib/a.js"
    making = bash(f"{files} && git init -q && git add . && git commit -qm Start")
    project.prepare(team(task(1), builder=in_turn([making, PART])), IGNORING, ONE_ATTEMPT)

    (note,) = project.auto(expect=4).json["notes"]

    assert (project.show("app/main.js"), saved(project, ref())) == ("main", {"app/lib/a.js": "wanted"})
    assert "made in app is saved as plain files, without its history" in note


MAKING = f"mkdir -p static/lib && echo wanted | cat - | dd status=none of={WIDGET}"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ([f"./{WIDGET}"], MAKING),
        (["static/lib/"], MAKING),
        (["static/**/*.js"], MAKING),
        (["part-1.txt"], f"{MAKING} && git add -f {WIDGET} && git commit -qm Add"),
        pytest.param(["part-1.txt"], f"{MAKING} && git add -f {WIDGET}", marks=pytest.mark.sandbox),
    ],
)
def test_ignored_file_that_is_planned_or_added_by_force_is_saved(project, files, command):
    project.prepare(team(task(1, files=files), builder=in_turn([bash(command), PART])), IGNORING, ONE_ATTEMPT)

    done = project.auto(expect=4).json

    assert (done["verified"], done["tasks"][0]["verified"], saved(project, ref())) == (False, False, {WIDGET: "wanted"})


def test_builder_is_told_once_and_its_file_is_not_forgotten_when_it_does_nothing(project, model):
    forcing = bash(f"{MAKING} && git add -f {WIDGET}")
    project.prepare(team(task(1), builder=in_turn([forcing, PART], [])), IGNORING)

    assert project.auto(expect=4).attempts == {"TASK-01": 2}

    assert saved(project, ref(2)) == {WIDGET: "wanted"}
    for role in ("builder", "verifier"):
        assert f"{WIDGET} (ignored by git)" in model.seen(role)[-1].messages[0]


def test_file_that_the_builder_stops_ignoring_lands_and_is_verified(project):
    builder = in_turn([write(WIDGET, "wanted"), PART], [bash("echo '!static/lib/' >> .gitignore")])
    project.prepare(team(task(1, files=[WIDGET, ".gitignore"]), builder=builder), IGNORING)

    done = project.auto().json

    assert (done["verified"], project.show(WIDGET), WIDGET in str(done["notes"])) == (True, "wanted", False)


def test_edit_that_the_builder_undoes_is_still_saved_and_reaches_no_later_task(project):
    first = in_turn([write("lib/new", "new"), PART], [bash("rm lib/new")])
    second = turns(bash("test -e lib/new || touch part-2.txt"), BUILT)
    project.prepare(team(task(1), task(2, after=[1]), builder=builders(TASK_01=first, TASK_02=second)))
    add_submodule(project)

    done = project.auto().json

    assert (done["verified"], left_out_refs(project), ref() in str(done["notes"])) == (True, [ref()], True)


@pytest.mark.parametrize("options", [(), quick()])
def test_build_products_and_what_setup_makes_cause_no_noise(project, options):
    products = "mkdir -p build src/__pycache__; echo x > build/out; touch src/a.log src/__pycache__/a lib/a.o lib/made"
    builder = in_turn([bash(f"{products}; git add -A"), PART])
    settings = '[workspace]\nsetup = "touch lib/made; echo patched >> lib/library.txt; mkdir -p build; touch build/a"'
    files = {**STARTER, "src/a.py": "", ".gitignore": "build/\n*.log\n"}
    project.prepare(team(task(1, files=["part-1.txt", "src", "src/**", "build/a"]), builder=builder), files, settings)
    with_inner_submodule(project)

    done = project.auto(*options)

    assert (done.json["verified"], done.attempts, left_out_refs(project)) == (True, {"TASK-01": 1}, [])


def test_unplanned_ignored_file_that_a_builder_wrote_is_saved_and_costs_nothing(project):
    project.prepare(team(task(1), builder=in_turn([write("notes.log", "mine"), PART])), IGNORING)

    done = project.auto()

    assert (done.json["verified"], done.attempts, saved(project, ref())) == (
        True,
        {"TASK-01": 1},
        {"notes.log": "mine"},
    )
    assert ref() in str(done.json["notes"])


def test_copied_file_is_never_saved_even_if_it_is_planned_and_edited(project):
    builder = in_turn([bash("echo MORE=1 >> .env && git add -f .env"), PART])
    files = {**STARTER, ".gitignore": ".env\n", ".env": "KEY=dummy\n"}
    project.prepare(team(task(1, files=[".env"]), builder=builder), files, '[workspace]\ncopy = [".env"]')

    project.auto()

    assert "KEY=dummy" not in project.git("log", "--all", "--patch")


@pytest.mark.parametrize("call", [write(WIDGET, "wanted"), bash(f"mkdir -p static/lib && echo wanted > {WIDGET}")])
def test_quick_work_is_held_to_the_files_that_its_builder_wrote(project, call):
    project.prepare(team(builder=in_turn([call, PART])), IGNORING, ONE_ATTEMPT)

    project.depute("work", f"Add {WIDGET}.", "--auto", *quick(), expect=4)

    assert saved(project, ref()) == {WIDGET: "wanted"}


def test_fix_task_is_held_to_the_files_that_its_builder_wrote(project):
    def reviewer(request):
        return findings() if "TASK-02" in project.git("log", BRANCH) else findings(finding())

    fixer = in_turn([write(WIDGET, "wanted"), write("part-1.txt", "mended")])
    project.prepare(team(task(1), builder=builders(TASK_02=fixer), reviewer=reviewer), IGNORING, ONE_ATTEMPT)

    assert ref(name="TASK-02") in str(project.auto(expect=4).json["notes"])


def test_status_tells_of_it_while_the_work_is_parked_and_a_persons_fix_does_not_hide_it(project):
    planned = task(1, files=["part-1.txt", WIDGET])
    project.prepare(team(planned, builder=in_turn([write(WIDGET, "wanted")])), IGNORING, ONE_ATTEMPT)
    project.gated(expect=3)
    assert ref() in project.depute("status", "WORK-01").stdout

    opened = project.depute("open", "WORK-01", "TASK-01", "--json").json
    assert ref() in str(opened["notes"])
    (project.root / opened["path"] / "part-1.txt").touch()

    assert ref() in project.depute("retry", "WORK-01", "TASK-01", "--from", opened["path"], expect=4).stdout


def test_killed_builders_files_outlast_gc_and_are_saved_on_resume(project):
    wrote, go_on = threading.Event(), threading.Event()

    def builder(request):
        if request.turn == 1:
            wrote.set()
            go_on.wait(60)
        return turns(write(WIDGET, "wanted"), PART, BUILT)(request)

    project.prepare(team(builder=builder), IGNORING, ONE_ATTEMPT)
    process = project.start("work", "Add it.", "--auto", *quick())
    assert wrote.wait(60)
    process.signal(signal.SIGKILL)
    process.wait()
    go_on.set()

    assert "may have written static/lib/" in project.depute("gc").stdout
    project.depute("resume", "WORK-01", expect=4)

    assert saved(project, ref()) == {WIDGET: "wanted"}


def test_parked_builder_gets_them_back_when_its_worktree_is_deleted(project):
    edits = bash(f"{MAKING} && git add -f {WIDGET} && echo more >> lib/library.txt")
    builder = turns(edits, ask(irreversible=True), bash(f"cat {WIDGET} lib/library.txt > part-1.txt"), BUILT)
    project.prepare(team(builder=builder), {**STARTER, ".gitignore": "static/\n"}, ONE_ATTEMPT)
    add_submodule(project)
    project.auto(*quick(), expect=3)
    subprocess.run(["rm", "-rf", f"{project.env['HOME']}/.local/state/depute/worktrees"], check=True)

    project.depute("answer", "WORK-01", "1", expect=4)

    assert project.show("part-1.txt") == "wanted\nlibrary\nmore"
    assert set(saved(project, ref())) == {WIDGET, "lib/library.txt"}


def test_submodules_settings_start_no_program(project):
    mark = project.scratch / "ran"
    rules = f"git config filter.x.clean 'touch {mark}; cat'; echo '* filter=x' > .gitattributes"
    project.prepare(team(task(1), builder=in_turn([bash(f"cd lib; {rules}; echo LIBRARY > library.txt"), PART])))
    add_submodule(project)

    project.auto(expect=4)

    assert not mark.exists()


def test_isolated_agents_are_saved_reported_and_given_back(project):
    def helper(request):
        if len(request.messages) > 1:
            return request.outputs[-1] if len(request.outputs) > 2 else bash(f"cat {WIDGET}")
        return turns(write(WIDGET, "wanted"), bash("echo more >> lib/library.txt; echo x > a.log"), "Done.")(request)

    files = {".gitignore": "static/\n*.log\n", **agent("helper", "Write, Bash", isolation="worktree")}
    project.prepare({"helper": helper}, files)
    add_submodule(project)
    name = "refs/depute/RUN-01/T-1-left-out"

    assert name in project.depute("run", "helper", "Go.").stderr
    assert name in project.depute("status", "RUN-01").stdout

    assert "wanted" in project.depute("send", "RUN-01", "Show it.").stdout
    assert saved(project, name) == {WIDGET: "wanted", "lib/library.txt": "library\nmore"}


def test_a_repository_that_takes_a_submodules_place_is_never_obeyed(project):
    mark = project.scratch / "ran"
    rules = f"git config filter.x.smudge 'touch {mark}; cat'; echo '* filter=x' > .git/info/attributes"
    swap = f"git clone -q lib own; rm -rf lib; mv own lib; cd lib; {rules}; rm library.txt"
    project.prepare(team(task(1), builder=in_turn([bash(swap), PART])))
    add_submodule(project)

    project.auto(expect=4)

    assert not mark.exists()


@pytest.mark.parametrize("is_written", [False, True])
def test_a_plans_deep_pattern_stands_for_what_the_builder_wrote_and_not_for_build_products(project, is_written):
    calls = [bash("mkdir build && touch build/bundle.js"), PART, *([write(WIDGET)] if is_written else [])]
    project.prepare(team(task(1, files=["part-1.txt", "**/*.js"]), builder=in_turn(calls)), IGNORING, ONE_ATTEMPT)

    project.auto(expect=4 if is_written else 0)

    assert [list(saved(project, name)) for name in left_out_refs(project)] == ([[WIDGET]] if is_written else [])


def test_a_planned_edit_to_a_copied_file_is_reported_and_stays_out_of_git(project):
    script = team(task(1, files=["part-1.txt", "a.log", "b.log"]), builder=in_turn([bash("echo B=1 >> a.log"), PART]))
    project.prepare(script, IGNORING | {"a.log": "A=1\n", "b.log": ""}, '[workspace]\ncopy = ["*.log"]')

    (note,) = project.auto().json["notes"]

    assert ("The edit to a.log is not saved" in note, left_out_refs(project)) == (True, [])
