"""Counts the tests in a test runner's output. `RUNNERS` has one row for each known runner."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from depute.pipeline.state.test_counts import Tally
from depute.text import strip_controls

_OUTCOMES = {
    **dict.fromkeys(["passed", "passing", "pass", "xpassed", "succeeded"], "passed"),
    **dict.fromkeys(["failed", "failing", "fail", "failure", "failures", "error", "errors", "cancelled"], "failed"),
    **dict.fromkeys(["skipped", "skips", "ignored", "pending", "todo", "xfailed", "incomplete"], "skipped"),
    **dict.fromkeys(["total", "tests", "test", "tests run", "total tests", "runs", "examples", "example"], "total"),
    "expected failures": "skipped",
    "unexpected successes": "failed",
}
_COUNTS = re.compile(r"(\d+) ([a-z]+)")
_LABELLED_COUNTS = re.compile(r"([A-Za-z][a-z ]*?)(?:[:=] *| +)(\d+)")
_ARGUMENTS = r"\b[^|;&\n]* "
"""What lies between a program's name and one of its flags."""


@dataclass(frozen=True)
class Format:
    """How to read one test runner. Each pattern searches the whole output, with `re.MULTILINE`."""

    name: str
    summary: str
    """Matches the runner's closing summary, and captures the counts."""
    failures: Callable[[str], list[str]] = lambda _: []
    """Finds the names of the failed tests."""
    unloaded: str | None = None
    """Captures the name of a file that did not load, which its summary does not count."""
    stopped: str | None = None
    """Matches what the runner prints when it gives up."""
    stop_flag: str | None = None
    """Matches a command that tells the runner to give up at a failure."""
    labels_first: bool = False
    """Whether the runner writes `Failed: 2` instead of `2 failed`."""
    correct: Callable[[Tally, str], Tally] = lambda tally, _: tally
    """Corrects the tally, for a runner whose counts and names don't count the same things."""


def from_output(output: str, command: str = "") -> Tally | None:
    """The combined tally of every known runner whose output is in `output`, or None if there is none."""
    text = strip_controls(output)
    tallies = [tally for runner in RUNNERS if (tally := _read(runner, text))]
    tallies = tallies or _without_summary(text, command)
    if not tallies:
        return None
    failed = sum(tally.failed for tally in tallies)
    is_named = all(tally.names_failures for tally in tallies)
    return Tally(
        passed=sum(tally.passed for tally in tallies),
        failed=failed,
        skipped=sum(tally.skipped for tally in tallies),
        failures=[name for tally in tallies for name in tally.failures] if is_named else [],
        unloaded=sum(tally.unloaded for tally in tallies),
        stopped_early=any(tally.stopped_early for tally in tallies) or (failed > 0 and stops_at_failure(command, text)),
        load_failures=[name for tally in tallies for name in tally.load_failures],
        details=[name for tally in tallies for name in tally.details],
    )


def stops_at_failure(command: str, output: str) -> bool:
    """Whether a flag tells the runner to give up: in the command, or in the script that npm says it runs."""
    commands = "\n".join([command, *_all(r"^[>$] (.*)", output[:2000])])
    return any(re.search(runner.stop_flag, commands) for runner in RUNNERS if runner.stop_flag)


def _read(runner: Format, text: str) -> Tally | None:
    summaries = _all(runner.summary, text)
    unloaded = _all(runner.unloaded, text) if runner.unloaded else []
    if not summaries and not unloaded:
        return None
    totals: Counter[str] = Counter()
    for summary in summaries:
        totals += _counted(summary, runner.labels_first)
    tally = Tally(
        totals["passed"],
        totals["failed"] + len(unloaded),
        totals["skipped"],
        runner.failures(text) + unloaded,
        unloaded=len(unloaded),
        stopped_early=bool(runner.stopped and _all(runner.stopped, text)),
        load_failures=unloaded,
    )
    tally = runner.correct(tally, text)
    return tally if tally.failed else replace(tally, failures=[], details=[])


def _counted(summary: str, labels_first: bool) -> Counter[str]:
    pairs = _LABELLED_COUNTS.findall(summary) if labels_first else [pair[::-1] for pair in _COUNTS.findall(summary)]
    totals: Counter[str] = Counter()
    for word, number in pairs:
        totals[_OUTCOMES.get(word.strip().lower(), "")] += int(number)
    if "passed" not in totals:
        totals["passed"] = max(totals["total"] - totals["failed"] - totals["skipped"], 0)
    return totals


