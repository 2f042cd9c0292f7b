"""Counts the tests in a check's JUnit reports."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from depute.pipeline.state.test_counts import Tally
from depute.text import one_line

LARGEST_REPORT = 200_000_000

_LOAD_MESSAGES = ("collection failure", "Build error")
_LOAD_NAMES = ("_FailedTest", "Test suite failed to run", "[build failed]", "[setup failed]")


class UnreadableReport(Exception):
    """A report exists and can't be read. The message is a clause that says which report, and why."""


def from_reports(reports: Sequence[Path], folder: Path) -> Tally | None:
    """The tally of all the reports under `folder`, or None if there is none."""
    names: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    unloaded = []
    for report in reports:
        for case in _cases(report, folder):
            marks = {child.tag for child in case}
            outcome = "skipped" if "skipped" in marks else "failed" if marks & {"failure", "error"} else "passed"
            parts = filter(None, [case.get("classname"), case.get("name")])
            # The worktree's path is removed, because it differs from run to run.
            name = one_line(".".join(parts).replace(f"{folder}/", ""))
            names[outcome].append(name)
            if outcome == "failed" and _did_not_load(name, case):
                unloaded.append(name)
    if not reports:
        return None
    passes, failures, skips = names.values()
    return Tally(len(passes), len(failures), len(skips), failures, passes, len(unloaded), load_failures=unloaded)


def _cases(report: Path, folder: Path) -> list[ElementTree.Element]:
    try:
        if report.stat().st_size > LARGEST_REPORT:
            raise ValueError(f"it is larger than {LARGEST_REPORT // 1_000_000} MB")
        if not report.is_file():
            raise ValueError("it is not a regular file")
        root = ElementTree.parse(report).getroot()
        cases = list(root.iter("testcase"))
        if not cases and root.tag not in ("testsuite", "testsuites"):
            raise ValueError(f"it holds <{root.tag}>, which is not JUnit")
    except Exception as error:  # The parser raises ParseError, LookupError, ValueError, MemoryError and more.
        reason = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or repr(error)
        raise UnreadableReport(f"its report {report.relative_to(folder)} can't be read: {one_line(reason)}") from None
    return cases


def _did_not_load(name: str, case: ElementTree.Element) -> bool:
    return any(mark in name for mark in _LOAD_NAMES) or any(child.get("message") in _LOAD_MESSAGES for child in case)
