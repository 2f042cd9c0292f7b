import asyncio

import pytest

from depute.journal.records import Answer, Gate, Question, RunRecord, TaskRecord, Usage
from depute.journal.summary import Summary
from depute.mcp_server import summaries
from depute.mcp_server.form import Form
from depute.runtime.reporting.status import Status

PLAN = Question("plan", "One task.")
STUCK = Question("decision", "What now?", ["Retry", "Skip"], 1, takes_note=["Retry"])


class Replying:
    def __init__(self, replies):
        self.replies = replies

    async def ask(self, text, title, choices=()):
        assert self.replies[0] in choices or not choices
        return self.replies.pop(0)


@pytest.mark.parametrize(
    ("question", "replies", "answer"),
    [
        (PLAN, ["Reject", "Split it."], Answer(approved=False, note="Split it.")),
        (STUCK, ["2. Skip"], Answer(chosen="Skip")),
        (STUCK, ["1, with a hint", "Use the cache."], Answer(chosen="Retry", note="Use the cache.")),
        (STUCK, ["1, with a hint", None], None),
    ],
)
def test_replies_become_the_answer(question, replies, answer):
    assert asyncio.run(Form(Gate("G-1", "open", None, question, None), "", "").put_to(Replying(replies))) == answer


def test_the_model_is_told_no_diff_and_no_check_output():
    question = Question("decision", "It edits a test.\n\n-assert x", paths=["t"], detail="FAILED t")
    said = summaries.left_open("WORK-01", Gate("G-1", "open", "D-01", question, None), "")
    assert "It edits a test." in said and "assert" not in said and "FAILED" not in said


def test_a_huge_run_makes_a_short_summary():
    class Huge:
        run = RunRecord(
            "WORK-01", "t" * 999, "failed", "r" * 99_999, 0, 0, False, None, Summary(notes=["n" * 999] * 99)
        )
        tasks = tuple(TaskRecord(f"TASK-{n}", "t" * 999, "failed", reason="r" * 999, detail="LOG") for n in range(999))
        status = Status(run, [], [], list(tasks), Usage())

    assert len(said := summaries.of_run(Huge)) < 8000 and "LOG" not in said
    assert len(summaries.of_all([Huge.status] * 999)) < 4000
