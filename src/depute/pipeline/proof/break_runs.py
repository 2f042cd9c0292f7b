"""Breaking a change, to see whether the tests that show it notice."""

import time
from collections.abc import Sequence
from dataclasses import replace

from depute.pipeline.proof import breaks
from depute.pipeline.proof.breaks import Fault, Function
from depute.pipeline.proof.cases import Case
from depute.pipeline.proof.change import Change
from depute.pipeline.proof.control import Control, Selection
from depute.pipeline.proof.suite import Suite
from depute.pipeline.proof.variants import Variant
from depute.pipeline.state.proof import Break, Outcome

MOST_FAULTS = 6
"""The most small faults that are tried in one change."""

SHARE_FOR_HINTS = 0.1
"""The share of the time limit within which to start a break that can't alter the verdict."""

Witness = Case | str
"""A test that shows the change, or a command that does so as a whole."""


def witnesses_of(selection: Selection) -> list[Witness]:
    return [*selection.cases] or [selection.command.check.run]


class BreakRunner:
    """The breaks that are tried on one change, within a time limit."""

    def __init__(
        self, control: Control, change: Change, suite: Suite, selections: Sequence[Selection], seconds: float
    ) -> None:
        self._control = control
        self._change = change
        self._suite = suite
        self._selections = selections
        self._seconds = seconds
        self._started = time.monotonic()
        self._files = [(change.before.get(path), change.after[path]) for path in change.code if path in change.after]
        said = " ".join(case.text for each in selections for case in each.cases)
        functions = [function for versions in self._files for function in breaks.changed_functions(*versions)]
        self._functions = sorted(functions, key=lambda function: function.name.rpartition(".")[2] not in said)
        """The changed functions. Those that the tests mention come first."""
        self._unmoved = list(dict.fromkeys(witness for each in selections for witness in witnesses_of(each)))
        """The witnesses that have not yet failed on any break that counts."""
        self._emptied: dict[Function, Break] = {}
        self._faults: list[Break] = []
        self.untried = 0

    @property
    def breaks(self) -> list[Break]:
        return [*self._emptied.values(), *self._faults]

    @property
    def old_functions(self) -> Variant:
        """The change with its functions as they were. New names are there, so that tests which use them still load."""
        return _undoing(self._functions)

    async def empty_functions(self, *, each_counts: bool) -> None:
        """Empty each function. Unless `each_counts`, those after the last witness has noticed one are only hints."""
        for function in self._functions:
            if self._emptied and not self._has_time(is_decisive=each_counts or bool(self._unmoved)):
                self.untried += 1
                continue
            self._emptied[function] = await self._empty(function, each_counts)

    async def replace_values(self) -> None:
        """Give each changed constant another value."""
        for fault in [each for files in self._files for each in breaks.changed_values(*files, to_the_old=False)]:
            if self._has_time(is_decisive=True):
                self._faults.append(fault.tried(await self._outcome(fault.variant, counts=False)))
            else:
                self.untried += 1

    async def hollow(self) -> list[Witness]:
        """The witnesses that pass whatever the changed functions do, and hold no other part of the change either."""
        if all(tried.outcome == "void" for tried in self._emptied.values()):
            return []
        witnesses = len(self._unmoved)
        for selection in self._selections:
            cleared = await self._expecting_nothing(selection)
            self._unmoved = [each for each in self._unmoved if each not in cleared]
        unjudged = [function for function, tried in self._emptied.items() if tried.outcome == "void"]
        await self._until_all_fail([each.variant for each in self._small_faults() if _lies_in(each, unjudged)])
        # A test of a constant or a document counts only beside one that holds the code.
        if len(self._unmoved) < witnesses or any(tried.outcome == "noticed" for tried in self._emptied.values()):
            self._unmoved += await self._of_old_behaviour()
            await self._until_all_fail(self._other_parts())
        return self._unmoved

    async def try_small_faults(self) -> None:
        """Try small faults, except in a function whose emptying went unnoticed, which already says more."""
        blind = [each for each, tried in self._emptied.items() if tried.outcome == "missed"]
        for fault in breaks.spread([each for each in self._small_faults() if not _lies_in(each, blind)], MOST_FAULTS):
            if self._has_time(is_decisive=False):
                self._faults.append(fault.tried(await self._outcome(fault.variant, counts=False)))
            else:
                self.untried += 1

    async def _empty(self, function: Function, each_counts: bool) -> Break:
        first, *others = function.emptyings
        tried = first.tried(await self._outcome(first.variant, counts=True))
        for other in others:
            is_wanted = tried.outcome == "missed" or (tried.outcome == "noticed" and self._unmoved)
            if is_wanted and self._has_time(is_decisive=each_counts or bool(self._unmoved)):
                is_noticed = await self._outcome(other.variant, counts=True) == "noticed"
                tried = replace(tried, outcome="noticed") if is_noticed else tried
        return tried

    async def _expecting_nothing(self, selection: Selection) -> list[Case]:
        """The unmoved tests whose assertion, and nothing before it, fails on the old functions.

        Such a test says that something no longer happens, such as a warning, and an empty function satisfies that too.
        """
        old = _undoing([each for each in self._emptied if each.keeps_its_parameters])
        unmoved = [case for case in selection.cases if case in self._unmoved]
        failing = await self._failing(selection, old, [*unmoved]) if old.edits and unmoved else None
        if not (cases := [case for case in unmoved if case in (failing or ())]):
            return []
        crashing = await self._failing(selection, sum(map(self._suite.ending_before_assertion, cases), old), [*cases])
        return [] if crashing is None else [case for case in cases if case not in crashing]

    async def _of_old_behaviour(self) -> list[Witness]:
        """The tests that were red in the control run only because their file did not load."""
        found: list[Witness] = []
        has_old_function = any(not each.is_new for each in self._functions)
        selections = self._selections if has_old_function else []
        for selection in selections:
            moved: list[Witness] = [case for case in selection.cases if case not in self._unmoved]
            if moved and not selection.is_attributed:
                failing = await self._failing(selection, self.old_functions, moved)
                passing = [] if failing is None else [each for each in moved if each not in failing]
                found += await self._needing_nothing_new(selection, passing)
        return found

    async def _needing_nothing_new(self, selection: Selection, passing: list[Witness]) -> list[Witness]:
        """A test that expects nothing of a new function passes when that is empty, but not if it returns something."""
        edits = tuple((each.source, each.emptyings[-1].edit) for each in self._functions if each.is_new)
        failing = await self._failing(selection, Variant(edits), passing) if passing and edits else None
        return [each for each in passing if each not in (failing or ())]

    def _other_parts(self) -> list[Variant]:
        """Variants that each undo one part of the change that is not a function: a constant, or an unparsed file."""
        change = self._change
        values = [each.variant for files in self._files for each in breaks.changed_values(*files, to_the_old=True)]
        return values + [Variant(reverted=frozenset([path])) for path in change.withheld if path not in change.after]

    def _small_faults(self) -> list[Fault]:
        return [fault for versions in self._files for fault in breaks.small_faults(*versions)]

    async def _until_all_fail(self, variants: list[Variant]) -> None:
        for variant in variants[:MOST_FAULTS]:
            if self._unmoved and self._has_time(is_decisive=True):
                await self._outcome(variant, counts=True)

    async def _outcome(self, variant: Variant, *, counts: bool) -> Outcome:
        """Try one break. With `counts`, a witness that fails on it is from then on known to test the change."""
        outcomes: set[Outcome] = set()
        for selection in self._selections:
            wanted = [each for each in witnesses_of(selection) if counts and each in self._unmoved]
            if "noticed" in outcomes and not wanted:
                continue
            failing = await self._failing(selection, variant, wanted)
            outcomes.add("void" if failing is None else "noticed" if failing else "missed")
            self._unmoved = [each for each in self._unmoved if each not in wanted or each not in (failing or ())]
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
    return Variant(tuple((function.source, function.undo) for function in functions))


def _lies_in(fault: Fault, functions: list[Function]) -> bool:
    return any(function.holds(fault) for function in functions)
