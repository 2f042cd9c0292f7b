"""The baseline: the results of the project's checks before any change, and the warnings that follow from them."""

from collections.abc import Iterator, Sequence

from depute.journal.events import Noted
from depute.journal.records import Question
from depute.journal.scope import Scope
from depute.pipeline.escalation import ABORT
from depute.pipeline.state import events
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.test_counts import Tally
from depute.pipeline.work import Work
from depute.text import listed
from depute.workspace.processes import withheld

AGAIN = "Check again: I have mended it"
GO_ON = "Go on: they are meant to fail for now"

NOT_FOUND = 127

MANY_FAILURES = 3
"""A suite with this many failures and no pass probably lacks a service, even if another check is green."""


async def take(work: Work) -> list[CheckResult]:
    results = await work.checker.baseline(work.base)
    if not all(result.ran for result in results):
        await work.checker.runner.require_setup(work.base)
        results = await work.checker.baseline(work.base)
    proofs = (
        [] if work.request.new else [await work.checker.verify_on(c, work.request.base) for c in work.request.verify]
    )
    scope = Scope.fixed("baseline", [(result.name, result.command, result.ok) for result in results])
    async with work.run.exclusive(scope.key):
        with scope.entered():
            await work.record(events.BaselineTaken(checks=results + proofs))
            for remark in _remarks(results + proofs):
                await work.record(Noted(text=remark))
            if advice := await advice_on_variables(work):
                await work.record(Noted(text=advice))
    return results


async def require_a_passing_check(work: Work) -> None:
    """Ask a person, even under --auto, when nothing passes: a database may be down, and no builder could succeed."""
    with Scope.fixed("signs of life").entered():
        while _nothing_passes(
            results := [result for result in await take(work) if result.command not in work.request.verify]
        ):
            question = _question(results, await advice_on_variables(work))
            chosen = (await work.ask(question)).option(question)
            if chosen == GO_ON:
                return
            if chosen == ABORT:
                await work.stop_once("aborted, because nothing passed on the base")
            await work.record(events.FreshStart())


async def advice_on_variables(work: Work) -> str:
    """If a check fails on the base, name the withheld environment variables that may be the cause."""
    is_red = any(not (result.ok or result.is_empty or result.own) for result in work.progress.baseline)
    return await withheld.advice(work.branch.git, work.base, work.settings) if is_red else ""


def _nothing_passes(results: Sequence[CheckResult]) -> bool:
    tallies = [result.tests or Tally() for result in results]
    if any(tally.failed >= MANY_FAILURES and not tally.passed for tally in tallies):
        return True
    has_a_pass = any(tally.passed for tally in tallies) or any(result.state == "passed" for result in results)
    return not has_a_pass and not all(result.ok or result.is_empty for result in results)


def _question(results: Sequence[CheckResult], advice: str) -> Question:
    red = [result for result in results if not (result.ok or (result.tests and result.tests.passed))]
    summary = (
        f"Before any change, {listed([result.name for result in red])} failed, and no test of it passed. "
        f"Is a service down, or a file missing from `copy`? No builder has been paid yet. {advice}"
    ).strip()
    return Question("decision", summary, [AGAIN, GO_ON, ABORT], 1, needs_person=True, detail=red[0].report())


def _remarks(results: Sequence[CheckResult]) -> Iterator[str]:
    for result in results:
        if not result.own:
            yield from (f'The check "{result.name}" {remark}' for remark in _remarks_on_check(result))
        elif result.exit_code == NOT_FOUND:
            yield f"`{result.name}` is not found. Unless the work adds it, stop now and mend --verify: it can't pass."
        elif result.state == "passed":
            yield f"`{result.name}` passes before any change, so it can't show one."


def _remarks_on_check(result: CheckResult) -> Iterator[str]:
    names = f": {listed(result.tests.failures)}" if result.tests and result.tests.failures else f" ({result.ending})"
    if result.unsure:
        yield (
            f"already fails on the base{names}. Unless that is mended, the work will not be verified: "
            f"a new failure could be hidden, because {result.unsure}."
        )
    elif result.is_empty:
        yield "runs no test on the base, so it is no evidence until it does."
    elif not result.ok:
        yield f"already fails on the base{names}. New failures will still be caught."
    elif result.flaky:
        yield "is flaky: on the base it failed, and then passed."
    if result.missing_report:
        yield f"wrote no JUnit report at {result.missing_report}."
    if result.rewritten:
        yield f"rewrites {listed(result.rewritten)} on the base. A change to such a file must match what it writes."