def _without_summary(text: str, command: str) -> list[Tally]:
    """The tally of a run that printed no counts: `pytest -qq`, or a build of the tests that failed."""
    if marks := "".join(_all(r"^([.FEsxX]+) +\[ *\d+%\]$", text)) or _all(_PYTEST_FAILURES_HEADING, text):
        count = Counter(marks)
        named = len(_pytest_failures(text) + _all(_PYTEST_SUBTEST, text))
        failed = max(count["F"] + count["E"], named)
        summary = f"{count['.'] + count['X']} passed, {failed} failed, {count['s'] + count['x']} skipped in 0s"
        return list(filter(None, [_read(RUNNERS[0], f"{text}\n{summary}\n")]))
    # A linter's or a build's output has these lines too, and there they are diagnostics.
    if re.search(rf"\b(?:cargo|mvnw?|dotnet){_ARGUMENTS}(?:test|t|nextest|verify)\b", command):
        broken = _all(
            r"^error: could not compile `(.*?)`|^\[ERROR\] (COMPILATION ERROR)|: error CS\d+: .*\[(.*)\]$", text
        )
        if names := _distinct(broken):
            return [Tally(0, len(names), 0, names, unloaded=len(names), stopped_early=True, load_failures=names)]
    return []


def _all(pattern: str, text: str) -> list[str]:
    """What each match captured, with several groups joined by a space."""
    return [" ".join(filter(None, match.groups())) for match in re.finditer(pattern, text, re.MULTILINE)]


def _matching(pattern: str) -> Callable[[str], list[str]]:
    return lambda text: _all(pattern, text)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _with_load_failures(tally: Tally, names: Sequence[str]) -> Tally:
    """For a runner whose summary already counts the files that did not load."""
    return replace(tally, unloaded=len(names), load_failures=list(names))


def _with_more_failures(tally: Tally, names: list[str]) -> Tally:
    return replace(tally, failed=tally.failed + len(names), failures=tally.failures + names)


# A parameter may hold any text, so an id with one ends at the first `]` that the message or the line's end follows.
_PYTEST_ID = r"([^\s(\[][^\[\n]*?(?:\[.*?\])?)(?: - .*)?$"
_PYTEST_FAILURE = rf"^(?:FAILED|ERROR) (?=[^\s:]+(?:::| - |$)){_PYTEST_ID}"
_PYTEST_SUBTEST = r"^SUBFAIL(?:ED)? ?([\[(].*?[\])]) (\S+::\S+?(?:\[.*?\])?)(?: - .*)?$"
_PYTEST_FAILURES_HEADING = r"^=+ (short test summary info) =+$"
_PYTEST_COUNT = r"\d+ (?:(?:subtests )?(?:passed|failed|skipped)|deselected|x?failed|xpassed|errors?|warnings?)"


def _pytest_failures(text: str) -> list[str]:
    """Read only the closing list of each run, since a test's log may have lines that start with ERROR."""
    runs = re.split(r"^=+ short test summary info =+$", text, flags=re.MULTILINE)
    lists = [re.split(r"^.* in [\d.]+s(?: \(.*\))?(?: =+)?$", run, maxsplit=1, flags=re.MULTILINE)[0] for run in runs]
    return _all(_PYTEST_FAILURE, "\n".join(lists[1:] or lists))


def _correct_pytest(tally: Tally, text: str) -> Tally:
    files = [name for name in tally.failures if "::" not in name] or _all(r"^_+ ERROR collecting (.*?) _+$", text)
    uncollected = sum(map(int, _all(r"Interrupted: (\d+) errors? during collection", text)))
    tally = replace(_with_load_failures(tally, files), unloaded=max(len(files), uncollected))
    subtests = re.findall(_PYTEST_SUBTEST, text, re.MULTILINE)
    if not subtests or len(tally.failures) + len(subtests) != tally.failed:
        return tally
    # It counts each failed subtest, and a unittest case that has some as passed.
    hidden = _distinct(test for _, test in subtests if test not in tally.failures)
    return replace(
        tally,
        passed=max(tally.passed - len(hidden), 0),
        failed=len(tally.failures + hidden),
        failures=tally.failures + hidden,
        details=[f"{test} {parameters}" for parameters, test in subtests],
    )


def _correct_unittest(tally: Tally, text: str) -> Tally:
    """Its summary counts every failed subtest, and errors in `setUpClass`, which are not among the tests it ran."""
    tally = _with_load_failures(tally, [name for name in tally.failures if "loader._FailedTest" in name])
    total = sum(map(int, _all(r"^Ran (\d+) tests? in .*\n\n(?:OK|FAILED)", text)))
    if not tally.names_failures:
        return replace(tally, passed=max(total - tally.failed - tally.skipped, 0))
    tests = _distinct(name[: name.index(")") + 1] for name in tally.failures)
    fixtures = sum(bool(re.match(r"(?:setUp|tearDown)(?:Class|Module) ", name)) for name in tests)
    return replace(
        tally,
        passed=max(total - len(tests) + fixtures - tally.skipped, 0),
        failed=len(tests),
        failures=tests,
        details=[name for name in tally.failures if name not in tests],
    )


