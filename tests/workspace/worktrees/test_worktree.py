"""Whatever an agent does in its worktree, just the builder's files land."""

import shutil
from pathlib import Path

import pytest

from depute.testing import turns

from support.project import BRANCH, CHECKS, STARTER
from support.roles import BUILT, ask, bash, pass_all, quick, team, write

pytestmark = [pytest.mark.thorough, pytest.mark.confined]


def changes(project):
    return project.git("diff", "--name-status", "--no-renames", "main", BRANCH).replace("\t", " ").splitlines()


@pytest.mark.parametrize(
    "command",
    [
        "git switch -c mine && touch a && git add a && git commit -m One && touch b",
        "touch a b && rm .git",
        "touch a b x.log && mkdir __pycache__ && touch __pycache__/a.pyc && git add -f __pycache__",
    ],
    ids=["commits on a branch", "deletes .git", "leaves ignored files"],
)
def test_builder_files_land_as_one_commit(project, command):
    project.prepare(team(builder=turns(bash(command), BUILT)), STARTER | {".gitignore": "*.log\n"})

    project.auto(*quick("a"))

    assert (changes(project), project.commits()) == (["A a", "A b"], 1)


def test_every_kind_of_change_is_captured(project):
    command = r"""
        rm gone; chmod +x script; printf '\0\1' > 'bin ä*ry'; touch -- -dash $'latin\xe9'
        rm file; mkdir file; touch file/inside
        rm -r folder; touch folder
        rm -r linked; ln -s file linked
    """
    files = dict.fromkeys(["gone", "script", "file", "folder/inside", "linked/inside"], "text\n")
    project.prepare(team(builder=turns(bash(command), BUILT)), STARTER | files)

    project.auto(*quick("file/inside"))

    assert changes(project) == [
        "A -dash",
        r'A "bin \303\244*ry"',
        "D file",
        "A file/inside",
        "A folder",
        "D folder/inside",
        "D gone",
        r'A "latin\351"',
        "A linked",
        "D linked/inside",
        "M script",
    ]


def test_nothing_that_a_verifier_does_lands_or_holds_the_branch(project):
    def verifier(request):
        meddling = bash(f"echo x > part-1.txt; git commit -am Mine; git switch {BRANCH}; touch extra")
        return turns(meddling, pass_all(request))(request)

    project.prepare(team(verifier=verifier))

    project.auto(*quick())

    assert (changes(project), project.show("part-1.txt")) == (["A part-1.txt"], "1")


def test_setup_copy_and_env_serve_builders_and_checks_and_never_land(project, model):
    settings = """
        [checks]
        ready = 'test -f .env -a -f config/local -a "$DB" = "test_$DEPUTE_SLOT" && cmp deps/list requirements.txt'
        [workspace]
        setup = "mkdir -p deps && cp requirements.txt deps/list"
        copy = [".env", "config/**"]
        env = { DB = "test_${DEPUTE_SLOT}" }
    """
    builder = turns(bash("cat .env deps/list; echo two >> requirements.txt; rm config/old; touch config/new"), BUILT)
    project.prepare(team(builder=builder), {"requirements.txt": "one\n", "config/old": "", "config/kept": ""}, settings)
    project.write({".env": "TOKEN=1\n", "config/local": ""})

    done = project.auto("--quick", "--verify", "test ! -e config/old")

    assert "TOKEN=1\none" in model.seen("builder")[-1].outputs[0]
    assert (done.attempts, done.json["notes"]) == ({"TASK-01": 1}, [])
    assert changes(project) == ["A config/new", "D config/old", "M requirements.txt"]


@pytest.mark.parametrize("lost", ["agent-?", ".local/state/depute/worktrees"], ids=["its folder", "all worktrees"])
def test_parked_builder_whose_worktree_was_deleted_gets_its_files_back(project, model, lost):
    project.prepare(team(builder=turns(write("early.txt"), ask(), write("late.txt"), BUILT)))
    project.depute("work", "Add it.", *quick("late.txt"), expect=3)
    for folder in sorted(Path(project.env["HOME"]).rglob(lost), reverse=True):
        shutil.rmtree(folder)

    project.depute("answer", "WORK-01", "1")

    assert changes(project) == ["A early.txt", "A late.txt"]
    assert "restored" in model.seen("builder")[-1].messages[-1]
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1


def test_checks_see_the_whole_tree_when_the_users_checkout_is_sparse(project):
    project.prepare(team(builder=turns(write("b/new"), BUILT)), {"a/x": "", "b/y": ""}, "")
    project.git("sparse-checkout", "set", "a")

    project.auto("--quick", "--verify", "test -f b/y -a -f b/new")

    assert changes(project) == ["A b/new"]
    assert not (project.root / "b").exists()


def test_copied_file_that_a_builder_forces_into_git_reaches_no_ref(project):
    forcing = bash("cat .env api/.env && echo > .gitignore && touch a && git add -f . && git commit -qm Mine; touch b")
    files = STARTER | {".gitignore": ".env\n", ".worktreeinclude": "api/.env\n"}
    project.prepare(team(builder=turns(forcing, BUILT)), files, f'{CHECKS}[workspace]\ncopy = [".env"]')
    project.write({".env": "TOKEN=1\n", "api/.env": "TOKEN=2\n"})

    project.auto("--quick", "--verify", "test -f .env -a -f api/.env -a -f a")

    assert ".env" not in project.git("log", "--glob=refs/*", "--name-only", "--format=")


def test_caches_and_reports_that_checks_leave_are_not_committed(project):
    littering = "mkdir -p __pycache__ a.egg-info && touch __pycache__/a.pyc a.egg-info/PKG-INFO .coverage report.xml"
    check = f"{littering} && touch stray.log && echo '<testsuite><testcase/></testsuite>' > report.xml"
    settings = f'[checks]\ntest = {{ run = "{check}", junit = "report.xml" }}'
    project.prepare(team(builder=turns(bash(f"touch a && {littering}"), BUILT)), settings=settings)

    project.auto(*quick("a"))

    assert changes(project) == ["A a"]


def test_work_in_a_shallow_clone_lands_and_merges(project):
    project.prepare(team())
    project.commit({"second": ""})
    project.git("clone", "--quiet", "--depth=1", project.root.as_uri(), "../shallow")
    project.root = project.cwd = project.scratch / "shallow"

    project.auto(*quick())
    project.commit({"third": ""})
    project.depute("merge", "WORK-01")

    assert {"part-1.txt", "third"} <= project.files("main")


def test_unpushed_commits_and_stashes_are_left_alone(project):
    project.prepare(team())
    project.git("clone", "--quiet", str(project.root), "../clone")
    project.root = project.cwd = project.scratch / "clone"
    project.commit({"unpushed": ""})
    project.write({"greeting.txt": "hello, stashed\n"})
    project.git("stash")
    own = ("for-each-ref", "refs/heads/main", "refs/remotes", "refs/stash")
    before = project.git(*own)

    project.auto("--quick", "--verify", "test -f unpushed -a -f part-1.txt")

    assert project.git(*own) == before


def test_change_that_only_passes_on_a_dependency_it_removed_does_not_land(project):
    settings = """
        checks.test = { run = "test -d node_modules/needed", when = "land" }
        workspace.setup = "for name in $(cat requirements.txt); do mkdir -p node_modules/$name; done"
        limits.attempts = 1
    """
    builder = turns(bash("echo other > requirements.txt"), BUILT)
    project.prepare(team(builder=builder), {"requirements.txt": "needed other\n"}, settings)

    project.auto("--quick", expect=1)

    assert project.commits() == 0
