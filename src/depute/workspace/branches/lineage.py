"""Finds foreign commits: those that merging a work's branch would bring along, though they are not the work's."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from depute.text import count, one_line
from depute.workspace.git import Git, readable

SHOWN_COMMITS = 10


@dataclass(frozen=True)
class Lineage:
    """The facts that tell a work's own commits from others."""

    run: str
    base: str
    """The commit that the work starts from."""
    landed: Collection[str]
    branches: Collection[str]
    """The names that the work's branch has, here and on a forge."""


@dataclass(frozen=True)
class Foreign:
    """Commits on a work's branch that the target lacks, and that are not the work's."""

    lines: list[str]
    """The short name and subject of each, newest first."""
    own: list[str]
    """The work's own commits that the target lacks, oldest first and without merges."""
    newest: str | None
    """The foreign commit whose history has all the other foreign ones and none of the work's, if there is one."""

    @property
    def amount(self) -> str:
        return f"{count(len(self.lines), 'commit')} that {'is' if len(self.lines) == 1 else 'are'} not the work's"

    @property
    def listing(self) -> str:
        more = len(self.lines) - SHOWN_COMMITS
        shown = [*self.lines[:SHOWN_COMMITS], *([f"and {more:,} more"] if more > 0 else [])]
        return "\n".join(f"  {line}" for line in shown)

    def removal_command(self, branch: str, onto: str) -> str:
        """A command that puts only the work's commits on `onto`. It leaves `branch` checked out."""
        onto = shlex.quote(onto)
        if self.newest:
            return f"git rebase --autostash --onto {onto} {self.newest[:12]} {branch}"
        picks = f" && git cherry-pick --allow-empty {' '.join(each[:12] for each in self.own)}" if self.own else ""
        return f"git switch -C {branch} {onto}{picks}"


async def foreign(git: Git, lineage: Lineage, tip: str, target: str) -> Foreign | None:
    """The foreign commits that merging `tip` would bring into `target`, if any.

    They are those behind the work's base, and those of other branches that the work's branch was rebased on or merged
    with. A commit that a person added to the work's branch counts as the work's.
    """
    incoming = await _incoming(git, tip, target)
    built = await _built(git, lineage, incoming, tip, target)
    others = await _other_branches(git, lineage, tip)
    found = await _reached(git, [lineage.base], target) - set(lineage.landed)
    found |= await _reached(git, others, target) - built
    return await _described(git, incoming, found, target)


async def dropped(git: Git, lineage: Lineage, tip: str, target: str) -> Foreign | None:
    """The commits behind the work's base that `target` lacks, as after `target` has been rewritten."""
    found = await _reached(git, [lineage.base], target) - set(lineage.landed)
    return await _described(git, await _incoming(git, tip, target), found, target) if found else None


async def _incoming(git: Git, tip: str, target: str) -> dict[str, list[str]]:
    """The parents of each commit that `target` lacks. No commit comes before its parents."""
    listed = await git("rev-list", "--topo-order", "--reverse", "--parents", tip, f"^{target}", "--")
    return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}


async def _built(git: Git, lineage: Lineage, incoming: dict[str, list[str]], tip: str, target: str) -> set[str]:
    """The commits that depute made for the work, even after a rebase, and all of their descendants."""
    marked = await git("rev-list", "--basic-regexp", f"--grep=^Depute-Work: {lineage.run}$", tip, f"^{target}", "--")
    built = {*lineage.landed, *marked.split()} & incoming.keys()
    for commit, parents in incoming.items():
        if built.intersection(parents):
            built.add(commit)
    return built


async def _other_branches(git: Git, lineage: Lineage, tip: str) -> list[str]:
    listed = await git(
        "for-each-ref", f"--no-contains={tip}", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes"
    )
    own = tuple(f"/{name}" for name in lineage.branches)
    return [line.partition(" ")[0] for line in listed.splitlines() if not line.endswith(own)]


async def _reached(git: Git, commits: Sequence[str], target: str) -> set[str]:
    asked = "".join(f"{name}\n" for name in [*commits, f"^{target}"])
    return set((await git("rev-list", "--ignore-missing", "--stdin", stdin=asked)).split())


async def _described(git: Git, incoming: dict[str, list[str]], found: set[str], target: str) -> Foreign | None:
    commits = [commit for commit in reversed(incoming) if commit in found]
    if not commits:
        return None
    shown = ("--no-walk=unsorted", "--no-commit-header", "--format=%h %s", "--stdin")
    subjects = await git("rev-list", *shown, stdin="\n".join(commits))
    own = [commit for commit, parents in incoming.items() if commit not in found and len(parents) < 2]
    newest = commits[0] if await _reached(git, commits[:1], target) == set(commits) else None
    return Foreign([one_line(readable(line), 100) for line in subjects.split("\n")], own, newest)
