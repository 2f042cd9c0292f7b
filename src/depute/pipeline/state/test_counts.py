"""How many tests a command ran and which of them failed, and how two such counts differ."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

_CHANGING = re.compile(
    "|".join(
        [
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",  # A UUID.
            r"0x[0-9a-f]{6,}",  # An address.
            r"(?<![a-z0-9])(?=[a-f]*\d)[0-9a-f]{8,}(?:\.\d+)?(?![a-z0-9])",  # A random id, or seconds since 1970.
            r"\d\.\d{8,}",  # A random fraction.
            r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})",
            r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?[ _])?(?:\d\d?[ _])?"
            r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[ _]+\d\d?\d?\d?(?:,?[ _]\d{4})?",
            r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:[ _][AP]M)?|\d\d[-_]\d\d[-_]\d\d(?:[.,]\d+)?|(?<=[ _T])\d\d:\d\d",
            r"datetime\.\w+\([\d, ]+",
            r"(?:localhost|127\.0\.0\.1|\[::1\]):\d+",
            r"(?<=/)tmp\w{8}\b|pytest-\d+",
        ]
    ),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Tally:
    """How many tests passed, failed and were skipped in one run, with their names where the runner gives them."""

    passed: int = 0
    failed: int = 0
    """The number of failures. A file that did not load counts as one, as does a test with any failed subtests."""
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    """The names of the failed tests, if all of them are known."""
    passes: list[str] = field(default_factory=list)
    """The names of the passed tests. Only a JUnit report gives these."""
    unloaded: int = 0
    """How many of the failures are test files or packages that did not load or compile."""
    stopped_early: bool = False
    """Whether the runner gave up at a failure, so that other tests may not have run."""
    load_failures: list[str] = field(default_factory=list)
    """The names of the test files that did not load, as far as they are known."""
    details: list[str] = field(default_factory=list)
    """The failures told apart more finely, where the runner can: by subtest, and in Go by package."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    @property
    def names_failures(self) -> bool:
        return len(self.failures) == self.failed

    def failures_beyond(self, before: "Tally") -> list[str]:
        """The failures that `before` did not have: by name where both have names, and otherwise by number."""
        if not (self.names_failures and before.names_failures):
            more = self.failed - before.failed
            return [f"{more} more than before"] if more > 0 else []
        # A test that passed before is a new failure, even if it differs from an old failure only by a date.
        were_green = set(before.passes) - set(before.failures)
        new = [name for name in self.failures if name in were_green] or _missing(self.failures, before.failures)
        if not new and before.details:
            new = _missing(self.details, before.details)
        return list(dict.fromkeys(new))

    def lost_since(self, before: "Tally") -> list[str]:
        """The tests that ran in `before`, and are now gone or skipped."""
        now, then = self.passes + self.failures, before.passes + before.failures
        if len(now) == self.ran and len(then) == before.ran:
            return list(dict.fromkeys(_missing(then, now + before.load_failures)))
        ran_before = before.ran - before.unloaded
        fewer = ran_before - (self.ran - self.unloaded)
        return [f"{fewer} of the {ran_before} that ran before"] if fewer > 0 else []


def steady(name: str) -> str:
    """A name without the parts that differ from run to run: times, dates, addresses and random ids."""
    return _CHANGING.sub("*", name)


def _missing(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """The `names` that have no counterpart among `others`. Exact matches are paired first, then `steady` ones."""
    mine, theirs = Counter(names), Counter(others)
    spare = Counter(map(steady, (theirs - mine).elements()))
    missing = []
    for name in (mine - theirs).elements():
        spare[steady(name)] -= 1
        if spare[steady(name)] < 0:
            missing.append(name)
    return missing
