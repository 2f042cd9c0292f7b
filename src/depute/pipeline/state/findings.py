"""Findings as a work keeps them: merged, numbered, and followed from one review to the next."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from depute.pipeline.state.role_results import SEVERITIES, Finding, Severity

NEARBY_LINES = 3


@dataclass(frozen=True)
class TrackedFinding:
    """A review finding with its id, such as `F-3`, and the domains that reported it."""

    id: str
    finding: Finding
    domains: list[str]
    also: list[Finding] = field(default_factory=list)
    """The same finding as other reviewers worded it."""

    @property
    def place(self) -> str:
        return f"{self.finding.file}:{self.finding.line}"

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.finding.severity) <= SEVERITIES.index(severity)


def merged(
    reviews: Mapping[str, Sequence[Finding]], earlier: Sequence[TrackedFinding], void: Collection[str] = ()
) -> list[TrackedFinding]:
    """Merge the reviewers' findings into one for each fault, at its highest severity.

    A finding that an earlier review had keeps its id, unless that id is `void`.
    """
    reported = [(domain, finding) for domain, findings in reviews.items() for finding in findings]
    faults: list[TrackedFinding] = []
    for domain, finding in sorted(reported, key=lambda pair: SEVERITIES.index(pair[1].severity)):
        candidates = [each for each in faults if _is_duplicate(each, domain, finding)]
        if same := max(candidates, key=lambda each: _likeness(each.finding, finding), default=None):
            same.domains.extend({domain} - set(same.domains))
            same.also.extend({finding} - {same.finding, *same.also})
        else:
            faults.append(TrackedFinding("", finding, [domain]))
    return list(_numbered(faults, [each for each in earlier if each.id not in void], len(earlier)))


def _is_duplicate(known: TrackedFinding, domain: str, finding: Finding) -> bool:
    """Whether two findings are one fault. On one line, two reviewers' findings are, but one reviewer's two are not."""
    distance = abs(known.finding.line - finding.line)
    if known.finding.file != finding.file or distance > NEARBY_LINES:
        return False
    return _likeness(known.finding, finding) > 0.5 or (distance == 0 and domain not in known.domains)


def _numbered(faults: Iterable[TrackedFinding], unclaimed: list[TrackedFinding], last: int) -> Iterable[TrackedFinding]:
    for fault in faults:
        now = fault.finding
        alike = (each for each in unclaimed if each.finding.file == now.file and each.reaches(now.severity))
        same = max(alike, key=lambda each: _likeness(each.finding, now), default=None)
        # A serious finding keeps an id only if its words are the same, or it could inherit another's waiver.
        same = same if same and _likeness(same.finding, now) > (0.99 if fault.reaches("high") else 0.5) else None
        if same:
            unclaimed.remove(same)
        else:
            last += 1
        yield replace(fault, id=same.id if same else f"F-{last}")


def _likeness(one: Finding, other: Finding) -> float:
    mine, theirs = (set(re.findall(r"\w+", finding.summary.casefold())) for finding in (one, other))
    return len(mine & theirs) / (len(mine | theirs) or 1)