def _correct_go(_: Tally, text: str) -> Tally:
    """Count package by package. Without -v it names only failures, so a package that passes counts as one test."""
    passed, failures, details, unloaded, stopped = len(_all(r"^--- (PASS): ", text)), [], [], [], False
    *parts, rest = re.split(r"^(ok|FAIL|\?) *\t(\S+)[\t ](.*)$", text, flags=re.MULTILINE)
    for printed, verdict, package, remark in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        if verdict == "ok" and "[no test" not in remark and "=== RUN" not in printed:
            passed += 1
        elif verdict == "FAIL" and remark.endswith(" failed]"):
            unloaded.append(package)
        elif verdict == "FAIL":
            named = _all(r"^--- FAIL: (\S+)", printed)
            failures += named or [package]
            details += [f"{package} {name}" for name in _all(r"^ *--- FAIL: (\S+)", printed)]
            stopped |= not named or not _all(r"^(FAIL)$", printed)  # Only a test program that gets to its end says so.
    failures += _all(r"^--- FAIL: (\S+)", rest) + unloaded
    skipped = len(_all(r"^--- (SKIP): ", text))
    return Tally(passed, len(failures), skipped, failures, [], len(unloaded), stopped, unloaded, details)


def _cargo_failures(text: str) -> list[str]:
    lists = _all(r"^failures:\n((?:    .*\n)+)\n*test result: ", text)
    names = [line.strip() for found in lists for line in found.splitlines()]
    names = names or _all(r"^test (.+?)(?: - should panic| - compile fail)? \.\.\. FAILED$", text)
    return [re.sub(r" \(line \d+\)", "", name) for name in names]


def _correct_cargo(tally: Tally, text: str) -> Tally:
    """It stops at the first target that fails, unless it ends with a list of them. One that crashes has no summary."""
    targets = _all(r"^error: (?:doc)?test failed, to rerun pass (.*)", text)
    crashed = _all(r"^error: test failed, to rerun pass (.*)\n\nCaused by:\n.*\(signal: ", text)
    went_on = bool(_all(r"^error: (\d+) targets? failed:", text))
    is_unreported = len(targets) > len(_all(r"^test result: (FAILED)", text))
    stopped = bool(crashed) or is_unreported or (bool(targets) and not went_on)
    return replace(_with_more_failures(tally, crashed), stopped_early=stopped)


def _jest_failures(text: str) -> list[str]:
    """A title is printed once for each of its errors, and again in the closing summary."""
    names, file = [], ""
    for heading, title in re.findall(r"^ ?FAIL +(.*?)(?: \([\d.]+ m?s.*\))?$|^  ● (.*)$", text, re.MULTILINE):
        file = heading or file
        if title and title != "Console" and file:
            names.append(file if title == "Test suite failed to run" else f"{file} \u203a {title}")
    return _distinct(names)


def _correct_jest(tally: Tally, _: str) -> Tally:
    files = [name for name in tally.failures if " \u203a " not in name]
    return replace(_with_load_failures(tally, files), failed=tally.failed + len(files))


def _correct_vitest(tally: Tally, text: str) -> Tally:
    """Its count of tests leaves out failed suites and unhandled errors. After `bail` its total exceeds the rest."""
    sections = "".join(_all(r"Failed Suites \d+ ((?s:.*?))(?:Failed Tests \d|^ Test Files)", text))
    suites = _distinct(_all(r"^ FAIL +(.*?)(?: \[ .* \])?$", sections))
    tests = [name for name in tally.failures if name not in suites]
    total = sum(map(int, _all(r"^ +Tests +.* \((\d+)\)$", text)))
    errors = ["an unhandled error"] * sum(map(int, _all(r"^ +Errors +(\d+) errors?$", text)))
    tally = replace(tally, failures=tests, stopped_early=total > tally.ran + tally.skipped)
    files = [name for name in suites if " > " not in name]
    return _with_load_failures(_with_more_failures(tally, suites + errors), files)


def _mocha_failures(text: str) -> list[str]:
    lists = "".join(re.split(r"^  \d+ failing$", text, flags=re.MULTILINE)[1:])
    return [" ".join(title.split()) for title in _all(r"^  \d+\) (.*?(?:\n {7,}\S.*?){0,20}?):\n {5,6}\S", lists)]


