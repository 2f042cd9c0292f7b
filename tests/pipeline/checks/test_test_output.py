"""Each file in `outputs` is a command, and then what the real program printed, less its stack traces."""

from pathlib import Path

import pytest

from depute.pipeline.checks.test_output import from_output
from depute.pipeline.state.test_counts import Tally

RECORDED = Path(__file__).with_name("outputs")
JEST = ["j/a.test.js \u203a calc \u203a add \u203a carries one", "j/a.test.js \u203a top"]
CASES = ["test_a.py::T::test_bad", "test_a.py::T::test_unexp"]
PARAMETERS = ["test_p.py::test_x[a - b]", "test_p.py::test_x[c] d]"]
FIXTURE, SUBTESTS = "test_a.py::U::test_u", "test_a.py::T::test_sub"

# Passed, skipped, failed tests, files that did not load, and whether it stopped early.
EXPECTED = {
    "pytest": (1, 0, [*CASES, *PARAMETERS * 2, FIXTURE, SUBTESTS], ["test_g.py"], False),
    "pytest-collection": (0, 0, [], ["test_g.py"], True),
    "pytest-qq": (1, 0, [*CASES, FIXTURE, SUBTESTS], [], False),
    "pytest-x": (0, 0, CASES[:1], [], True),
    "unittest": (
        1,
        0,
        ["setUpClass (test_a.U)", *(f"test_{name} (test_a.T.test_{name})" for name in ("bad", "sub", "unexp"))],
        ["test_g (unittest.loader._FailedTest.test_g)"],
        False,
    ),
    "go": (0, 0, ["TestT", "TestP", "e.test/m/d"], ["e.test/m/c"], True),
    "go-v": (1, 0, ["TestT"], [], False),
    "cargo": (1, 0, ["t::bad", "t::sp"], [], True),
    "cargo-all": (2, 0, ["t::bad", "t::sp", "src/lib.rs - a"], [], False),
    "cargo-compile": (0, 0, [], ["c"], True),
    "jest": (1, 1, JEST, ["j/b.test.js"], False),
    "jest-bail": (1, 1, JEST, [], True),
    "vitest": (1, 1, ["v/a.test.js > calc > add > carries one", "v/a.test.js > top"], ["v/b.test.js"], False),
    "mocha": (1, 1, ["top", "calc add carries one"], [], False),
    "mocha-load": (0, 0, [], ["Exception during run"], False),
    "node-tap": (1, 2, ["calc > add > carries one", "top", "par > kid", "par"], ["n/b.test.js"], False),
    "node-spec": (2, 2, [f"n/a.test.js > {title}" for title in ("carries one", "top", "kid")], ["n/b.test.js"], False),
    "tape": (2, 0, ["adds: should be strictly equal", "adds: msg"], [], False),
    "ava": (1, 1, ["a \u203a adds", "a \u203a thr"], ["av/b.js"], False),
    "rspec": (1, 1, ["a_spec.rb Calc carries one"], [], False),
    "rspec-load": (0, 0, [], ["b_spec.rb"], False),
    "minitest": (1, 1, ["T#test_bad", "T#test_err", "Calc#carries one"], [], False),
    "phpunit": (2, 1, ["ATest::testErr", "ATest::testBad"], [], False),
    "phpunit-ok": (1, 0, [], [], False),
    "ctest": (1, 1, ["bad"], ["nr"], False),
}

SUREFIRE = """\
[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- in a.CalcTest
[ERROR] a.CalcTest.adds -- Time elapsed: 0.01 s <<< FAILURE!
[ERROR] halves(a.CalcTest)  Time elapsed: 0.01 s  <<< ERROR!
[ERROR] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1
"""
DOTNET = (
    "  Failed A.Adds [1 ms]\nFailed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3, Duration: 9 ms\n"
)

