"""A work that starts in an empty folder. Its plan brings the checks, and its first task the files that they need."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import tomlkit

from depute import config
from depute.config import Settings
from depute.errors import UsageError
from depute.pipeline.state import graph
from depute.pipeline.state.role_results import Plan
from depute.text import listed
from depute.workspace import consent
from depute.workspace.git import Git, GitError
from depute.workspace.location import Location, locate

_WELCOME = (config.FILE_NAME, ".git", ".gitignore", ".depute", ".claude", ".DS_Store", "LICENSE")
_NOTES = (".md", ".txt")


@asynccontextmanager
async def repository(folder: Path) -> AsyncIterator[Location]:
    """A repository whose first commit holds the folder's settings and notes. If the work is refused, it is undone."""
    git, existed = Git(folder), (folder / ".git").exists()
    present = [path for path in folder.iterdir() if path.name not in _WELCOME and path.suffix not in _NOTES]
    if strangers := sorted(path.name for path in present):
        raise UsageError(f"--new needs an empty folder, and this one has {listed(strangers)}. Leave out --new.")
    before = locate(folder)
    has_commit = existed and await git.resolve("HEAD")
    try:
        await git("init", "--quiet")
        if not has_commit:
            await _first_commit(git)
        consent.carry_over(before, made := locate(folder))
        yield made
    except UsageError:
        if not existed:
            shutil.rmtree(folder / ".git")
        elif not has_commit:
            await git("update-ref", "-d", "HEAD")
        raise


async def _first_commit(git: Git) -> None:
    await git("add", "--all", "--", ".", ":!.DS_Store")
    try:
        await git(
            "-c", "user.useConfigOnly=true", "commit", "--quiet", "--allow-empty", "--message", "Start the project"
        )
    except GitError as error:
        raise UsageError(f"git could not make the first commit. {error}") from None


def founded(plan: Plan, earlier: Plan | None) -> Plan:
    """With every task after the first, which is the scaffolding. An amendment may only add to the checks."""
    if earlier:
        return plan.model_copy(update={"setup": plan.setup or earlier.setup, "checks": plan.checks | earlier.checks})
    first = graph.in_order(plan.tasks)[0]
    tasks = [
        task if task.depends_on or task is first else task.model_copy(update={"depends_on": [first.id]})
        for task in plan.tasks
    ]
    return plan.model_copy(update={"tasks": tasks})


def settled(settings: Settings, plan: Plan) -> Settings:
    """What the user has set stands."""
    workspace = settings.workspace.model_copy(update={"setup": settings.workspace.setup or plan.setup or None})
    return settings.model_copy(update={"checks": plan.checks | settings.checks, "workspace": workspace})


def written(source: str, plan: Plan) -> str:
    """depute.toml with the plan's checks and setup added."""
    document = tomlkit.parse(source.removeprefix("\ufeff"))
    for name, check in plan.checks.items():
        table = tomlkit.inline_table()
        table.update(check.model_dump(exclude_defaults=True))
        document.setdefault("checks", {}).setdefault(name, table if len(table) > 1 else check.run)
    if plan.setup:
        document.setdefault("workspace", {}).setdefault("setup", plan.setup)
    return tomlkit.dumps(document)