def _correct_node(tally: Tally, text: str) -> Tally:
    """Name the failures, from TAP or from the closing list of the spec reporter."""
    names, files, path = [], [], dict[int, str]()
    for indent, opened, title, fields in re.findall(
        r"^( *)(?:# Subtest: (.*)|not ok \d+ - (.*)\n((?:\1  .*\n)*))", text, re.MULTILINE
    ):
        path = {depth: name for depth, name in path.items() if depth < len(indent)} | {len(indent): opened or title}
        if title and "type: 'suite'" not in fields and not re.search(r" # (?:TODO|SKIP)", title):
            names.append(" > ".join(path.values()))
            if re.search(r"^ +exitCode: ", fields, re.MULTILINE):
                files.append(names[-1])
    listed = re.findall(r"^test at (.*):\d+:\d+\n✖ (.*?)(?: \([\d.]+ms\))?(?: (#) .*)?$", text, re.MULTILINE)
    if not names and listed:
        files = [file for file, title, _ in listed if title.endswith(file)]
        names = [file if title.endswith(file) else f"{file} > {title}" for file, title, todo in listed if not todo]
        # The list leaves out tests that failed only because their subtests did.
        tally = replace(tally, passed=max(tally.ran - len(names), 0), failed=len(names)) if tally.failed else tally
    return _with_load_failures(replace(tally, failures=names), files)


def _tape_failures(text: str) -> list[str]:
    """It counts assertions, so each is named by its test and its message."""
    names, test = [], ""
    for title, message in re.findall(r"^# (.*)|^not ok \d+ (?!.* # TODO)(.*)", text, re.MULTILINE):
        test = title or test
        if not title:
            names.append(f"{test}: {message}")
    return names


def _correct_ava(tally: Tally, text: str) -> Tally:
    """It gives no count of passes beside failures, and runs a failure's title together with its message."""
    lines = set(text.splitlines())
    names = []
    for line in _all(r"^  [✘✖] \[fail\]: (.*)", text):
        starts = (line.rsplit(" ", words)[0] for words in range(line.count(" ") + 1))
        names.append(next((start for start in starts if f"  {start}" in lines), line))
    passed = tally.passed or len(_all(r"^  (✔) (?!\[expected fail\])", text))
    rejections = ["an unhandled rejection"] * sum(map(int, _all(r"^  (\d+) unhandled rejections?$", text)))
    return _with_more_failures(replace(tally, passed=passed, failures=names + tally.load_failures), rejections)


def _correct_ctest(_: Tally, text: str) -> Tally:
    totals = [(int(failed), int(total)) for failed, total in re.findall(r"(\d+) tests failed out of (\d+)", text)]
    totals += [(0, int(total)) for total in _all(r"^100% tests passed out of (\d+)", text)]
    listed = re.findall(r"^\t *\d+ - (.*?) \(([^()]*)\)(?: {2,}.*)?$", text, re.MULTILINE)
    failed, skipped = sum(failed for failed, _ in totals), sum(state == "Skipped" for _, state in listed)
    names = [name for name, state in listed if state not in ("Skipped", "Disabled")]
    tally = Tally(max(sum(total for _, total in totals) - failed - skipped, 0), failed, skipped, names)
    return _with_load_failures(tally, [name for name, state in listed if state == "Not Run"])


