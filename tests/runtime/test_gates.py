import pytest

from depute.journal.records import Gate, Question, normalize_id
from depute.runtime import gates


@pytest.mark.parametrize(
    ("options", "said", "chosen"),
    [
        (["yes", "no"], "Yes.", "yes"),
        (["Yes", "No"], "n", "No"),
        (["yes", "no"], "yes, but later", "yes, but later"),
        (["normalise", "keep"], "no", "no"),
        (["id", "ID"], "ID", "ID"),
        (["id", "ID"], "Id", "Id"),
    ],
)
def test_words_that_can_mean_only_one_option_choose_it(options, said, chosen):
    gate = Gate("G-1", "open", "D-01", Question("decision", "Which?", options), None)
    assert gates.choice(gate, said).chosen == chosen


@pytest.mark.parametrize(
    ("typed", "kind", "written"),
    [("work1", "", "WORK-01"), (" g01 ", "G", "G-1"), ("d-1", "G", "D-01"), ("7", "TASK", "TASK-07"), ("²", "T", "²")],
)
def test_an_id_may_be_typed_loosely(typed, kind, written):
    assert normalize_id(typed, kind) == written
