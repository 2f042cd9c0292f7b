"""Proves one change. Both the pipeline and `depute prove` use this."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from depute.pipeline.diffs import file_kinds
from depute.pipeline.proof.break_runs import BreakRunner, Witness, witnesses_of
from depute.pipeline.proof.cases import Case
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.control import Command, Control, Selection
from depute.pipeline.proof.criteria import Claim, matched, prove_criteria, proven_by, unproven
from depute.pipeline.proof.suite import Suite
from depute.pipeline.proof.variants import CONTROL, Lab, Variant
from depute.pipeline.state.check_result import CheckResult
from depute.pipeline.state.proof import CriterionProof, Proof
from depute.text import listed
from depute.workspace.git import readable

JUDGED = CriterionProof("judged")

_RUNS_NO_TESTS = re.compile(
    r"(?i)lint|format|fmt|prettier|black|ruff|flake8|type|mypy|pyright|tsc|clippy|vet\b|compile|build|pre-commit"
)


def may_be_tests(result: CheckResult) -> bool:
    """Whether a check can show a change. A type checker that misses a new name is red without it, and shows nothing."""
    is_other = _RUNS_NO_TESTS.search(f"{result.name} {result.command}") and "test" not in result.name
    return result.own or result.tests is not None or not is_other


class Prover:
    """Proves one change, in the way that its kind calls for."""

    def __init__(
        self, lab: Lab, change: Change, suite: Suite, claim: Claim, seconds: float, *, base_can_run: bool = True
    ) -> None:
        """`seconds` is the time limit for breaking the change."""
        self._change = change
        self._suite = suite
        self._claim = claim
        self._seconds = seconds
        self._control = Control(lab, suite, base_can_run=base_can_run)
        self._break_runner: BreakRunner | None = None
        self._hollow: list[Witness] = []
        self._by_command: dict[str, list[Witness]] = {}

    async def prove(self, commands: Sequence[Command]) -> Proof:
        """Prove the change. `commands` are the task's own and then the project's checks, and none blocks the change."""
        started = time.monotonic()
        commands = [each for each in commands if may_be_tests(each.result) and not each.result.is_empty]
        whole = await self._whole(commands)
        criteria = await self._criteria(whole, commands)
        hollow = [_name(each) for each in [*self._control.hollow, *self._hollow]]
        proof = Proof(self._claim.kind, whole, criteria, self._control.states, hollow)
        if self._break_runner:
            proof = replace(proof, breaks=self._break_runner.breaks, untried=self._break_runner.untried)
        return replace(proof, seconds=round(time.monotonic() - started, 3))

    async def _whole(self, commands: list[Command]) -> CriterionProof:
        change, claim = self._change, self._claim
        if not change.statuses:
            return unproven("nothing was changed")
        is_prose = not (change.code or change.tests or change.settings or self._suite.touched or self._suite.altered)
        if claim.kind == "prose":
            others = [path for path in change.statuses if not file_kinds.is_prose(path)]
            return JUDGED if is_prose else unproven(f"it is to be only prose, and it changes {_shown(others)}")
        if is_prose and claim.criteria and set(claim.criteria) <= set(claim.judged):
            return JUDGED
        if not commands:
            return unproven("there is no command that runs a test")
        if claim.kind == "tests":
            return await self._new_tests(commands)
        if claim.kind == "refactor":
            return await self._refactor(commands)
        shown = await self._behaviour(commands)
        if shown.standing == "unproven" and claim.unchanged and not claim.to_show:
            self._by_command, self._hollow = {}, []
            return await self._refactor(commands)  # No criterion asks for anything new.
        return shown

    async def _behaviour(self, commands: list[Command]) -> CriterionProof:
        selections: list[Selection] = []
        for command in commands:
            # Each of a task's own commands may stand for a criterion, so all of those are looked into.
            is_needed = command.result.own and len(self._claim.to_show) > 1
            known = [] if is_needed else [case for each in selections for case in each.cases]
            if selection := await self._control.failing_without_change(command, known):
                selections.append(selection)
        if self._change.tests and not self._change.code:  # They may only have failed to load a new dependency.
            selections = [each for each in selections if each.is_attributed or not each.cases]
        if not selections:
            return unproven(self._why_nothing_shows_it())
        self._break_runner = break_runner = BreakRunner(
            self._control, self._change, self._suite, selections, self._seconds
        )
        await break_runner.empty_functions(each_counts=False)
        self._hollow = await break_runner.hollow()
        for each in selections:
            self._by_command[each.command.check.run] = [one for one in witnesses_of(each) if one not in self._hollow]
        if witnesses := [each for found in self._by_command.values() for each in found]:
            await break_runner.try_small_faults()
            return proven_by(list(dict.fromkeys(witnesses)))
        if break_runner.untried:
            return unproven(_OUT_OF_TIME)
        emptied = [each.function for each in break_runner.breaks if each.outcome == "missed"]
        hollow = listed([_name(each) for each in self._hollow])
        return unproven(f"{hollow} still passed with {listed(emptied)} emptied, so nothing checks what that code does")

    def _why_nothing_shows_it(self) -> str:
        change, control = self._change, self._control
        if not (change.code or change.withheld) or (change.tests and not change.code):
            return "it changes no code, only comments or tests"
        if control.hollow:
            return f"no assertion looks at the result in {listed([case.id for case in control.hollow])}"
        if idle := [case.id for case in self._suite.touched if case in control.tried - control.seen_running]:
            return f"no command runs {listed(idle)} as far as an assertion"
        if "unknown" in control.states.values():
            return "`setup` fails without the change, so there could be no control run"
        if self._suite.touched:
            return f"{listed([case.id for case in self._suite.touched])} did not fail without the change"
        return "no test or command fails without the change"

    async def _refactor(self, commands: list[Command]) -> CriterionProof:
        """Prove a refactor: the old tests pass before and after, and notice each changed function being emptied."""
        if not (self._change.code or self._change.settings):
            return unproven("it is to be a refactor, and it changes no code")
        if altered := self._suite.altered:
            return unproven(f"a refactor must pass the old tests as they are, and it changes {listed(altered)}")
        selections = [Selection(each, Variant()) for each in commands]
        affected = selections if self._change.tests or self._suite.touched else []
        for each in affected:
            if (await self._control.failing(each, CONTROL, [])).is_worse:
                return unproven("it is to be a refactor, and its tests fail without it, so it changes behaviour")
        self._break_runner = break_runner = BreakRunner(
            self._control, self._change, self._suite, selections, self._seconds
        )
        await break_runner.empty_functions(each_counts=True)
        await break_runner.replace_values()
        if missed := [each.function for each in break_runner.breaks if each.outcome == "missed"]:
            return unproven(f"the tests still pass with {listed(missed)} emptied, so they don't hold that code")
        if break_runner.untried:
            return unproven(_OUT_OF_TIME)
        await break_runner.try_small_faults()
        is_held = any(each.outcome == "noticed" for each in break_runner.breaks)
        return proven_by([each.check.run for each in commands]) if is_held else JUDGED

    async def _new_tests(self, commands: list[Command]) -> CriterionProof:
        """Prove a change of tests: each new test asserts something, and is seen to run and pass."""
        if code := self._change.code:
            return unproven(f"it is to add only tests, and it changes {_shown(code)}")
        if hollow := self._control.hollow:
            return unproven(f"no assertion looks at the result in {listed([case.id for case in hollow])}")
        for command in commands:
            if not self._suite.touched:  # They are test data, or in a language that is not known here.
                found: list[Witness] = [command.check.run] if command.result.before.more_tests else []
            else:
                selection = await self._control.running(command, self._suite.touched)
                found = witnesses_of(selection) if selection else []
            self._by_command[command.check.run] = found
        witnesses = list(dict.fromkeys(each for found in self._by_command.values() for each in found))
        return proven_by(witnesses) if witnesses else unproven("no command runs a test that it adds or changes")

    async def _criteria(self, whole: CriterionProof, commands: list[Command]) -> dict[str, CriterionProof]:
        claim = self._claim
        if whole.standing != "proven":
            return dict.fromkeys(claim.criteria, whole)
        found = dict.fromkeys(claim.judged, JUDGED)
        if not self._by_command:  # It is a refactor, and the old tests speak for all that it is to keep.
            return {name: found.get(name, whole) for name in claim.criteria}
        found |= prove_criteria(claim, claim.to_show, self._by_command, self._suite.touched)
        found |= matched(claim, {name: await self._on_both_sides(name, commands) for name in claim.unchanged})
        return {name: found[name] for name in claim.criteria}

    async def _on_both_sides(self, criterion: str, commands: list[Command]) -> list[Witness]:
        """The witnesses for a criterion that says that something must not change. They pass without the change too."""
        claim, suite = self._claim, self._suite
        cases = [case for case in claim.cases_for(criterion, suite.cases, suite.touched) if suite.has_assertion(case)]
        own = [*claim.tests.get(criterion, ()), claim.command_for(criterion)]
        for command in commands:
            if cases:
                selection = await self._control.running(command, cases)
            else:
                selection = Selection(command, Variant()) if command.check.run in own else None
            if selection is None:
                continue
            failing = await self._control.failing(selection, CONTROL, [])
            if (
                failing.is_worse and failing.is_void and self._break_runner
            ):  # Its file needs a name that the change adds.
                failing = await self._control.failing(selection, self._break_runner.old_functions, [])
            if not failing.is_worse:
                return witnesses_of(selection)
        return []


_OUT_OF_TIME = "`limits.proof_seconds` ran out before its functions could all be emptied"


def _name(witness: Witness) -> str:
    return witness.id if isinstance(witness, Case) else f"`{witness}`"


def _shown(paths: Sequence[str]) -> str:
    return listed(list(map(readable, paths)))
