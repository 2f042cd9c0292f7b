"""The guard on old tests: a builder may not edit away a test that fails on its code, unless a ruling allows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from depute.errors import ThreadFailed, UsageError
from depute.journal.records import Question
from depute.pipeline import briefs, step_inputs
from depute.pipeline.attempt import Attempt
from depute.pipeline.checks import guarded_files
from depute.pipeline.proof.prover import may_be_tests
from depute.pipeline.state import events
from depute.pipeline.state.check_result import SHOWN_OUTPUT, CheckResult, Objection, objection_in
from depute.pipeline.state.role_results import RulingPlan
from depute.pipeline.tasks.old_tests import OldTests
from depute.runtime.threads.spec import Expected
from depute.text import clip, listed, one_line
from depute.workspace.branches.branch import Snapshot
from depute.workspace.git import readable

ALLOW = "Allow it: the task needs this change"
REFUSE = "Refuse it, and send the builder back"

MOST_NAMES = 100
"""The most failing tests that one ruling has to name."""


@dataclass(frozen=True)
class Ruling:
    """A person's or the planner's decision on an edit that makes old tests pass."""

    allowed: bool
    by: str
    reason: str
    """What the builder is told if the edit is refused."""
    tests: list[str] | None = None
    """The failing tests that the ruling was about."""


@dataclass(frozen=True)
class _Suspicion:
    """Edited files without which the checks would fail, with the objection that says so."""

    paths: list[str]
    objection: Objection
    tests: Sequence[str] = ()
    """The old tests that fail on the new code, if the runner names them."""


async def guard(attempt: Attempt, change: Snapshot, results: list[CheckResult]) -> Objection | None:
    """Object if a change passes its checks only by editing old tests. Flag allowed edits for the verifier."""
    work = attempt.work
    if work.request.is_bare(change.base):
        return None
    old = await OldTests.of(work, change, [*attempt.task.verify, *work.user_commands])
    for without in await old.edited_into_passing():
        summary = f"the user's own `{without.name}` passes only with an edit of {_shown([e.path for e in old.edits])}"
        return Objection("weakened", summary, f"Put that back, and mend the code. As it was: {without.report()}")
    flags = [edit.describe() for edit in old.edits if not edit.only_adds_tests]
    flags += [f"tests were removed or skipped: {listed(each.lost, 10)}" for each in results if each.lost]
    if suspicion := await _suspicion(attempt, old, results):
        objection = suspicion.objection
        if objection.kind != "weakened":
            return objection
        ruling = await _ruling(attempt, change, suspicion)
        if not ruling.allowed:
            return Objection("weakened", objection.summary, f"{ruling.reason}\n\n{objection.detail}")
        outdated = f" It outdates {listed(suspicion.tests, 10)}" if suspicion.tests else ""
        allowed = f"the checks pass only with the change to {_shown(suspicion.paths)}, which {ruling.by} allowed"
        flags.append(f"{allowed}.{outdated}" if outdated else allowed)
    if flags or attempt.state.flags:
        await attempt.record(events.AttemptFlagged, flags=flags, lost=[name for each in results for name in each.lost])
    return None


async def _suspicion(attempt: Attempt, old: OldTests, results: list[CheckResult]) -> _Suspicion | None:
    work, change, redo = attempt.work, old.change, attempt.task_state.redo
    has_lost = any(result.lost for result in results)
    if old.edits or (has_lost and old.added):
        # A revision may change the tests that the task itself added earlier.
        old = await old.from_the_start(redo.files if redo else ())
        restored = await old.restored()
        is_harmless = all(edit.only_adds_tests for edit in old.edits) and not has_lost
        for slow in [False] if is_harmless else [False, True]:
            results = await work.checker.run_all(restored, attempt.task.verify, slow=slow)
            if worse := [result for result in results if await _is_worse(attempt, old, result, slow)]:
                return await _suspicion_from(attempt, old, worse, slow)
    if (lost := [name for result in results for name in result.lost]) and not redo:
        # No edit of a test or a setting explains the lost tests, so every changed file is suspect.
        paths = await work.branch.changed_paths(change.base, change.commit)
        return _Suspicion(paths, Objection("weakened", f"tests no longer run: {listed(lost)}", "\n".join(lost[:100])))
    return None


async def _is_worse(attempt: Attempt, old: OldTests, without: CheckResult, slow: bool) -> bool:
    """Whether a check does worse without the edits than with them."""
    if without.own:
        return old.fails_an_old_test(without)
    # Some runners count no tests when the old ones fail to load, so an empty run alone is not accepted.
    if without.ok or (without.is_empty and without.red_before):
        return False
    if not may_be_tests(without) and all(guarded_files.lists(attempt.files, edit.path) for edit in old.edits):
        return False  # The plan lists these files, and it may change a linter's settings.
    if without.blocks_landing:
        return True
    # The check failed before the task too, so see whether the edit is what removed the failure.
    survey = await attempt.work.checker.run_all(old.change, [], slow=slow)
    with_them = next((each for each in survey if each.name == without.name), without)
    return with_them.ok or bool(without.tests and with_them.tests and without.tests.failures_beyond(with_them.tests))


async def _suspicion_from(attempt: Attempt, old: OldTests, worse: list[CheckResult], slow: bool) -> _Suspicion:
    paths = [edit.path for edit in old.edits] or old.added
    with_them = await attempt.work.checker.run_all(old.change, [], slow=slow)
    # The slow checks have not yet run with the edits. If they fail even so, no ruling is needed.
    if red := objection_in(with_them):
        return _Suspicion(paths, red)
    anyway = {name for each in with_them if each.tests for name in each.tests.failures}
    failures = [name for each in worse if each.tests for name in each.tests.failures if name not in anyway]
    tests = list(dict.fromkeys(map(_own_name, failures)))[:MOST_NAMES]
    summary = f'the check "{worse[0].name}" passes only with its edit of {_shown(paths)}'
    summary += f": as it was, {listed(tests)} failed on the new code" if tests else ""
    return _Suspicion(paths, Objection("weakened", summary, f"Without that edit: {worse[0].report()}"), tests)


def _own_name(failure: str) -> str:
    """A test's name without its file, its class or its parameters."""
    return re.sub(r"^(\w+) \(.*", r"\1", re.sub(r"\[.*\]$", "", failure).rpartition("::")[2])


