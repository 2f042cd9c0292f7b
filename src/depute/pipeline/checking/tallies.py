"""How many tests a command ran, and which failed: from its JUnit report, or else from its runner's last words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from depute.text import inert, one_line

LARGEST_REPORT = 200_000_000


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    """Their names, if all of them are known."""
    passes: list[str] = field(default_factory=list)
    """Likewise. Only a JUnit report gives these."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    def failures_beyond(self, before: "Tally") -> list[str]:
        if len(self.failures) == self.failed and len(before.failures) == before.failed:
            return list(Counter(self.failures) - Counter(before.failures))
        more = self.failed - before.failed
        return [f"{more} more than before"] if more > 0 else []

    def lost_since(self, before: "Tally") -> list[str]:
        """The tests that ran then, and are now gone or skipped."""
        if len(self.passes + self.failures) == self.ran and len(before.passes + before.failures) == before.ran:
            return list(Counter(before.passes + before.failures) - Counter(self.passes + self.failures))
        fewer = before.ran - self.ran
        return [f"{fewer} of the {before.ran} that ran before"] if fewer > 0 else []


def from_reports(files: Iterable[Path], folder: Path) -> Tally | None:
    """None unless there are reports, and all can be read."""
    names: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    reports = [file for file in files if file.is_file() and file.stat().st_size <= LARGEST_REPORT]
    for report in reports:
        try:
            cases = ElementTree.parse(report).iter("testcase")
        except ElementTree.ParseError:
            return None
        for case in cases:
            marks = {child.tag for child in case}
            outcome = "skipped" if "skipped" in marks else "failed" if marks & {"failure", "error"} else "passed"
            name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
            names[outcome].append(one_line(name.replace(f"{folder}/", "")))  # Each worktree has another path.
    passes, failures, skips = names.values()
    return Tally(len(passes), len(failures), len(skips), failures, passes) if reports else None


_SUMMARIES = re.compile(
    "|".join(
        [
            r"^=* ?((?:\d+ [a-z ]+,? )+|no tests ran )in [\d.]+s",  # pytest
            r"^test result: \w+\. (.*)",  # cargo
            r"^Tests: +(.*\d+ total)$",  # jest
            r"^ +Tests +(.*) \(\d+\)$",  # vitest
            r"^ +(\d+ (?:passing|failing|pending))(?: \(\w+\))?$",  # mocha
            r"^(No test(?:s| files) found)",  # jest and vitest
        ]
    ),
    re.MULTILINE,
)
_OUTCOMES = {
    **dict.fromkeys(["passed", "passing", "pass", "xpassed", "PASS"], "passed"),
    **dict.fromkeys(["failed", "failing", "fail", "error", "errors", "failures", "cancelled", "FAIL"], "failed"),
    **dict.fromkeys(["skipped", "ignored", "pending", "todo", "xfailed", "expected failures", "SKIP"], "skipped"),
    "unexpected successes": "failed",
}
_FAILURES = re.compile(
    r"^(?:FAIL|ERROR): (\w+ \(.*)$"  # unittest
    r"|^(?:FAILED|ERROR) ([^\s(]\S*(?:\[.*?\])?)(?: - .*)?$"  # pytest
    r"|^test (\S+) \.\.\. FAILED$"  # cargo
    r"|^--- FAIL: (\S+)",  # go
    re.MULTILINE,
)


def from_output(output: str) -> Tally | None:
    """None for a command that is no test runner, or one that is not known here."""
    text = inert(output)
    found = [*_summaries(text), *_unittest(text), *_node(text), *_go(text)]
    totals: Counter[str] = Counter()
    for word, number in found:
        totals[_OUTCOMES.get(word, "")] += number
    tally = Tally(totals["passed"], totals["failed"], totals["skipped"])
    if not found or (not tally.ran and " left out " in text):
        return None
    failures = ["".join(groups) for groups in _FAILURES.findall(text)]
    return Tally(tally.passed, tally.failed, tally.skipped, failures if len(failures) == tally.failed else [])


def _summaries(text: str) -> Iterator[tuple[str, int]]:
    for groups in _SUMMARIES.findall(text):
        yield "passed", 0
        yield from ((word, int(number)) for number, word in re.findall(r"(\d+) ([a-z]+)", "".join(groups)))


def _unittest(text: str) -> Iterator[tuple[str, int]]:
    for total, ending in re.findall(r"^Ran (\d+) tests? in .*\n\n((?:OK|FAILED|NO TESTS).*)", text, re.MULTILINE):
        others = [(word, int(number)) for word, number in re.findall(r"(\w[a-z ]*)=(\d+)", ending)]
        yield "passed", max(int(total) - sum(number for _, number in others), 0)
        yield from others


def _node(text: str) -> Iterator[tuple[str, int]]:
    for word, number in re.findall(r"^[#\u2139] (pass|fail|cancelled|skipped|todo) (\d+)$", text, re.MULTILINE):
        yield word, int(number)


def _go(text: str) -> Iterator[tuple[str, int]]:
    """Without -v it names only the tests that fail, so a package that passes counts as one test."""
    yield from ((word, 1) for word in re.findall(r"^--- (PASS|FAIL|SKIP): ", text, re.MULTILINE))
    yield from (("failed", 1) for _ in re.findall(r"^FAIL\t\S+ \[\w+ failed\]$", text, re.MULTILINE))
    for line in re.findall(r"^(?:ok|\?) +\t\S+\t.*", text, re.MULTILINE):
        yield "passed", int("[no test" not in line and "=== RUN" not in text)