RUNNERS = (
    Format(
        "pytest",
        summary=rf"^(?:=+ )?((?:\d+ [a-z ]+, )*{_PYTEST_COUNT}(?:, \d+ [a-z ]+?)*|no tests ran) in [\d.]+s",
        failures=_pytest_failures,
        stopped=r"^!+ (.*(?:stopping after|Interrupt|Exit:).*) !+$|^(INTERNALERROR)>",
        stop_flag=rf"pytest{_ARGUMENTS}(?:-[qvsl]*x[qvsl]*|--exitfirst)(?!\S)",
        correct=_correct_pytest,
    ),
    Format(
        "unittest",
        summary=r"^Ran \d+ tests? in .*\n\n(?:OK|FAILED|NO TESTS)(.*)",
        labels_first=True,
        failures=_matching(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+ \(.*\).*)$"),
        stop_flag=rf"unittest{_ARGUMENTS}-[vqbc]*f[vqbc]*(?!\S)|--failfast",
        correct=_correct_unittest,
    ),
    Format(
        "go",
        summary=r"^(?:(?:ok|FAIL|\?) *\t\S+[\t ][\d(\[]|--- (?:PASS|FAIL|SKIP): )",
        stop_flag=r"\s-(?:test\.)?failfast",
        correct=_correct_go,
    ),
    Format(
        "cargo",
        summary=r"^test result: \w+\. (.*)|^error: test failed, to rerun pass",
        failures=_cargo_failures,
        correct=_correct_cargo,
    ),
    Format(
        "jest",
        summary=r"^Tests: +(.*\d+ total)$|^No tests found",
        failures=_jest_failures,
        stopped=r"^Test Suites: (?!.*skipped).* (\d+ of \d+) total$",
        stop_flag=rf"--bail(?![= ]0)|(?:jest|mocha){_ARGUMENTS}-b(?!\S)",
        correct=_correct_jest,
    ),
    Format(
        "vitest",
        summary=r"^ +Tests +(?:(.*) \(\d+\)|no tests)$|^No test files found",
        failures=lambda text: _distinct(_all(r"^ FAIL +(.* > .*)$", text)),
        correct=_correct_vitest,
    ),
    Format(
        "mocha",
        summary=r"^ +(\d+ (?:passing|failing|pending))(?: \(\w+\))?$",
        failures=_mocha_failures,
        unloaded=r"^ ?(Exception during run):",
    ),
    Format(
        "node:test",
        summary=r"^[#\u2139] ((?:pass|fail|cancelled|skipped|todo) \d+)$",
        labels_first=True,
        correct=_correct_node,
    ),
    Format(
        "tape",
        summary=r"^# tests \d+\n# (pass  \d+)\n(?:# (?:skip|todo)  \d+\n)*(?:# (fail  \d+))?",
        labels_first=True,
        failures=_tape_failures,
    ),
    Format(
        "ava",
        summary=r"^  (\d+) (?:tests?|hooks?) (passed|failed|skipped|todo)$",
        unloaded=r"^  [✘✖] (\S+) exited (?:with a non-zero exit code|due to)",
        stopped=r"^  `(--fail-fast)` is on|^  \d+ tests? (remained pending)",
        correct=_correct_ava,
    ),
    Format(
        "rspec",
        summary=r"^(\d+ examples?, \d+ failures?(?:, \d+ pending)?)",
        failures=_matching(r"^rspec '?(?:\./)?(\S+?)(?::\d+|\[[\d:]+\])'? # (.*)"),
        unloaded=r"^An error occurred (?:while loading (?:\./)?(.*)\.|in (an? .* hook)\.)$",
        stop_flag=r"--fail-fast",
    ),
    Format(
        "minitest",
        summary=r"^(\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, \d+ skips)",
        # A spec's number changes when another is put before it.
        failures=lambda text: [
            re.sub(r"#test_\d{4}_", "#", name)
            for name in _all(r"^(?: +\d+\) )?(?:Failure|Error):\n(.*#.*?)(?: \[.*\])?:$", text)
        ],
        stopped=r"^(Interrupted)\. Exiting",
    ),
    Format(
        "surefire",
        summary=r"^(?:\[\w+\] )?(Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+)(?:, Flakes: \d+)?$",
        labels_first=True,
        failures=_matching(r"^(?:\[ERROR\] |(?!\[))(?!Tests run:)(\S.*?) (?:-- | )Time elapsed: .* <<< \w+!$"),
        stopped=r"^\[INFO\] .* (SKIPPED)$|(forked VM terminated)",
        stop_flag=r"skipAfterFailureCount",
    ),
    Format(
        "phpunit",
        summary=r"^(Tests: \d+, Assertions: .*)\.$|^OK \(\d+ tests?, |^No tests executed!",
        labels_first=True,
        failures=lambda text: _all(
            r"^\d+\) (\S+::.*)",
            "".join(_all(r"^There (?:was|were) \d+ (?:error|failure)s?:$((?s:.*?))^(?:--$|Tests: )", text)),
        ),
        stop_flag=r"--stop-on-(?:failure|error|defect)",
        correct=lambda tally, text: replace(
            tally, passed=tally.passed + sum(map(int, _all(r"^OK \((\d+) test", text)))
        ),
    ),
    Format(
        "ctest",
        summary=r"^\d+% tests passed(?:, \d+ tests failed)? out of \d+|^No tests were found!!!",
        correct=_correct_ctest,
    ),
    Format(
        "dotnet",
        summary=r"^ *(?:Passed|Failed|Skipped)! +- (Failed: .*?Total: +\d+)|^Test summary: (total: .*skipped: \d+)"
        r"|^(Total tests: \d+(?:\n +(?:Passed|Failed|Skipped): \d+)+)",
        labels_first=True,
        failures=_matching(r"^  Failed (.*) \[[^\]]*s\]$"),
        stopped=r"^(Test Run Aborted)",
    ),
)