SUMMARIES = {
    "unittest, none": ("\n---\nRan 0 tests in 0.000s\n\nOK\n", Tally()),
    "unittest 3.12, none": ("Ran 0 tests in 0.000s\n\nNO TESTS RAN\n", Tally()),
    "unittest, skipped": ("Ran 2 tests in 0.000s\n\nOK (skipped=1, expected failures=1)\n", Tally(0, 0, 2)),
    "unittest, names cut off": ("Ran 5 tests in 1s\n\nFAILED (failures=1, errors=1)\n", Tally(3, 2)),
    "pytest, none": ("\nno tests ran in 0.01s\n", Tally()),
    "pytest, deselected": ("=== 3 deselected in 0.01s ===\n", Tally()),
    "pytest, in colour": ("\x1b[32m4 passed\x1b[0m, \x1b[33m1 warning\x1b[0m\x1b[32m in 61.20s (0:01:01)\n", Tally(4)),
    "pytest, with a plugin's count": ("== 2 passed, 1 rerun in 0.1s ==\n", Tally(2)),
    "pytest, with a log": (
        "ERROR boom\n== short test summary info ==\nFAILED t.py::test_a - x\n1 failed in 0.1s\n",
        Tally(0, 1, 0, ["t.py::test_a"]),
    ),
    "pytest -qq, green": ("..s    [100%]\n", Tally(2, 0, 1)),
    "go, none": ("?   \texample.test/a\t[no test files]\nok  \texample.test/b\t0.1s [no tests to run]\n", Tally()),
    "go": ("--- FAIL: TestA (0.00s)\nFAIL\n", Tally(0, 1, 0, ["TestA"])),
    "go, green": ("ok  \texample.test/b\t(cached)\n", Tally(1)),
    "go -v, skipped": ("=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \texample.test/a\t0.1s\n", Tally(0, 0, 1)),
    "jest, none": ("No tests found, exiting with code 0\n", Tally()),
    "vitest, bailed": ("      Tests  1 failed | 2 passed (5)\n", Tally(2, 1, stopped_early=True)),
    "mocha": ("\n  0 passing (1ms)\n  2 pending\n", Tally(0, 0, 2)),
    "surefire": (SUREFIRE, Tally(2, 2, 1, ["a.CalcTest.adds", "halves(a.CalcTest)"])),
    "dotnet": (DOTNET, Tally(2, 1, 0, ["A.Adds"])),
    "dotnet 9": ("Test summary: total: 7, failed: 0, succeeded: 6, skipped: 1, duration: 1s\n", Tally(6, 0, 1)),
    "two runners": ("2 passed in 0.1s\n\n  3 passing (1ms)\n", Tally(5)),
    "a linter": ("All checks passed!\nFound 3 errors in 2 files\n12 files checked in 0.1s\n", None),
    "a build": ("error: could not compile `c` (lib) due to 1 previous error\n", None),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_real_runners_failures_are_counted_and_named(name):
    command, _, output = (RECORDED / f"{name}.txt").read_text(encoding="utf-8").partition("\n")
    passed, skipped, tests, files, stopped = EXPECTED[name]

    tally = from_output(output, command)

    assert (tally.passed, tally.skipped, tally.stopped_early) == (passed, skipped, stopped)
    assert (tally.failed, sorted(tally.failures)) == (len(tests + files), sorted(tests + files))
    assert (tally.unloaded, tally.load_failures) == (len(files), files)


@pytest.mark.parametrize(("output", "tally"), SUMMARIES.values(), ids=SUMMARIES)
def test_runners_last_words_are_counted(output, tally):
    assert from_output(output) == tally


@pytest.mark.parametrize(
    ("command", "echoed", "stopped"),
    [
        ("python -m unittest -vf", "", True),
        ("go test -failfast ./...", "", True),
        ("npm test", "> mocha -b test\n", True),
        ("rspec --fail-fast", "", True),
        ("python -m unittest && rm -f x", "", False),
        ("jest --bail=0", "", False),
    ],
)
def test_flags_tell_that_a_runner_gave_up_where_its_output_does_not(command, echoed, stopped):
    assert from_output(f"{echoed}  1 failing\n", command).stopped_early == stopped
    assert not from_output(f"{echoed}  1 passing\n", command).stopped_early


def test_tape_counts_its_failures_below_its_skips():
    tally = from_output("# adds\nnot ok 1 is equal\n\n1..3\n# tests 3\n# pass  2\n# skip  1\n# fail  1\n")

    assert (tally.passed, tally.failures) == (2, ["adds: is equal"])
