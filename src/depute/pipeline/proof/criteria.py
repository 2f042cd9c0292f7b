"""Giving each criterion a test or command of its own."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from depute.journal.records import number_of
from depute.pipeline.proof.break_runs import Witness
from depute.pipeline.proof.cases import Case, named_by
from depute.pipeline.state.proof import CriterionProof
from depute.pipeline.state.role_results import Kind

MOST_NAMES = 10
"""The most tests that are recorded for one criterion."""


@dataclass(frozen=True)
class Claim:
    """What a change is said to do."""

    kind: Kind = "behaviour"
    criteria: Sequence[str] = ()
    unchanged: Collection[str] = ()
    """The criteria that say that something must not change."""
    judged: Collection[str] = ()
    """The criteria that no test can cover."""
    tests: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each criterion, the builder's names for the tests or commands that show it."""
    commands: Sequence[str] = ()
    """The task's own commands. If there are as many as criteria, each belongs to the criterion in its position."""
    outdated: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each criterion that has been reworded, the `code` of the tests that were written for its old words."""

    @property
    def to_show(self) -> list[str]:
        """The criteria that need a test which fails without the change."""
        return [name for name in self.criteria if name not in self.unchanged and name not in self.judged]

    def command_for(self, criterion: str) -> str | None:
        return self.commands[self.criteria.index(criterion)] if len(self.commands) == len(self.criteria) else None

    def cases_for(self, criterion: str, cases: Sequence[Case], new: Collection[Case]) -> list[Case]:
        """The tests that the builder names for a criterion, and the new ones that name it themselves."""
        names = [name.strip() for name in self.tests.get(criterion, ())]
        mention = re.compile(rf"(?i)(?<![a-z])ac[-_ ]?0*{number_of(criterion)}(?!\d)")
        others = [case for case in cases if case.source.path in names or (case in new and mention.search(case.text))]
        return list(dict.fromkeys([*named_by(names, cases), *others]))


def proven_by(witnesses: Sequence[Witness]) -> CriterionProof:
    tests = [each.id for each in witnesses if isinstance(each, Case)]
    commands = [each for each in witnesses if isinstance(each, str)]
    return CriterionProof("proven", list(dict.fromkeys(tests))[:MOST_NAMES], commands)


def unproven(reason: str) -> CriterionProof:
    return CriterionProof("unproven", reason=reason)


def prove_criteria(
    claim: Claim, criteria: Sequence[str], by_command: Mapping[str, Sequence[Witness]], new: Collection[Case]
) -> dict[str, CriterionProof]:
    """How these criteria stand, given the witnesses that each command runs. There is at least one witness."""
    witnesses = list(dict.fromkeys(each for found in by_command.values() for each in found))
    cases = [each for each in witnesses if isinstance(each, Case)]
    offered: dict[str, list[Witness]] = {}
    for name in criteria:
        commands = [*claim.tests.get(name, ()), claim.command_for(name) or ""]
        named: list[Witness] = [*claim.cases_for(name, cases, new)]
        named = named or [each for command in commands for each in by_command.get(command.strip(), ())]
        if len(criteria) == 1:
            named = named or witnesses
        old = claim.outdated.get(name, ())
        offered[name] = [each for each in dict.fromkeys(named) if isinstance(each, str) or each.code not in old]
    return matched(claim, offered)


def matched(claim: Claim, offered: Mapping[str, list[Witness]]) -> dict[str, CriterionProof]:
    """How criteria stand, given the witnesses for each, if no two may rest on the same one."""
    owners: dict[Witness, str] = {}
    return {
        name: proven_by(offered[name]) if _assign(name, offered, owners, set()) else _lacking(claim, name, offered)
        for name in offered
    }


def _assign(name: str, offered: Mapping[str, list[Witness]], owners: dict[Witness, str], seen: set[Witness]) -> bool:
    """Find the criterion a witness of its own, if need be by moving others on to theirs."""
    for witness in offered[name]:
        if witness not in seen:
            seen.add(witness)
            if witness not in owners or _assign(owners[witness], offered, owners, seen):
                owners[witness] = name
                return True
    return False


def _lacking(claim: Claim, name: str, offered: Mapping[str, list[Witness]]) -> CriterionProof:
    if offered[name]:
        return unproven("its test is another criterion's too, and each needs one of its own")
    if name in claim.unchanged:
        return unproven("it says what must not change, and no test that is named for it passes on both sides")
    if name in claim.outdated:
        return unproven("it has been reworded, and no test that shows it has been added or changed since")
    if claim.tests.get(name):
        return unproven("no test that is named for it both fails without the change and looks at what the code does")
    return unproven("no test is named for it, and each criterion needs one of its own")
