import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from sqlalchemy import select

from depute.journal import schema

from support.roles import task, team
from support.servers.dashboard import journal_of


def test_a_refusal_is_shown_in_its_form_with_what_was_typed(project, dashboard):
    project.prepare(team(task(1)))
    for budget in ("0", "-1", "nan", "inf", "lots"):
        page = dashboard.post(do="start", words="Add <parts>.", budget=budget, quick="on")
        form = re.search(r'<form id="start".*?</form>', page.text, re.DOTALL)[0]
        assert page.status_code == 422
        assert all(words in form for words in ("above 0", "Add &lt;parts&gt;.", f'"{budget}"', '"quick" checked'))
    assert journal_of(project).runs() == []


@pytest.mark.newest
def test_an_answer_goes_only_to_the_gate_that_was_seen(project, dashboard):
    project.prepare(team(task(1)))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)

    late = dashboard.post(do="reject", run="WORK-01", about="G-1", note="A long thought.")

    assert late.status_code == 422 and "has no open gate" in late.text and "A long thought." in late.text
    assert dashboard.post(do="approve", run="WORK-01").status_code == 422
    assert "The note is empty" in dashboard.post(do="reject", run="WORK-01", about="G-2").text
    assert "Keep one" in dashboard.post(do="overturn", run="WORK-01", about="D-01", option="1", words="Or").text
    assert project.status().gates == ["plan"]

    assert dashboard.post(do="cancel", run="WORK-01").status_code == 303
    assert project.status().json["state"] == "cancelled"
    assert dashboard.post(do="resume", run="WORK-01").status_code == 303
    assert project.status().json["state"] == "running"


def test_a_double_click_starts_one_work_whose_driver_is_told_no_secret(project, dashboard):
    project.prepare(team(task(1)))
    fields = dashboard.hidden_fields() | {"do": "start", "words": "Add it.", "verify": "true\r\n\r\nls", "budget": "$2"}

    with ThreadPoolExecutor() as pool:
        clicks = list(pool.map(lambda _: dashboard.post(**fields), range(2)))

    assert {click.headers["location"].rpartition("/")[2] for click in clicks} == {"WORK-01"}
    journal = journal_of(project)
    assert [run.budget for run in journal.runs()] == [2]
    assert journal.pin("WORK-01", "request")["verify"] == ["true", "ls"]
    driver = psutil.Process(journal.database.read(select(schema.leases))[0].pid)
    told = repr([driver.cmdline(), driver.environ()]).encode()
    told += b"".join(path.read_bytes() for path in (project.root / ".git/depute").glob("journal.db*"))
    for secret in (dashboard.url.partition("=")[2], fields["key"], dashboard.client.cookies["depute"]):
        assert secret.encode() not in told
