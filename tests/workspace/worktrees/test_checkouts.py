"""A person's own fix is taken as it is, without what only served the checks."""

import asyncio

import pytest

from depute import config
from depute.errors import UsageError
from depute.workspace.location import locate
from depute.workspace.worktrees.checkouts import capture_checkout
from depute.workspace.worktrees.pool import Pool

SETTINGS = config.parse("""
checks.test = { run = "true", junit = "report.xml" }
workspace = { setup = "mkdir deps && touch deps/one", copy = [".env"] }
""")


def test_own_checkout_is_captured_without_touching_its_index(project):
    project.commit({"kept": "", "changed": "", "gone": "", "sub/file": ""})
    project.write({"changed": "now", "new": "", ".env": "", "report.xml": "", "__pycache__/a.pyc": ""})
    (project.root / "gone").unlink()
    index = (project.root / ".git" / "index").read_bytes()

    tree = asyncio.run(capture_checkout(project.root / "sub", locate(project.root), SETTINGS))

    assert (project.files(tree), project.show("changed", tree)) == ({"kept", "changed", "new", "sub/file"}, "now")
    assert (project.root / ".git" / "index").read_bytes() == index


def test_lent_worktree_is_captured_with_its_commits_and_without_copied_or_installed_files(project):
    project.commit({"kept": ""})
    project.write({".env": "TOKEN=1"})
    location = locate(project.root)

    async def fixed_by_hand():
        async with Pool(location, "WORK-01-open", SETTINGS).borrow("agent", "main") as worktree:
            await worktree.prepare()
            with worktree.shell() as shell:
                assert (await shell.run("touch one two && git add one .env && git commit -m Fix", 60)).ok
        return await capture_checkout(worktree.folder, location, SETTINGS)

    assert project.files(asyncio.run(fixed_by_hand())) == {"kept", "one", "two"}


@pytest.mark.parametrize("name", ["missing", "other"])
def test_folder_that_is_no_checkout_of_this_repository_is_refused(project, name):
    project.git("init", "--quiet", "../other")

    with pytest.raises(UsageError, match="not a checkout of this repository"):
        asyncio.run(capture_checkout(project.scratch / name, locate(project.root), SETTINGS))
