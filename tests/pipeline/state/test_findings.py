from depute.pipeline.state.findings import merged
from depute.pipeline.state.role_results import Finding

from support.roles import finding


def found(*args, **fields):
    return Finding(**finding(*args, **fields))


def test_duplicates_merge_at_the_highest_severity_and_distinct_faults_do_not():
    security = [found("medium", "The name reaches the shell"), found("low", "A secret is logged")]
    correctness = [found("critical", "A quote breaks the command"), found("low", "The secret is logged", line=3)]
    elsewhere = [found("low", "A secret is logged", file="other.txt")]

    faults = merged({"security": security, "correctness": correctness, "data": elsewhere}, [])

    assert [(each.id, each.finding.severity, each.domains) for each in faults] == [
        ("F-1", "critical", ["correctness", "security"]),
        ("F-2", "low", ["security", "correctness"]),
        ("F-3", "low", ["data"]),
    ]
    assert faults[0].also == security[:1]


def test_finding_keeps_its_id_when_it_moves_but_not_when_it_grows_worse():
    earlier = merged({"security": [found("medium", "One thing"), found("medium", "Another matter", line=50)]}, [])

    later = merged({"security": [found("high", "One thing"), found("medium", "Another matter", line=90)]}, earlier)

    assert [each.id for each in later] == ["F-3", "F-2"]


def test_serious_finding_does_not_take_the_id_of_one_that_is_merely_like_it():
    earlier = merged({"security": [found("high", "SQL injection in get_user")]}, [])

    assert merged({"security": [found("high", "SQL injection in delete_user")]}, earlier)[0].id == "F-2"
