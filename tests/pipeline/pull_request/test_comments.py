import pytest

from depute.journal.records import Gate, Question
from depute.pipeline.documents.templating import render
from depute.pipeline.pull_request.posts import Reply


@pytest.mark.parametrize(
    ("comment", "reply"),
    [
        ("/depute approve", Reply("approve", None, "")),
        (" `/Depute Answer g-3 2`\r\n", Reply("answer", "G-3", "2")),
        ("/depute reject: shorter,\r\nplease", Reply("reject", None, "shorter,\nplease")),
        ("> /depute approve\n\nShall I?", None),
        ("Don't type /depute approve", None),
        ("/depute approved", None),
    ],
)
def test_only_a_comment_that_starts_with_a_command_is_an_answer(comment, reply):
    assert Reply.read(comment) == reply


@pytest.mark.parametrize("detail", ["FAILED test_login", ""])
def test_a_posted_gate_says_where_its_details_are_and_does_not_quote_them(detail):
    question = Question("decision", "TASK-01 has not landed.", ["Retry", "Skip"], 1, detail=detail)

    post = render("posts/gate", work={"id": "WORK-01"}, gate=Gate("G-1", "open", None, question, None), complaint="")

    assert ("`depute status WORK-01` has the details." in post) == bool(detail)
    assert "test_login" not in post
