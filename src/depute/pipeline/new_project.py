"""A work that starts in an empty folder. Its plan defines the checks, and its first task sets up the project."""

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

_ALLOWED_FILES = (config.FILE_NAME, ".git", ".gitignore", ".depute", ".claude", ".DS_Store", "LICENSE")
_NOTE_SUFFIXES = (".md", ".txt")


@asynccontextmanager
async def repository(folder: Path) -> AsyncIterator[Location]:
    """Make a repository whose first commit holds the folder's settings and notes. Undo that if the work is refused."""
    git, existed = Git(folder), (folder / ".git").exists()
    present = [
        path for path in folder.iterdir() if path.name not in _ALLOWED_FILES and path.suffix not in _NOTE_SUFFIXES
    ]
    if others := sorted(path.name for path in present):
        raise UsageError(f"--new needs an empty folder, and this one has {listed(others)}. Leave out --new.")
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


def with_earlier_checks(plan: Plan, earlier: Plan) -> Plan:
    """An amended plan that keeps the earlier plan's setup and checks. An amendment may only add checks."""
    return plan.model_copy(update={"setup": plan.setup or earlier.setup, "checks": plan.checks | earlier.checks})


def with_scaffolding_first(plan: Plan) -> Plan:
    """The plan with every task depending on the first, which sets up the project."""
    first = graph.in_order(plan.tasks)[0]
    tasks = [
        task if task.depends_on or task is first else task.model_copy(update={"depends_on": [first.id]})
        for task in plan.tasks
    ]
    return plan.model_copy(update={"tasks": tasks})


def with_plan_checks(settings: Settings, plan: Plan) -> Settings:
    """The settings with the plan's checks and setup added. Where the user has set one, the user's stays."""
    workspace = settings.workspace.model_copy(update={"setup": settings.workspace.setup or plan.setup or None})
    return settings.model_copy(update={"checks": plan.checks | settings.checks, "workspace": workspace})


def settings_text(source: str, plan: Plan) -> str:
    """The text of depute.toml with the plan's checks and setup added."""
    document = tomlkit.parse(source.removeprefix("\ufeff"))
    for name, check in plan.checks.items():
        table = tomlkit.inline_table()
        table.update(check.model_dump(exclude_defaults=True))
        document.setdefault("checks", {}).setdefault(name, table if len(table) > 1 else check.run)
    if plan.setup:
        document.setdefault("workspace", {}).setdefault("setup", plan.setup)
    return tomlkit.dumps(document)
