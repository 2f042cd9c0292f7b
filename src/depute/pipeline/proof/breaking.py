"""Breaking a change, to see whether the tests that show it notice."""

import time
from collections.abc import Sequence
from dataclasses import replace

from depute.pipeline.proof import breaks
from depute.pipeline.proof.breaks import Fault, Function
from depute.pipeline.proof.cases import Case
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.control import Control, Selection
from depute.pipeline.proof.lab import Variant
from depute.pipeline.proof.result import Break, Outcome
from depute.pipeline.proof.suite import Suite

MOST_FAULTS = 6
"""Small faults to try in one change."""

SHARE_FOR_HINTS = 0.1
"""The part of the time limit within which a break may start that can't alter the verdict."""

Witness = Case | str
"""A test that shows the change, or a command that does so as a whole."""


def witnesses_of(selection: Selection) -> list[Witness]:
    return [*selection.cases] or [selection.command.check.run]


class Breaking:
    """The breaks that are tried on one change, within a time limit."""

    def __init__(
        self, control: Control, change: Change, suite: Suite, selections: Sequence[Selection], seconds: float
    ) -> None:
        self._control = control
        self._suite = suite
        self._selections = selections
        self._seconds = seconds
        self._started = time.monotonic()
        self._files = [(change.before.get(path), change.after[path]) for path in change.code if path in change.after]
        said = " ".join(case.text for each in selections for case in each.cases)
        functions = [function for versions in self._files for function in breaks.changed_functions(*versions)]
        self.functions = sorted(functions, key=lambda function: function.name.rpartition(".")[2] not in said)
        """The changed ones. Those that the tests mention come first."""
        self.unmoved = list(dict.fromkeys(witness for each in selections for witness in witnesses_of(each)))
        """The witnesses that no emptied function has made fail."""
        self.emptied: dict[Function, Break] = {}
        self.faults: list[Break] = []
        self.untried = 0

    @property
    def breaks(self) -> list[Break]:
        return [*self.emptied.values(), *self.faults]

    async def empty_functions(self, *, each_counts: bool) -> None:
        """Empty each function. Unless `each_counts`, those after the last witness has noticed one are only hints."""
        for function in self.functions:
            if self.emptied and not self._has_time(is_decisive=each_counts or bool(self.unmoved)):
                self.untried += 1
                continue
            self.emptied[function] = await self._empty(function, each_counts)

    async def hollow(self) -> list[Witness]:
        """The witnesses that need the changed functions, and yet pass whatever those do."""
        judged = [function for function, tried in self.emptied.items() if tried.outcome != "void"]
        hollow = list(self.unmoved) if judged else []
        for selection in self._selections:
            if unmoved := [each for each in witnesses_of(selection) if each in hollow]:
                cleared = await self._about_something_else(selection, unmoved, judged)
                cleared = cleared or await self._against_the_old_behaviour(selection, unmoved, judged)
                hollow = [each for each in hollow if each not in cleared]
        return hollow

    async def _about_something_else(
        self, selection: Selection, unmoved: list[Witness], functions: list[Function]
    ) -> list[Witness]:
        """Those that pass with the functions as they were. They show a constant, say, or a template."""
        failing = await self._failing(selection, _undoing(functions), unmoved)
        return [] if failing is None else [each for each in unmoved if each not in failing]

    async def _against_the_old_behaviour(
        self, selection: Selection, unmoved: list[Witness], functions: list[Function]
    ) -> list[Witness]:
        """Those whose assertion, and nothing before it, fails on the old functions.

        Such a test says that something no longer happens, such as a warning, and an empty function satisfies that too.
        """
        old = _undoing([each for each in functions if not each.is_new])
        failing = await self._failing(selection, old, unmoved) if old.edits else None
        cases = [each for each in unmoved if isinstance(each, Case) and each in (failing or ())]
        if not cases:
            return []
        crashing = await self._failing(selection, sum(map(self._suite.stopped, cases), old), [*cases])
        return [] if crashing is None else [case for case in cases if case not in crashing]

    async def try_small_faults(self) -> None:
        """Not in a function whose emptying went unnoticed, for that says more already."""
        blind = [each for each, tried in self.emptied.items() if tried.outcome == "missed"]
        faults = [
            fault
            for versions in self._files
            for fault in breaks.small_faults(*versions)
            if not any(each.holds(fault) for each in blind)
        ]
        for fault in breaks.spread(faults, MOST_FAULTS):
            if self._has_time(is_decisive=False):
                self.faults.append(fault.tried(await self._outcome(fault, counts=False)))
            else:
                self.untried += 1

    async def _empty(self, function: Function, each_counts: bool) -> Break:
        first, *others = function.emptyings
        tried = first.tried(await self._outcome(first, counts=True))
        for other in others:
            is_wanted = tried.outcome == "missed" or (tried.outcome == "noticed" and self.unmoved)
            if is_wanted and self._has_time(is_decisive=each_counts or bool(self.unmoved)):
                is_noticed = await self._outcome(other, counts=True) == "noticed"
                tried = replace(tried, outcome="noticed") if is_noticed else tried
        return tried

    async def _outcome(self, fault: Fault, *, counts: bool) -> Outcome:
        """With `counts`, a witness that fails is known from then on to look at the code."""
        outcomes: set[Outcome] = set()
        for selection in self._selections:
            wanted = [each for each in witnesses_of(selection) if counts and each in self.unmoved]
            if "noticed" in outcomes and not wanted:
                continue
            failing = await self._failing(selection, Variant(((fault.source, fault.edit),)), wanted)
            outcomes.add("void" if failing is None else "noticed" if failing else "missed")
            self.unmoved = [each for each in self.unmoved if each not in wanted or each not in (failing or ())]
        return "noticed" if "noticed" in outcomes else "void" if "void" in outcomes else "missed"

    async def _failing(self, selection: Selection, variant: Variant, wanted: list[Witness]) -> list[Witness] | None:
        """The selection's witnesses that fail on a variant. None if no test could judge the variant."""
        failing = await self._control.failing(selection, variant, [each for each in wanted if isinstance(each, Case)])
        if not failing.is_worse:
            return []
        if failing.is_void:
            return None
        return [*failing.cases] if selection.is_named and failing.has_names else witnesses_of(selection)

    def _has_time(self, *, is_decisive: bool) -> bool:
        return time.monotonic() - self._started < self._seconds * (1 if is_decisive else SHARE_FOR_HINTS)


def _undoing(functions: list[Function]) -> Variant:
    return Variant(tuple((function.source, function.undoing) for function in functions))
