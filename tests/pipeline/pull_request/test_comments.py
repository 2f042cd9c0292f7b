import pytest

from depute.pipeline.pull_request.comments import Reply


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
