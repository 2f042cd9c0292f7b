"""Worktrees of a test's project, without a run around them."""

import asyncio

from depute import config
from depute.workspace.location import locate
from depute.workspace.worktrees.pool import Pool


def pool_of(project, settings="", run="WORK-01"):
    return Pool(locate(project.root), run, config.parse(settings))


def visit(pool, command="true", *, use="agent", commit="main", owner=None):
    """Run a command, which must succeed, in a prepared worktree. Returns the worktree and the command's output."""

    async def visiting():
        async with pool.borrow(use, commit, owner) as worktree:
            await worktree.prepare()
            assert worktree.setup_failure is None, worktree.setup_failure
            worktree.assign(owner)
            with worktree.shell() as shell:
                done = await shell.run(command, 60)
            assert done.ok, done.output
            return worktree, done.output.strip()

    return asyncio.run(visiting())


def output(pool, command, **options):
    return visit(pool, command, **options)[1]


def captured(pool, command):
    """The tree of a worktree after the command."""
    return asyncio.run(visit(pool, command)[0].capture())


def add_submodule(project):
    """`lib`, which holds `library.txt`. Returns its origin."""
    origin = project.scratch / "library"
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("init", "--quiet", str(origin))
    (origin / "library.txt").write_text("library\n")
    project.git("-C", str(origin), "add", ".")
    project.git("-C", str(origin), "commit", "--quiet", "--message=Start")
    project.git("submodule", "add", "--quiet", str(origin), "lib")
    project.commit({})
    return origin
