"""Turns an attempt's change into a commit, through the user's hooks. The branch is not moved here."""

import re
import textwrap

from depute.config import Check
from depute.errors import Paused
from depute.forges import markup
from depute.journal.scope import Scope, digest
from depute.pipeline import standing
from depute.pipeline.attempt import Attempt
from depute.pipeline.evidence import trailers
from depute.pipeline.evidence.trailers import Command, Record, Share
from depute.pipeline.state.check_result import SHOWN_OUTPUT, Before, CheckResult, Objection, is_evidence
from depute.pipeline.state.events import BaseConflicts
from depute.text import clip, fenced, one_line
from depute.workspace.branches.branch import Snapshot
from depute.workspace.git import readable
from depute.workspace.processes.shell import Completed
from depute.workspace.worktrees.commit import commit_staged, refusal_of_nothing, refused_for
from depute.workspace.worktrees.worktree import Worktree


async def propose(attempt: Attempt, change: Snapshot, parent: str) -> Snapshot | Objection:
    branch, conflict = attempt.work.branch, attempt.task_state.resolves
    async with attempt.work.checker.runner.worktree(parent) as worktree:
        if objection := await (
            _stage_merge(worktree, change, parent, conflict) if conflict else _stage(worktree, change)
        ):
            return objection
        if not (conflict or attempt.must_commit) and await worktree.git.succeeds("diff", "--cached", "--quiet"):
            return Snapshot(parent, parent, await branch.tree(parent), patch="")
        committed = await _commit(worktree, message_for(attempt))
        if not committed.ok:
            await _pause_if_the_hook_is_broken(attempt, worktree, committed.output)
            return Objection("hook", "a commit hook refused it", fenced(clip(committed.output, SHOWN_OUTPUT)))
        commit, tree = (await worktree.git("rev-parse", "HEAD", "HEAD^{tree}")).split()
    return await branch.save(f"{attempt.name}-commit", commit, tree, conflict.base if conflict else parent)


async def _stage(worktree: Worktree, change: Snapshot) -> Objection | None:
    if change.patch and (conflicts := await worktree.apply(change.commit)):
        paths = ", ".join(map(readable, conflicts))
        return Objection("conflict", f"it conflicts with work that landed meanwhile, in {paths}")
    return None


async def _stage_merge(worktree: Worktree, change: Snapshot, parent: str, conflict: BaseConflicts) -> Objection | None:
    """Stage a change that holds the whole work on its new base. It lands as a merge, so no pushed commit changes."""
    if parent != conflict.head:
        return Objection("stale", "the branch has moved since the conflict was found")
    await worktree.git("merge", "--no-commit", "--no-ff", "--no-verify-signatures", "--strategy=ours", conflict.base)
    await worktree.git("read-tree", "--reset", "-u", change.tree)
    return None


async def _commit(worktree: Worktree, message: str) -> Completed:
    committed = await commit_staged(worktree, message)
    if not committed.ok and (rewritten := await worktree.git.paths("diff", "--name-only")):
        await worktree.capture(only_to_compare=True)
        if found := [leak for leak in worktree.leaks if leak.path in rewritten]:
            return refused_for(found)
        # A formatting hook rewrites files and then fails. Stage what it wrote, and commit again.
        await worktree.git("add", "--update")
        committed = await commit_staged(worktree, message)
    if not committed.ok and "failed to write commit object" in committed.output:
        raise Paused(f"git could not sign or write a commit: {one_line(committed.output, 300)}. The work is saved.")
    return committed


async def _pause_if_the_hook_is_broken(attempt: Attempt, worktree: Worktree, refusal: str) -> None:
    """Pause if the hook refuses even an empty change, since it would use up every attempt of every task.

    The work pauses only once for this, because mending the hook may be what the work is for.
    """
    if not refusal.strip() or await refusal_of_nothing(worktree) != refusal:
        return
    with Scope.fixed("broken hook", refusal).entered():
        if await attempt.work.once("pause"):
            raise Paused(
                f"Your pre-commit hook fails in the same words with no change at all: {one_line(refusal, 300)}\n"
                "Mend it, or have `setup` install what it needs. If you resume without, its words go to the builders."
            )


LONGEST_PARAGRAPH = 1500
LONGEST_CRITERION = 500


def message_for(attempt: Attempt) -> str:
    task, handoff = attempt.task, attempt.state.handoff
    assert handoff, "only an attempt with a result gets as far as a commit"
    subject = _harmless(one_line(handoff.subject or task.title, 100))
    body = [_paragraph(text) for text in (handoff.what, handoff.why) if text]
    words = "\n\n".join([subject, *body])
    words = markup.safe_message(words) if attempt.work.request.issue else words
    return f"{words}\n\n{trailers.written(_record(attempt))}\n"


def _record(attempt: Attempt) -> Record:
    work = attempt.work
    texts = work.requirement.texts
    if work.request.issue and work.request.has_no_planner and not work.progress.amended:
        # The one criterion is the issue's whole text, which is too long for a trailer.
        texts = dict.fromkeys(texts, work.issue.title)
    green: dict[str, CheckResult] = {}
    checks = attempt.state.checks if is_evidence(attempt.state.checks) else []
    for result in checks:
        # A slow check may not run on this very commit, so it is left out.
        if result.is_green and not work.checker.is_slow(result):
            green.setdefault(result.command, result)
    return Record(
        work=work.id,
        token=digest(work.id, work.journal.run(work.id).created)[:8],
        revision=work.revision,
        task=attempt.task.id,
        criteria={name: one_line(texts.get(name, ""), LONGEST_CRITERION) for name in attempt.task.criteria},
        commands=[
            Command(work.checker.declared(command) or Check(run=command), result.own, result.before)
            for command, result in green.items()
        ]
        + _slow_proofs(attempt),
        setup=work.settings.workspace.setup or "",
        shares={
            name: Share(each.standing, each.tests, _awaited(attempt, name))
            for name, each in attempt.state.standings.items()
        },
        required=list(texts),
    )


def _slow_proofs(attempt: Attempt) -> list[Command]:
    """The slow checks that the proof rests on. Without them, `depute verify` would have nothing to run."""
    proof, checks = attempt.state.proof, attempt.work.settings.checks.values()
    if proof is None:
        return []
    used = [command for command, state in proof.controls.items() if state == "failed"] + proof.change.commands
    slow = [check for check in checks if check.when == "land" and check.run not in attempt.task.verify]
    return [
        Command(check, False, Before(proof.controls.get(check.run, "unknown")), after="unknown")
        for check in slow
        if check.run in used
    ]


def _awaited(attempt: Attempt, criterion: str) -> list[str]:
    others = standing.serving(attempt.work.progress).get(criterion, [])
    return [each.task.id for each in others if each.state != "done" and each.task.id != attempt.task.id]


def _paragraph(text: str) -> str:
    lines = textwrap.wrap(one_line(text, LONGEST_PARAGRAPH), 72, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(_harmless, lines))


def _harmless(line: str) -> str:
    """Quote a model's line if git could take it for a trailer or a divider, which would hide the real trailers."""
    return f"> {line}" if re.match(r"(?i)depute-|(\S+ )?---", line) else line
