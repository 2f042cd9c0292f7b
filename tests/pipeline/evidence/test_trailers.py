import pytest
from hypothesis import given
from hypothesis import strategies as st

from depute.config import Check
from depute.pipeline.evidence import trailers
from depute.pipeline.evidence.trailers import Command, Record, Share
from depute.pipeline.state.check_result import Before
from depute.text import one_line

HEAD = "Subject\n\nDepute-Work: WORK-01\nDepute-Revision: 1\nDepute-Task: TASK-01\nDepute-Criteria: AC-1\n"

PIECES = ["fixes #1", "@me", '"', "\\", "\n", "\n\n", " ", "\x1b[2J", "\u202e", "\u2028", "é", "Depute-Work: W", "a"]
texts = st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).strip()).filter(bool)


@given(texts, texts)
def test_what_is_written_is_read_back(run, setup):
    command = Command(Check(run=run, junit="out put/@x/*.xml", timeout=0.5), False, Before("passed", 2))
    record = Record("WORK-01", "ab12", 2, "TASK-03", {"AC-1": 'It "fixes #1".', "AC-2": ""}, [command], setup)

    written = trailers.written(record)

    assert list(trailers.read(f"Subject\n\n{written}\nSigned-off-by: Someone\n")) == [record]
    assert all(line.isprintable() for line in written.split("\n")) and " fixes #" not in written


@given(texts, st.lists(st.integers(1, 30), unique=True))
def test_proof_and_the_works_criteria_are_read_back(name, numbers):
    shares = {
        "AC-1": Share("proven", ["tests/test_a.py::Calc::test_add", one_line(f"a b.test.js::{name}")]),
        "AC-2": Share("judged", awaited=["TASK-04", "TASK-100"]),
        "AC-3": Share("unproven"),
    }
    required = [f"AC-{number}" for number in numbers]
    record = Record("WORK-01", "ab12", 1, "TASK-03", dict.fromkeys(shares, ""), shares=shares, required=required)

    written = trailers.written(record)

    assert list(trailers.read(f"Subject\n\n{written}\n")) == [record]
    assert all(line.isprintable() for line in written.split("\n")) and " fixes #" not in written


def test_criteria_in_a_row_are_written_as_a_range():
    required = ["AC-1", "AC-2", "AC-3", "AC-5", "AC-06", "AC-7"]
    record = Record("WORK-01", "ab12", 1, "TASK-01", {}, required=required)

    written = trailers.written(record)

    assert "Depute-Required: AC-1..AC-3, AC-5, AC-06, AC-7" in written.split("\n")
    assert list(trailers.read(written)) == [record]


def test_standing_of_a_later_version_is_taken_as_unproven():
    [record] = trailers.read(HEAD + "Depute-Proof: AC-1 certain colour=blue\nDepute-Test: AC-9 a.py::test_a")

    assert record.shares == {"AC-1": Share("unproven")}


@pytest.mark.parametrize(
    "rest",
    [
        'Depute-Check: "open',
        'Depute-Check: "\\u0000"',
        'Depute-Check: "\\ud800"',
        "Depute-Check:",
        "Depute-Check: true\nDepute-Required: AC-1..AC-999999",
        'Depute-Check: true\nDepute-Proof: AC-1 proven\nDepute-Test: AC-1 "open',
        "Depute-Check: " + "x" * 200_000,
        "Depute-Check: rm -r\nbuild/tmp",
        *(
            f"Depute-Check: true\nDepute-Result: {fields}"
            for fields in ["timeout=nan", "timeout=-1", "more-tests=x", "junit=/**", "junit=../*", "junit={a,/b}", "?"]
        ),
        "Depute-Check: true\nDepute-Result: junit=" + "{a,b}" * 30,
    ],
    ids=lambda rest: rest[-24:],
)
def test_damaged_record_has_no_commands(rest):
    [record] = trailers.read(HEAD + rest)

    assert record.damage and not record.commands


def test_fields_and_trailers_of_a_later_version_are_passed_over():
    [record] = trailers.read(HEAD + "Depute-Mood: good\nDepute-Check: true\nDepute-Result: before=odd colour=blue")

    assert record.commands == [Command(Check(run="true"))]


def test_quoted_trailers_and_a_merge_of_the_base_are_no_evidence():
    assert not list(trailers.read(HEAD.replace("\n", "\n    ")))
    assert not list(trailers.read("Merge main\n\nDepute-Work: WORK-01\n"))
