"""An edit to tests or checks that the plan did not list can't be what makes a task pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from depute.errors import ThreadFailed
from depute.journal.records import Question
from depute.pipeline import briefs, events
from depute.pipeline.attempt import Attempt
from depute.pipeline.check_result import SHOWN_OUTPUT, CheckResult, Objection, objection_in
from depute.pipeline.checking import guarded
from depute.pipeline.checking.guarded import Edit
from depute.pipeline.results import Plan
from depute.runtime.results import Expected
from depute.text import clip, listed, one_line
from depute.workspace.branch import Snapshot
from depute.workspace.git import readable

ALLOW = "Allow it: the task needs this change"
REFUSE = "Refuse it, and send the builder back"

_Suspicion = tuple[list[str], Objection]
"""The unlisted files on which a pass depends, and how that shows."""


@dataclass(frozen=True)
class Ruling:
    allowed: bool
    by: str
    reason: str
    """What the builder is told if it is refused."""


async def guard(attempt: Attempt, change: Snapshot, results: list[CheckResult]) -> Objection | None:
    """For a change that has passed its checks. What it may keep of such edits is flagged for the verifier."""
    work, task = attempt.work, attempt.task
    if work.request.is_bare(change.base):
        return None
    checks = [check.run for check in work.run.settings.checks.values()]
    edits = await guarded.edits(work.branch, change, checks, task.verify)
    flags = [edit.describe() for edit in edits if not edit.only_adds_tests]
    flags += [f"tests were removed or skipped: {listed(each.lost, 10)}" for each in results if each.lost]
    if attempt.follows_a_plan and (suspicion := await _suspicion(attempt, change, edits, results)):
        paths, objection = suspicion
        if objection.kind != "weakened":
            return objection
        ruling = await _ruling(attempt, change, paths, objection)
        if not ruling.allowed:
            return Objection("weakened", objection.summary, f"{ruling.reason}\n\n{objection.detail}")
        flags.append(f"the checks pass only with the change to {listed(paths)}, which {ruling.by} allowed")
    if flags or attempt.progress.flags:
        await attempt.record(events.AttemptFlagged, flags=flags, lost=[name for each in results for name in each.lost])
    return None


async def _suspicion(
    attempt: Attempt, change: Snapshot, edits: list[Edit], results: list[CheckResult]
) -> _Suspicion | None:
    work, task = attempt.work, attempt.task
    if unlisted := [edit for edit in edits if not guarded.lists(attempt.files, edit.path)]:
        undone = await guarded.undone(work.branch, change, unlisted)
        harmless = all(edit.only_adds_tests for edit in unlisted) and not any(result.lost for result in results)
        for slow in [False] if harmless else [False, True]:
            results = await work.checker.survey(undone, task.verify, slow=slow)
            for result in results:
                if await _is_worse(attempt, change, result, unlisted, slow):
                    return await _accusation(attempt, change, [edit.path for edit in unlisted], result, slow)
    lost = [name for result in results for name in result.lost]
    if lost and len(unlisted) == len(edits):  # No guarded file accounts for them, so any file may.
        changed = await work.branch.changed_paths(change.base, change.commit)
        if paths := [path for path in changed if not guarded.lists(attempt.files, path)]:
            return paths, Objection("weakened", f"tests no longer run: {listed(lost)}", "\n".join(lost[:100]))
    return None


async def _accusation(
    attempt: Attempt, change: Snapshot, paths: list[str], without: CheckResult, slow: bool
) -> _Suspicion:
    # The slow checks have yet to run with the edits. If they fail then too, there is nothing to rule on.
    if slow and (red := objection_in(await attempt.work.checker.survey(change, [], slow=True))):
        return paths, red
    summary = f'the check "{without.name}" passes only with its edit of {_shown(paths)}, which the plan does not list'
    return paths, Objection("weakened", summary, f"Without that edit: {without.report()}")


async def _is_worse(attempt: Attempt, change: Snapshot, without: CheckResult, undone: list[Edit], slow: bool) -> bool:
    """Whether a check does worse without the edits than with them."""
    # Some runners count no test at all when the old ones can't be loaded, so that alone is no excuse.
    if without.ok or (without.is_empty and (without.own or without.red_before)):
        return False
    if without.own:
        return not any(edit.adds_a_test_named_in(without.command) for edit in undone)
    if without.objects:
        return True
    # It was red before the task too, so the edit may be how the task got rid of that.
    with_them = next(
        (r for r in await attempt.work.checker.survey(change, [], slow=slow) if r.name == without.name), without
    )
    return with_them.ok or bool(without.tests and with_them.tests and without.tests.failures_beyond(with_them.tests))


async def _ruling(attempt: Attempt, change: Snapshot, paths: list[str], objection: Objection) -> Ruling:
    """Settled once for a task and a diff, however often a builder submits it."""
    work = attempt.work
    diff = await work.branch.diff(change, paths)
    judge = _ask_planner if work.run.auto else _ask_person
    rule = partial(judge, attempt, change, paths, objection, diff)
    return await work.run.cached("ruling", Ruling, rule, attempt.task, attempt.history.forgiven, diff)


async def _ask_person(attempt: Attempt, _: Snapshot, paths: list[str], objection: Objection, diff: str) -> Ruling:
    summary = f"In {attempt.label}, {objection.summary}. Does the task need that?\n\n{clip(diff, SHOWN_OUTPUT)}"
    subject = {"paths": list(map(readable, paths)), "detail": objection.gist, "takes_note": [REFUSE], "approval": ALLOW}
    question = Question("decision", summary, [ALLOW, REFUSE], task=attempt.task.id, subject=subject)
    answer = await attempt.work.run.ask(question)
    refusal = f"The user refused the edit. {answer.hint(question)}".strip()
    return Ruling(allowed=answer.option(question) == ALLOW, by="the user", reason=refusal)


async def _ask_planner(attempt: Attempt, change: Snapshot, paths: list[str], objection: Objection, diff: str) -> Ruling:
    brief = briefs.for_ruling(attempt, list(map(readable, paths)), objection, diff)
    try:
        plan = await attempt.work.consult(
            "planner", brief, Expected(Plan), change.commit, attempt.task.id, attempt.label
        )
    except ThreadFailed as failure:
        return Ruling(allowed=False, by="nobody", reason=f"The planner gave no ruling on the edit: {failure}.")
    files = [name for task in plan.tasks if task.id == attempt.task.id for name in task.files]
    allowed = all(guarded.lists(files, path) for path in paths)
    return Ruling(
        allowed=allowed, by="the planner", reason=f"The planner refused the edit: {one_line(plan.design, 2000)}"
    )


def _shown(paths: Sequence[str]) -> str:
    return listed(list(map(readable, paths)))
