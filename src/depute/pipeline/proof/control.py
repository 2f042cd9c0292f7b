"""The control run: which tests fail on the base plus the change's tests, and really run and pass with the change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from depute.config import Check
from depute.pipeline.proof.cases import Case, named_by
from depute.pipeline.proof.suite import Suite
from depute.pipeline.proof.variants import CONTROL, Lab, Variant, is_void, is_worse, new_failures
from depute.pipeline.state.check_result import CheckResult, State

MOST_RERUNS = 20
"""The most reruns of a runner that stops at its first failure, to learn which other tests fail."""


@dataclass(frozen=True)
class Command:
    """A command, and how it does with the change."""

    check: Check
    result: CheckResult

    @property
    def timeout(self) -> float:
        """The seconds after which a run on a variant is taken to hang."""
        return 15 + 6 * self.result.seconds


@dataclass(frozen=True)
class Selection:
    """A command that runs chosen tests. With no `cases`, the command as a whole is the test."""

    command: Command
    """The command, with its result when it runs only these tests."""
    variant: Variant
    cases: list[Case] = field(default_factory=list)
    is_named: bool = False
    """Whether the runner has been seen to name these tests when they fail."""
    is_attributed: bool = False
    """Whether each was seen to fail in the control run, and not only the file that holds it."""


@dataclass(frozen=True)
class Failing:
    """What failed on a variant, and did not with the change."""

    is_worse: bool
    is_void: bool
    has_names: bool
    cases: list[Case]


class Control:
    """Finds what shows a change, and keeps track of the tests that turn out not to."""

    def __init__(self, lab: Lab, suite: Suite, *, base_can_run: bool) -> None:
        self._lab = lab
        self._suite = suite
        self._base_can_run = base_can_run
        self.states: dict[str, State] = {}
        """How each command did in its control run."""
        self.hollow = [case for case in suite.touched if not suite.has_assertion(case)]
        self.seen_running: set[Case] = set()
        self.tried: set[Case] = set()
        """The tests that a command was asked to run."""

    async def failing_without_change(self, command: Command, known: Sequence[Case]) -> Selection | None:
        """What shows the change when this command runs. None if nothing does, or only tests that are `known` to."""
        control = await self._lab.run(command.check, CONTROL, command.timeout)
        self.states[command.check.run] = control.state if control.ran else "unknown"
        suspects = list(dict.fromkeys([*self._suite.touched, *self._failed_in(control, command)]))
        self.hollow += [case for case in suspects if case not in self.hollow and not self._suite.has_assertion(case)]
        suspects = [case for case in suspects if case not in self.hollow]
        if not self._is_red(control, command):
            suspects = list(filter(self._suite.needs_the_change, suspects))
            if not suspects:
                return None
        if not suspects and self._only_hollow_tests_fail(control, command):
            return None
        if suspects and set(known) & set(suspects) and set(suspects) <= self.tried:
            return None
        if suspects and (narrow := await self._select(command, self._suite.only(suspects), suspects)):
            if narrow.cases and (shown := await self._red_without_the_change(narrow)):
                return shown
            return await self._in_the_whole_suite(command, [], suspects)
        return await self._in_the_whole_suite(command, suspects, [])

    async def running(self, command: Command, cases: list[Case]) -> Selection | None:
        """Those of these tests that the command runs and passes. None if there is no such test."""
        selection = await self._select(command, self._suite.only(cases), cases)
        selection = selection or await self._select(command, Variant(), cases)
        return selection if selection and selection.cases else None

    async def failing(self, selection: Selection, variant: Variant, wanted: Sequence[Case]) -> Failing:
        """Run a selection on a variant. A runner that stops early is run again, until all the `wanted` are judged."""
        check, passing = selection.command.check, selection.command.result
        result = await self._lab.run(check, selection.variant + variant, selection.command.timeout)
        names = new_failures(result, passing)
        first = Failing(is_worse(result, passing), is_void(result, passing), bool(names), [])
        found = latest = named_by(names, selection.cases)
        for _ in range(MOST_RERUNS):
            if not (latest and result.tests and result.tests.stopped_early and set(wanted) - set(found)):
                break
            rest = selection.variant + variant + self._suite.without(found)
            result = await self._lab.run(check, rest, selection.command.timeout)
            latest = [case for case in named_by(new_failures(result, passing), selection.cases) if case not in found]
            found = found + latest
        return replace(first, cases=found)

    def _failed_in(self, control: CheckResult, command: Command) -> list[Case]:
        return named_by(new_failures(control, command.result)[:200], self._suite.cases)

    def _only_hollow_tests_fail(self, control: CheckResult, command: Command) -> bool:
        names = new_failures(control, command.result)
        return bool(names) and not is_void(control, command.result) and all(named_by([n], self.hollow) for n in names)

    def _is_red(self, control: CheckResult, command: Command) -> bool:
        """The state of a control run. A failed `setup` gives `unknown`, unless the project is new."""
        return is_worse(control, command.result) if control.ran else not self._base_can_run

    async def _in_the_whole_suite(self, command: Command, suspects: list[Case], idle: list[Case]) -> Selection | None:
        """Treat a whole command as the test: one that can't select tests, fails for its test data, or runs none."""
        whole = await self._select(command, self._suite.all_but([*self.hollow, *idle]), suspects)
        if whole and suspects and not whole.cases:
            return await self._in_the_whole_suite(command, [], suspects)
        if whole is None or whole.command.result.is_empty:
            return None
        return await self._red_without_the_change(whole)

    async def _select(self, command: Command, variant: Variant, cases: list[Case]) -> Selection | None:
        """Those of `cases` that are seen to run on this variant. None if the command doesn't pass there."""
        result = await self._lab.run(command.check, variant, command.timeout)
        if is_worse(result, command.result):
            return None
        self.tried.update(cases)
        failing = named_by(result.tests.failures if result.tests else [], cases)
        cases = [] if result.is_empty else [case for case in cases if case not in failing]
        selection = await self._seen_running(Selection(Command(command.check, result), variant, cases))
        self.seen_running.update(selection.cases)
        return selection

    async def _seen_running(self, selection: Selection) -> Selection:
        """Make each test fail just before its assertion. One that then doesn't fail is skipped, or never collected."""
        forced_failures = self._suite.failing_before_assertion(selection.cases)
        runs_tests = selection.command.result.tests is not None
        untripped = [case for case in selection.cases if case not in forced_failures and runs_tests]
        if not forced_failures:
            return replace(selection, cases=untripped)
        failing = await self.failing(selection, sum(forced_failures.values(), Variant()), list(forced_failures))
        if not failing.is_worse or (failing.is_void and not runs_tests):
            return replace(selection, cases=untripped)
        if failing.is_void or not failing.cases:
            return selection
        return replace(selection, cases=list(dict.fromkeys([*failing.cases, *untripped])), is_named=True)

    async def _red_without_the_change(self, selection: Selection) -> Selection | None:
        """The tests that fail in the control run.

        All in a file that fails to load count, and the breaks tell them apart.
        """
        absent = list(filter(self._suite.needs_the_change, selection.cases))
        control = await self._lab.run(selection.command.check, selection.variant + CONTROL, selection.command.timeout)
        if not self._is_red(control, selection.command):
            return replace(selection, cases=absent) if absent else None
        failing = await self.failing(selection, CONTROL, selection.cases)
        is_named = selection.is_named or bool(failing.cases)
        if failing.is_void or not (failing.has_names and is_named):
            return selection
        if cases := list(dict.fromkeys([*failing.cases, *absent])):
            return replace(selection, cases=cases, is_named=True, is_attributed=True)
        return None
