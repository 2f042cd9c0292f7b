"""Keeps a work's branch level with its base and its pull request. It only merges, and never rebases."""

import shlex
from typing import Literal

from depute.errors import Paused
from depute.forges.forge import Pull
from depute.pipeline.state import events
from depute.pipeline.state.outcome import Blocked, Next, Outcome
from depute.pipeline.work import Work, lineage_of
from depute.text import one_line
from depute.workspace.branches import lineage
from depute.workspace.git import readable
from depute.workspace.worktrees.commit import commit_staged
from depute.workspace.worktrees.worktree import Worktree

_Level = Literal["level", "merged", "conflicts"]


async def ended_elsewhere(work: Work) -> Outcome | None:
    """The work's outcome if its pull request is no longer open. depute may have merged it just before a crash."""
    return await ending_of(work, await work.remote.forge.pull(work.pull)) if work.progress.delivery.published else None


async def ending_of(work: Work, pull: Pull) -> Outcome | None:
    if pull.state == "merged":
        await work.record(events.PullMerged(commit=pull.merged_commit or pull.head))
        return Next("close")
    if pull.state == "closed":
        return Blocked(f"Pull request #{pull.number} was closed. Reopen it, and resume.", resumable=True)
    return None


async def conflicts_with_base(work: Work) -> bool:
    head, base = await work.branch.tip(), await _base_tip(work)
    if await work.branch.holds(base):
        return False
    async with work.checker.runner.worktree(head) as worktree:
        paths = await _merge(worktree, base)
    return await _note_conflicts(work, head, base, paths)


async def catch_up(work: Work) -> _Level:
    """Merge in what the base branch on the forge has gained, if it does not conflict."""
    subject = f"Merge {work.destination.base_branch} into {work.destination.branch}"
    return await _bring_in(work, await _base_tip(work), subject)


async def as_asked(work: Work) -> _Level:
    """Merge in the commit that `depute sync` named, unless the work stands on it already."""
    asked = work.progress.delivery.sync
    if asked is None or await work.branch.git.is_ancestor(asked.base, work.base):
        return "level"
    return await _bring_in(work, asked.base, f"Merge {asked.name} into {work.branch.name}")


async def _bring_in(work: Work, base: str, subject: str) -> _Level:
    head, is_behind = await work.branch.tip(), not await work.branch.holds(base)
    paths = await merge_in(work, base, subject) if is_behind else []
    if not (paths and work.request.is_on_uncommitted):  # What the two share lies behind such a work's own base.
        await note_base(work, base)
    return "conflicts" if await _note_conflicts(work, head, base, paths) else "merged" if is_behind else "level"


async def _note_conflicts(work: Work, head: str, base: str, paths: list[str]) -> bool:
    if paths:
        await work.branch.share(base)
        await work.record(events.BaseConflicts(head=head, base=base, paths=paths), f"{head} {base}")
    return bool(paths)


async def note_base(work: Work, base_tip: str = "") -> None:
    """Record how much of the base branch the work's branch holds. The work's own diff starts there."""
    base = await work.branch.git("merge-base", await work.branch.tip(), base_tip or await _base_tip(work))
    if base != work.base:
        await work.record(events.CaughtUp(base=base), base)


async def merge_in(work: Work, commit: str, subject: str) -> list[str]:
    """Merge a commit into the work's branch. If there are conflicts, change nothing and return their paths."""
    tip = await work.branch.tip()
    if await work.branch.git.is_ancestor(tip, commit):
        await work.branch.move(tip, commit)
        return []
    async with work.checker.runner.worktree(tip) as worktree:
        if conflicts := await _merge(worktree, commit):
            return conflicts
        committed = await commit_staged(worktree, f"{subject}\n\nDepute-Work: {work.id}\n", work.branch.name)
        if not committed.ok:
            raise Paused(f'git could not commit "{subject}": {one_line(committed.output, 500)}')
        await work.branch.move(tip, await worktree.git("rev-parse", "HEAD"))
    return []


async def _merge(worktree: Worktree, commit: str) -> list[str]:
    merged = await worktree.git.try_run("merge", "--no-commit", "--no-ff", "--no-verify-signatures", commit)
    conflicts = await worktree.git.conflicts()
    if merged.code and not conflicts:
        raise Paused(f"git could not merge {commit[:8]}: {one_line(merged.complaint, 500)}")
    return list(map(readable, conflicts))


async def require_only_its_own(work: Work) -> None:
    """Pause if the pull request would show commits that are not the work's."""
    await _base_tip(work)


async def _base_tip(work: Work) -> str:
    """Fetch the base branch's tip. Pause if the work would bring back commits that were dropped from that branch."""
    name, git = work.destination.base_branch, work.branch.git
    if (tip := await work.remote.fetch(name)) is None:
        raise Paused(f"The branch {name} is gone from the forge. Put it back.")
    if await git.is_ancestor(work.base, tip):
        return tip
    head, own = await work.branch.tip(), lineage_of(work.id, work.request, work.progress)
    if head == work.base and not work.progress.has_begun:
        await work.branch.move(head, tip)
    elif found := await lineage.dropped(git, own, head, tip):
        command = await _removal_command(work, found, tip)
        raise Paused(
            f"{name} has been rewritten on the forge, so the pull request would bring back {found.amount}.\n"
            f"{found.listing}\nTo keep only the work's commits, run `{command}`, and resume."
        )
    await note_base(work, tip)  # The work now starts from the rewritten history.
    return tip


async def _removal_command(work: Work, found: lineage.Foreign, onto: str) -> str:
    """The command that takes the foreign commits off the branch. A person runs it, since depute never force-pushes."""
    git, branch = work.branch.git, work.branch.name
    back = await git("branch", "--show-current")
    steps = [found.removal_command(branch, onto[:12]), f"git switch {shlex.quote(back) if back else '--detach'}"]
    if theirs := await work.remote.tip(work.destination.branch):
        lease, url = f"--force-with-lease={work.destination.branch}:{theirs}", work.remote.forge.address.git_url
        steps.append(shlex.join(["git", "push", lease, url, f"{branch}:{work.destination.branch}"]))
    return " && ".join(steps)
