"""Checks must test the worktree's code. `doctor` tries whether they do, and `work` refuses when they surely don't."""

import asyncio
import subprocess
import sys

import pytest

from depute import config
from depute.errors import UsageError
from depute.pipeline.checks.trial import prove
from depute.pipeline.preflight import check_project
from depute.workspace.location import locate

from support.roles import team

TEST = "import unittest\nimport calc\nclass A(unittest.TestCase):\n    def test_a(self): ...\n"
SRC_LAYOUT = {"src/calc/__init__.py": "", "tests/__init__.py": "", "tests/test_a.py": TEST}


def proofs(project, settings):
    async def collected():
        return [proof async for proof in prove(locate(project.root), config.parse(settings), "HEAD")]

    return asyncio.run(collected())


def states(found):
    return [(proof.name, proof.state) for proof in found]


def install_editable(project, folder):
    """A new environment with a .pth file, which is what `pip install -e` leaves. Returns its Python."""
    venv = project.scratch / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "calc.pth").write_text(str(project.root / folder))
    return venv / "bin" / "python"


def test_doctor_proves_sound_checks_and_leaves_nothing_behind(project):
    settings = 'checks.test = "PYTHONPATH=src python3 -m unittest"\nworkspace.setup = "touch made"'
    project.prepare(team(), SRC_LAYOUT, settings)

    found = project.depute("doctor", "--json").json["diagnoses"]

    assert {("setup", "ok"), ("check", "ok"), ("breakage", "ok")} <= {(each["name"], each["state"]) for each in found}
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert project.git("worktree", "list", "--porcelain").count("worktree ") == 1
    assert "breakage" not in project.depute("doctor", "--quick").stdout


def test_suite_that_runs_none_of_the_code_is_warned_of_even_beside_a_linter(project):
    project.commit({"calc.py": ""})

    found = proofs(project, 'checks = { lint = "python3 -m py_compile calc.py", test = "true" }')

    assert states(found)[-1] == ("breakage", "warning")
    assert '"test" still passes with calc.py broken' in found[-1].detail


def test_editable_install_that_the_preflight_cannot_be_sure_of_is_warned_of(project):
    project.commit(SRC_LAYOUT)
    settings = f'checks.test = "{install_editable(project, "src")} -m unittest"\nworkspace.setup = "true"'

    asyncio.run(check_project(locate(project.root), config.parse(settings)))

    assert states(proofs(project, settings)) == [("setup", "ok"), ("check", "ok"), ("breakage", "warning")]


@pytest.mark.parametrize(
    ("settings", "outcome", "words"),
    [
        ('checks.a = "true"\nworkspace.setup = "echo No index; false"', ("setup", "failed"), "No index"),
        ('checks.a = "cat .env"', ("check", "warning"), "`setup` or `copy`"),
        ('checks.a = { run = "true", junit = "a.xml" }', ("check", "warning"), "does not write its report"),
    ],
)
def test_what_does_not_work_in_a_fresh_worktree_is_explained(project, settings, outcome, words):
    project.commit({".gitignore": ".env\n", ".env": ""})

    assert [words in proof.detail for proof in proofs(project, settings) if states([proof]) == [outcome]] == [True]


def test_editable_install_of_the_main_checkout_is_refused_before_anything_is_created(project, model):
    project.prepare(team(), SRC_LAYOUT, f'checks.test = "{install_editable(project, "src")} -m unittest"')

    refused = project.auto(expect=2)

    assert f"would import calc from {project.root}/src/calc" in refused.stderr
    assert (model.requests, (project.root / ".git" / "depute").exists()) == ([], False)


@pytest.mark.parametrize(
    ("files", "installed", "command"),
    [
        (SRC_LAYOUT, "src", "PYTHONPATH=src {} -m unittest"),
        (SRC_LAYOUT | {"pytest.ini": "[pytest]\npythonpath = src"}, "src", "{} -m pytest"),
        (SRC_LAYOUT | {"src/conftest.py": ""}, "src", "{} -m pytest"),
        (SRC_LAYOUT, "elsewhere", "{} -m unittest"),
        ({"calc/__init__.py": "", "tests/test_a.py": TEST}, ".", "{} -m pytest"),
    ],
    ids=["PYTHONPATH", "pytest's pythonpath", "a conftest beside the code", "not installed", "flat layout"],
)
def test_checks_that_may_reach_the_worktrees_code_are_not_refused(project, files, installed, command):
    project.commit(files)
    settings = config.parse(f'checks.test = "{command.format(install_editable(project, installed))}"')

    assert asyncio.run(check_project(locate(project.root), settings)) is None


def test_lfs_without_git_lfs_is_refused(project, monkeypatch, commands):
    only_git = project.scratch / "bin"
    only_git.mkdir()
    (only_git / "git").symlink_to(commands / "git")
    project.commit({"art/.gitattributes": "# *.psd filter=lfs\n"})
    monkeypatch.setenv("PATH", str(only_git))
    monkeypatch.setenv("GIT_EXEC_PATH", str(only_git))
    asyncio.run(check_project(locate(project.root), config.Settings()))
    project.commit({"art/.gitattributes": "*.psd filter=lfs diff=lfs merge=lfs -text\n"})

    with pytest.raises(UsageError, match="git-lfs is not installed"):
        asyncio.run(check_project(locate(project.root), config.Settings()))


def test_doctor_gives_a_cause_once_and_judges_as_a_work_would(project):
    checks = 'a = "no-such-tool x"\nb = "no-such-tool y"\npiped = "false | cat"\nfixer = "echo x > a.txt"\n'
    project.commit({"depute.toml": f"[checks]\n{checks}", "a.txt": ""})
    said = project.depute("doctor", expect=2).stdout
    assert (said.count("No engine can be used"), said.count("no-such-tool: command not found")) == (1, 1)
    assert '"piped" fails at HEAD' in said and '"fixer" rewrites a.txt' in said


def test_doctor_fails_where_a_work_is_refused_for_having_no_checks(project):
    project.prepare({"builder": None}, settings='model = "scripted:builder"\nchecks = {}')
    assert "No checks were found" in project.depute("doctor", expect=2).stdout
    assert "No checks were found" in project.auto(expect=2).stderr
