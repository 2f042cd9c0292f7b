import runpy
from pathlib import Path

import pytest

from support.roles import task, team


def test_the_reference_page_is_what_the_code_says():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "reference.py"))
    assert generator["PAGE"].read_text() == generator["page"](), "Run `make reference`."


def test_tab_offers_commands_and_ids(project):
    def offered(line):
        words = line.split(" ")
        project.env |= {"_DEPUTE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(len(words) - 1)}
        return project.depute().stdout.split()

    plain = dict(project.env)
    assert offered("depute status ") == []
    project.env = plain
    project.prepare(team(task(1), task(2)))
    project.depute("work", "Add the parts.", expect=3)
    project.depute("approve", "WORK-01", expect=3)

    assert offered("depute ove") == ["overturn"]
    assert offered("depute approve W") == ["WORK-01"]
    assert offered("depute approve WORK-01 --gate ") == ["G-2"]
    assert offered("depute skip work-1 ") == ["TASK-01", "TASK-02"]
    assert offered("depute skip WORK-09 ") == []


@pytest.mark.parametrize("words", ["", "work", "agents", "agents list"])
def test_help_shows_no_type_beside_a_flag(project, words):
    shown = project.depute(*words.split(), "--help").stdout

    assert ("--help" in shown, "<bool>" in shown) == (True, False)
