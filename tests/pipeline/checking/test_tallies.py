import pytest

from depute.pipeline.checking.tallies import Tally, from_output, from_reports

OUTPUTS = {
    "unittest, none": ("\n---\nRan 0 tests in 0.000s\n\nOK\n", Tally()),
    "unittest 3.12, none": ("Ran 0 tests in 0.000s\n\nNO TESTS RAN\n", Tally()),
    "unittest, skipped": ("Ran 2 tests in 0.000s\n\nOK (skipped=1, expected failures=1)\n", Tally(0, 0, 2)),
    "unittest, red": (
        "FAIL: test_a (m.T.test_a)\nERROR: test_b (m.T.test_b)\nRan 5 tests in 1s\n\nFAILED (failures=1, errors=1)\n",
        Tally(3, 2, 0, ["test_a (m.T.test_a)", "test_b (m.T.test_b)"]),
    ),
    "pytest, none": ("\nno tests ran in 0.01s\n", Tally()),
    "pytest, deselected": ("=== 3 deselected in 0.01s ===\n", Tally()),
    "pytest, in colour": ("\x1b[32m4 passed\x1b[0m, \x1b[33m1 warning\x1b[0m\x1b[32m in 61.20s (0:01:01)\n", Tally(4)),
    "pytest, red": (
        "FAILED t.py::test_a[x y] - assert 1\n== 1 failed, 2 passed, 1 skipped in 0.1s ==\n",
        Tally(2, 1, 1, ["t.py::test_a[x y]"]),
    ),
    "cargo": (
        "test a::b ... FAILED\ntest result: FAILED. 3 passed; 1 failed; 2 ignored; 0 measured; 0 filtered out\n"
        "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured\n",
        Tally(3, 1, 2, ["a::b"]),
    ),
    "go, none": ("?   \texample.test/a\t[no test files]\nok  \texample.test/b\t0.1s [no tests to run]\n", Tally()),
    "go": ("--- FAIL: TestA (0.00s)\nFAIL\nok  \texample.test/b\t(cached)\n", Tally(1, 1, 0, ["TestA"])),
    "go -v, skipped": ("=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \texample.test/a\t0.1s\n", Tally(0, 0, 1)),
    "node": ("# tests 3\n# pass 2\n# fail 0\n# cancelled 0\n# skipped 1\n# todo 0\n", Tally(2, 0, 1)),
    "jest": ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total\n", Tally(2, 0, 1)),
    "jest, none": ("No tests found, exiting with code 0\n", Tally()),
    "vitest": (" Test Files  1 failed (1)\n      Tests  1 failed | 4 passed (5)\n", Tally(4, 1)),
    "mocha": ("\n  0 passing (1ms)\n  2 pending\n", Tally(0, 0, 2)),
    "a linter": ("All checks passed!\nFound 3 errors in 2 files\n", None),
    "cut off": ("[… 9,000 bytes left out …]\ntest result: ok. 0 passed; 0 failed; 0 ignored\n", None),
}


@pytest.mark.parametrize(("output", "tally"), OUTPUTS.values(), ids=OUTPUTS)
def test_runners_last_words_are_counted(output, tally):
    assert from_output(output) == tally


def test_report_is_read_at_any_depth_and_without_the_worktrees_path(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text(
        f'<testsuites><testcase name="{tmp_path}/a.js"><failure/></testcase><testsuite><testsuite>'
        '<testcase classname="c" name="b"/><testcase name="d"><skipped/><failure/></testcase>'
        "</testsuite></testsuite></testsuites>"
    )
    assert from_reports([report], tmp_path) == Tally(1, 1, 1, ["a.js"], ["c.b"])
    report.write_text("<testsuites><testca")
    assert from_reports([report], tmp_path) is None


def test_one_failure_does_not_stand_in_for_another():
    before, now = Tally(1, 1, 0, ["old"], ["kept"]), Tally(1, 1, 0, ["new"], ["old"])

    assert (now.failures_beyond(before), now.lost_since(before)) == (["new"], ["kept"])
    assert Tally(1, 3).failures_beyond(before) == ["2 more than before"]
