"""The build stage of an attempt: the builder changes files in a worktree, and they are saved however it ends."""

from dataclasses import dataclass, field
from functools import partial

from depute.config import FILE_NAME
from depute.errors import ThreadFailed
from depute.pipeline import briefs, new_project
from depute.pipeline.attempt import Attempt
from depute.pipeline.state import events
from depute.pipeline.state.check_result import Objection
from depute.pipeline.state.role_results import Handoff
from depute.pipeline.tasks import left_out
from depute.runtime.threads.spec import Expected, ThreadSpec
from depute.text import listed, one_line
from depute.workspace import leaks
from depute.workspace.branches.branch import Snapshot
from depute.workspace.branches.left_out import LeftOut, lay_out, save
from depute.workspace.git import readable
from depute.workspace.leaks import Leak
from depute.workspace.worktrees.worktree import Worktree

MOST_REPLANS = 3


@dataclass(frozen=True)
class _Built:
    """The stored result of a builder's run: its saved files, and its handoff or the reason that it gave none."""

    snapshot: Snapshot
    handoff: Handoff | None
    failure: str = ""
    unsaved: tuple[str, ...] = ()
    """Paths that git refused to add."""
    left_out: LeftOut = field(default_factory=LeftOut)
    leaks: tuple[Leak, ...] = ()


async def build(attempt: Attempt) -> Snapshot | Objection:
    work = attempt.work
    if submitted := attempt.task_state.submitted:
        return await _take(attempt, submitted)
    async with attempt.stage("builder"):
        built = await work.step("builder", _Built, partial(_run_builder, attempt))
        ref = work.branch.saved_ref(attempt.name)
        await attempt.record(events.AttemptSaved, snapshot=built.snapshot, ref=ref, handoff=built.handoff)
        await left_out.record(attempt, built.left_out)
        work.pool.release(attempt.scope.key)
    return await _objection_to(attempt, built) or built.snapshot


async def _take(attempt: Attempt, submitted: Snapshot) -> Snapshot | Objection:
    """Take a person's own fix as the attempt's change, without running a builder."""
    branch = attempt.work.branch
    changed = await branch.changed_paths(submitted.base, submitted.commit)
    if attempt.work.request.is_bare(submitted.base) and FILE_NAME not in changed:
        submitted = await _with_settings(attempt, submitted)
    handoff = Handoff(what=f"{attempt.task.title}, finished by hand.", why=" ".join(attempt.task_state.hints[-1:]))
    await attempt.record(events.AttemptSaved, snapshot=submitted, ref=branch.saved_ref(attempt.name), handoff=handoff)
    await left_out.record_for_submitted(attempt, changed)
    return await _markers_in(attempt, submitted, changed) or submitted


async def _run_builder(attempt: Attempt) -> _Built:
    work, base = attempt.work, attempt.state.base
    async with work.pool.borrow("agent", base, owner=attempt.scope.key) as worktree:
        fresh, carried = worktree.owner is None, await left_out.carried(attempt)
        if fresh:
            await _lay_out(attempt, worktree, carried)
        worktree.watch()
        handoff, failure = None, ""
        try:
            handoff = _reverted(attempt) or await _ask_builder(attempt, worktree, fresh)
        except ThreadFailed as error:
            failure = str(error)
        finally:
            intended = partial(left_out.intended, attempt, carried)
            snapshot, rest = await save(work.branch, attempt.name, worktree, base, intended)
    if work.request.is_bare(base):
        snapshot = await _with_settings(attempt, snapshot)
    return _Built(snapshot, handoff, failure, tuple(map(readable, worktree.refused)), rest, tuple(worktree.leaks))


async def _with_settings(attempt: Attempt, scaffolding: Snapshot) -> Snapshot:
    """Add the plan's checks to depute.toml in the change that sets up a new project."""
    branch, plan = attempt.work.branch, attempt.work.progress.plan
    assert plan
    settings = new_project.settings_text(await branch.read(scaffolding.base, FILE_NAME) or "", plan)
    amended = await branch.amended(scaffolding, [], {FILE_NAME: settings} if settings else {})
    return await branch.save_tree(attempt.name, amended.tree, scaffolding.base)


async def _lay_out(attempt: Attempt, worktree: Worktree, carried: str | None) -> None:
    """Put the task's latest saved files on top of this attempt's base."""
    if conflicts := [path for change in await _to_start_from(attempt) for path in await worktree.apply(change)]:
        await attempt.record(events.ConflictsFound, paths=list(map(readable, dict.fromkeys(conflicts))))
    await worktree.prepare(lazily=carried is None)
    await lay_out(worktree, carried)
    worktree.assign(attempt.scope.key)


async def _to_start_from(attempt: Attempt) -> list[str]:
    branch, history = attempt.work.branch, attempt.task_state
    for number in range(attempt.number, history.built_from, -1):
        if saved := await branch.git.resolve(branch.saved_ref(Attempt(attempt.work, attempt.task, number).name)):
            return [saved]
    if history.retiring:
        return [await branch.inverse(commit) for commit in reversed(history.commits)]
    return [await branch.squashed(history.resolves.head, history.resolves.base)] if history.resolves else []


def _reverted(attempt: Attempt) -> Handoff | None:
    """The handoff of a removal that git has reverted cleanly. None if a builder is needed."""
    if not attempt.task_state.retiring or attempt.earlier or attempt.state.conflicts:
        return None
    assert attempt.task_state.redo
    what = f"Reverts {', '.join(commit[:12] for commit in attempt.task_state.commits)}."
    return Handoff(what=what, why=" ".join(attempt.task_state.redo.reasons))


async def _ask_builder(attempt: Attempt, worktree: Worktree, fresh: bool) -> Handoff:
    spec = ThreadSpec("builder", worktree.shell(), attempt.label, attempt.task.id, Expected(Handoff))
    last = next((each.snapshot for each in reversed(attempt.earlier) if each.snapshot), None)
    brief = briefs.for_builder(attempt, await attempt.work.branch.diff(last) if last and last.patch else "")
    return Handoff.model_validate(await attempt.work.run_thread(spec, brief, in_new_folder=fresh))


async def _objection_to(attempt: Attempt, built: _Built) -> Objection | None:
    if built.leaks:
        return Objection("builder", f"the change holds a secret, in {leaks.described(built.leaks)}", leaks.ADVICE)
    if built.handoff is None:
        return Objection("silent", f"the builder gave no result: {built.failure}")
    if built.unsaved:
        return Objection("builder", f"git cannot add {listed(built.unsaved)}, so that was not saved")
    if reason := built.handoff.replan:
        if attempt.work.progress.replans < MOST_REPLANS:
            return Objection("replan", f"the builder asks for a new plan: {one_line(reason, 200)}", reason)
        return Objection("builder", f"the plan has been amended {MOST_REPLANS} times and now stands", reason)
    conflicted = [path for each in [*attempt.earlier, attempt.state] for path in each.conflicts]
    return await _markers_in(attempt, built.snapshot, conflicted) or left_out.objection(attempt)


async def _markers_in(attempt: Attempt, change: Snapshot, paths: list[str]) -> Objection | None:
    if paths and (marked := await attempt.work.branch.with_conflict_markers(change, paths)):
        return Objection("builder", f"conflict markers are left in {', '.join(marked)}")
    return None
