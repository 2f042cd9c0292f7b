"""Input past a limit is refused at once, and harms nothing else."""

import asyncio
import os

import pytest

from depute import config
from depute.agents.catalog import Catalog
from depute.errors import UsageError
from depute.workspace.branches.branch import Branch, Snapshot
from depute.workspace.git import Git

from support.agents import agent
from support.engines import is_running, long_sleep
from support.project import wait_for

ALIASES = "a: &0 [x, x]\n" + "".join(f"k{n}: &{n + 1} [*{n}, *{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("fields", "words"),
    [(f"description: {'[' * 50_000}\n", "32 deep"), (ALIASES, "its aliases"), ("x" * 900_000, "over the limit")],
    ids=["nesting", "aliases", "size"],
)
def test_an_agent_file_past_a_limit_is_refused_alone(project, fields, words):
    project.write(agent("good") | {".claude/agents/bad.md": f"---\nname: bad\n{fields}---\nHi.\n"})
    catalog = Catalog.of(project.root)
    assert (list(catalog.agents), words in catalog.broken[0].message) == (["good"], True)


def test_agents_are_found_through_linked_folders_that_loop(project):
    project.write({"shared/good.md": "---\nname: good\n---\nHi.\n", ".claude/agents/notes.txt": ""})
    (project.root / ".claude/agents/team").symlink_to("../../shared")
    (project.root / "shared/back").symlink_to("../.claude/agents")
    os.mkfifo(project.root / "shared/pipe.md")
    catalog = Catalog.of(project.root)
    assert (list(catalog.agents), catalog.broken) == (["good"], [])


@pytest.mark.parametrize("source", ["a = " + "[" * 5000, "a = " + "{a = " * 5000, "a." * 50_000 + "a = 1"], ids=len)
def test_settings_that_nest_too_deep_are_refused(source):
    with pytest.raises(UsageError, match=r"depute\.toml:2: this nests"):
        config.parse(f'notify = "[[[ ... {"{" * 100}"\n{source}')


def test_a_git_command_can_be_timed_out_and_cancelled(project, monkeypatch):
    monkeypatch.setattr("depute.workspace.git_process.GRACE_SECONDS", 0)
    sleep, git = long_sleep(), Git(project.root)
    hang = "-c", f"alias.hang=!{sleep}", "hang"

    async def both():
        running = asyncio.create_task(git.try_run(*hang))
        await asyncio.to_thread(wait_for, lambda: is_running(sleep))
        running.cancel()
        await asyncio.wait([running])
        return await git.try_run(*hang, seconds=0.1)

    assert "had not ended" in asyncio.run(both()).complaint
    assert not is_running(sleep)


def test_only_the_start_of_a_large_files_patch_is_read(project):
    project.commit({"old.csv": "".join(f"{number}\n" for number in range(300_000))})
    base = project.git("rev-parse", "HEAD")
    old = (project.root / "old.csv").read_text()
    project.commit({"new.csv": "1,2\n" * 1_000_000, "old.csv": f"{old}ONE-MORE\n", "z.py": "SMALL\n"})

    diff = asyncio.run(Branch(Git(project.root), "WORK-01").diff(Snapshot(base, "HEAD", "", "")))

    assert len(diff) < 110_000
    assert all(words in diff for words in ("+SMALL", "+ONE-MORE", "+1,2", "because the file is large"))
