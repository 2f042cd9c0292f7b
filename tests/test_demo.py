import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.confined


@pytest.mark.newest
def test_the_demo_builds_a_program_that_works_for_someone_with_no_git_identity(project):
    Path(project.env["HOME"], ".gitconfig").unlink()
    sample = project.scratch / "sample"

    outcome = project.depute("demo", str(sample), "--json")

    assert "scripted" in outcome.stderr
    assert outcome.json["verified"] is True
    assert outcome.attempts == {"TASK-01": 2, "TASK-02": 2, "TASK-03": 1, "TASK-04": 1}
    assert [decision["by"] for decision in outcome.json["decisions"]] == ["auto"]
    assert "999 != 1000" in (sample / ".depute/works/WORK-01/TASK-02_result.md").read_text()
    assert "no assertion looks at" in (sample / ".depute/works/WORK-01/TASK-01_result.md").read_text()

    project.cwd = sample

    def settled():
        project.depute("merge", "WORK-01")
        return subprocess.check_output([sys.executable, "settle.py", "trip.csv"], cwd=sample, text=True)

    assert settled() == "red gets back 27.66\nblue owes 8.83\ngreen owes 18.83\n"

    overturn, verify = (line.split()[1:] for line in outcome.stderr.splitlines()[-2:])
    assert (overturn[0], verify[0]) == ("overturn", "verify")
    waiting = project.depute(*overturn, "--json", expect=3)
    assert "scripted" in waiting.stderr
    assert waiting.json["gates"][0]["impact"]["kept"] == ["TASK-01"]
    revised = project.depute("approve", "WORK-01", "--json").json
    assert (revised["verified"], revised["notes"]) == (True, outcome.json["notes"])
    assert settled() == "red gets back 27.67\nblue owes 8.83\ngreen owes 18.84\n"
    assert "AC-4" in project.depute(*verify, "--yes").stdout
    assert "only the demo's request" in project.depute("work", "Something else.", expect=2).stderr


def test_the_demo_refuses_a_folder_that_holds_something(project):
    project.write({"mine.txt": "keep"})
    assert "not an empty folder" in project.depute("demo", str(project.root), expect=2).stderr
    assert {path.name for path in project.root.iterdir()} == {".git", "mine.txt"}
