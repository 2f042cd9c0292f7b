import pytest

from depute.pipeline.checks import junit
from depute.pipeline.state.test_counts import Tally


def test_report_is_read_at_any_depth_and_without_the_worktrees_path(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text(
        f'<testsuites><testcase name="{tmp_path}/a.js"><failure/></testcase><testsuite><testsuite>'
        '<testcase classname="c" name="b"/><testcase name="d"><skipped/><failure/></testcase>'
        '<testcase name="e"><error message="collection failure"/></testcase></testsuite></testsuite></testsuites>'
    )
    assert junit.from_reports([report], tmp_path) == Tally(1, 2, 1, ["a.js", "e"], ["c.b"], 1, load_failures=["e"])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("<testsuites><testca", "unclosed token"),
        ("", "no element found"),
        ('<?xml version="1.0" encoding="klingon"?><testsuites/>', "unknown encoding"),
        ('<?xml version="1.0" encoding="shift_jis"?><testsuites/>', "multi-byte"),
        ("<html/>", "not JUnit"),
        (f"<testsuites>{' ' * 100}</testsuites>", "larger than"),
    ],
)
def test_report_that_cannot_be_read_is_named_with_the_reason(tmp_path, monkeypatch, text, reason):
    monkeypatch.setattr(junit, "LARGEST_REPORT", 100)
    (tmp_path / "r.xml").write_text(text)

    with pytest.raises(junit.UnreadableReport, match=f"its report r.xml can't be read: .*{reason}"):
        junit.from_reports([tmp_path / "r.xml"], tmp_path)