async def _ruling(attempt: Attempt, change: Snapshot, suspicion: _Suspicion) -> Ruling:
    """Get a ruling on the edit. It is stored by task and diff, and asked for again only if other tests fail."""
    work = attempt.work
    diff = await work.branch.diff(change, suspicion.paths)
    rule = partial(_ask_planner if work.auto else _ask_person, attempt, change, suspicion, diff)
    inputs = (step_inputs.of_task(attempt.task), attempt.task_state.attempts_before_retry, diff)
    ruling = await work.cached("ruling", Ruling, rule, *inputs)
    if ruling.tests is None or set(suspicion.tests) <= set(ruling.tests):
        return ruling
    return await work.cached("ruling", Ruling, rule, *inputs, sorted(suspicion.tests))


async def _ask_person(attempt: Attempt, _: Snapshot, suspicion: _Suspicion, diff: str) -> Ruling:
    objection = suspicion.objection
    tests = "".join(f"\n- {one_line(name, 200)}" for name in suspicion.tests)
    summary = f"In {attempt.label}, {objection.summary}. Does the task need that?{tests}\n\n{clip(diff, SHOWN_OUTPUT)}"
    paths = list(map(readable, suspicion.paths))
    question = Question(
        "decision",
        summary,
        [ALLOW, REFUSE],
        task=attempt.task.id,
        paths=paths,
        detail=objection.gist,
        takes_note=[REFUSE],
        approval=ALLOW,
    )
    answer = await attempt.work.ask(question)
    refusal = f"The user refused the edit. {answer.hint(question)}".strip()
    return Ruling(answer.option(question) == ALLOW, "the user", refusal, list(suspicion.tests))


async def _ask_planner(attempt: Attempt, change: Snapshot, suspicion: _Suspicion, diff: str) -> Ruling:
    """Have the planner rule. The edit is allowed only if the planner names each test or file that it outdates."""
    paths = list(map(readable, suspicion.paths))
    unlisted = [path for path in paths if not guarded_files.lists(attempt.files, path)]
    names = list(suspicion.tests) or ([] if unlisted else paths)
    brief = briefs.for_ruling(attempt, unlisted, names, suspicion.objection, diff)
    try:
        attempt.work.run.resources.probe(["planner"])  # Under --quick, the planner's engine has not been probed yet.
        plan = await attempt.work.run_role(
            "planner", brief, Expected(RulingPlan), change.commit, attempt.task.id, attempt.label
        )
    except (ThreadFailed, UsageError) as failure:
        return Ruling(allowed=False, by="nobody", reason=f"The planner gave no ruling on the edit: {failure}.")
    files = [name for task in plan.tasks if task.id == attempt.task.id for name in task.files]
    said = "\n".join([*plan.outdated, plan.design if unlisted else ""])
    is_named = all(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", said) for name in names)
    allowed = is_named and all(guarded_files.lists(files, path) for path in unlisted)
    refusal = f"The planner did not allow the edit: {one_line(plan.design, 2000)}"
    return Ruling(allowed, "the planner", refusal, list(suspicion.tests))


def _shown(paths: Sequence[str]) -> str:
    return listed(list(map(readable, paths)))
